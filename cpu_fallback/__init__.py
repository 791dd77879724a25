"""Compiles and runs code on the CPU: the kernels of `gpubake.kernels`, and the serial loops of file formats.

launcher       the CPU as a device
vectors        float4 and float3 as the CPU's vector instructions
loops          `@Loop`, for serial code that a GPU could not speed up
gather         joining many arrays quickly
machine_code   compiling, caching and loading, for kernels and loops alike
"""
