"""Runs kernels on a CUDA GPU. The baking process itself neither opens the card nor imports Numba's CUDA target.

    gpu.Gpu  --requests-->  server (a process)  -->  driver  -->  the card
       |
       +-- cubins --if not cached-->  compiler (a process for each kernel)

So a card that hangs costs only a process that can be killed, forked workers can all use the card, and nothing that the
CPU's compiler is told can reach CUDA's. `simulator` is a stand-in for all of it, for machines without a card.
"""
