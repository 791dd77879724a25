"""Each algorithm, once, as typed Python that compiles for both CUDA and the CPU.

sprite/, bounds/, maps/     the kernels, each beside the host code that launches it
dsl, float4, float3         the primitives that kernels are written with
per_lane                    kernels whose lanes do not cooperate
lowering, float4_lowering   what the primitives compile to
device                      the interface through which host code launches a kernel
cuda/                       a GPU as a device; `gpubake.cpu_fallback` has the CPU
cache                       compiled code, kept between runs
"""
