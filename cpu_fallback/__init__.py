"""Compiles and runs, on the CPU, the bodies in `gpubake.kernels` and the formats' loops. It holds no algorithm."""
