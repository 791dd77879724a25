"""Each algorithm, once, as typed Python that compiles for CUDA and the CPU; and the CUDA launcher."""
