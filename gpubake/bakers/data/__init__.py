"""The Config, Proto, ProtoText and Map bakers."""
