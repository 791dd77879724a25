"""The CPU launcher for the bodies in `gpubake.kernels`. It holds no algorithm."""
