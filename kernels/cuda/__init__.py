"""Runs kernels on a CUDA GPU. The baking process itself neither opens the card nor imports Numba's CUDA target.

    baking process                          server process
    gpu.Gpu --> connection --requests-->    server --> card --> driver --> the card, which runs `entry`
       |           +---------- staging (shared memory) ---+
       |
       +--> cubins --if not cached-->  compiler (a process for each kernel)

So a card that hangs costs only a process that can be killed, and forked workers can all use the card. Nothing that
gpubake tells CUDA's compiler can reach the CPU's, or the Numba kernels of a program that uses gpubake as a library.

`verdicts` remembers which cards have passed the self-test. `simulator` stands in for a GPU on a machine without one.
"""
