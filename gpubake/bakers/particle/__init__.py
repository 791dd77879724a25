"""The Particle baker, for the engine's two particle systems, SPARK and Effekseer.

A baked effect carries bounds, by which the game frames it. `spark_bounds/` and `effekseer_bounds/` measure those.
"""
