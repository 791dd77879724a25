"""The ModelMesh and ModelInfo bakers."""
