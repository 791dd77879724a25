"""The bakers that need to know the engine's properties and settings: Config, Proto, ProtoText and Map.

Each has a `*_baker.py`, which lists its jobs, and a `*_compiler.py`, which makes their content. docs/prototypes.md
describes their sources.
"""
