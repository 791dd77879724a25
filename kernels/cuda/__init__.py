"""Runs kernels on a CUDA GPU. The baking process itself neither opens the card nor imports Numba's CUDA target.

    baking process                          server process
    gpu.Gpu --> connection --requests-->    server --> card --> driver --> the card, which runs `entry`
       |           +---------- staging (shared memory) ---+
       |
       +--> cubins --if not cached-->  compiler (a process for each kernel)

The diagram names this package's modules. `entry` is the code round each kernel that deals its items out to the warps,
and a *cubin* is a kernel's machine code for one kind of card.

With this split, a card that hangs costs only a process that can be killed, and helper processes can all use the card.
Nothing that gpubake tells CUDA's compiler can reach the CPU's compiler, or the Numba kernels of a program that uses
gpubake as a library.

`verdicts` remembers which cards have passed the self-test. `simulator` stands in for a GPU on a machine without one.
"""
