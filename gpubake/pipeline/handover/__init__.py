"""Handing bakers over to the engine's baker."""
