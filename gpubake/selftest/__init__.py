"""Compares a device with the CPU, on everything that has a kernel.

quick                   the self-test, which every card must pass before it is used
check                   the much larger `gpubake devices --check`, with timings
sprites, bounds, maps   made-up work for each family of kernels, which is the same in every run
"""
