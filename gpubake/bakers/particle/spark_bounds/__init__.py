"""Measures the bounds of a SPARK effect by following a fixed sample of particles through their lives."""
