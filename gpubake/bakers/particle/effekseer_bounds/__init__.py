"""The bounds of an Effekseer effect, from a fixed sample of the instances that each of its nodes can have."""
