"""The Effect baker, which compiles each `.fofx` to shaders for every renderer. Start reading at `baker` and `build`."""
