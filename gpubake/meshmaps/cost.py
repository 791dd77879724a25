"""Estimates how long the CPU would take over a bake's kernels. `--device auto` goes by that to choose a device.

The estimate needs neither a mesh nor NumPy, so that a GPU can be opening while those are loaded.

A *tile* is a unit square of UV space, which one picture covers. A *sample* is a point in a texel. It is *projected* if
a ray takes it to a high mesh, and in a *self-bake* it stays on the low mesh. `settings.samples`, however, is the number
of rays that each texel casts for occlusion, and again for thickness.
"""

import math

from gpubake.meshmaps.settings import MeshMapSettings

# Rough costs on one core.
_OCCLUSION_RAY_SECONDS = 1e-7  # the `ao` and `bent` maps share these rays
_THICKNESS_RAY_SECONDS = 2e-7
_SELF_BAKE_SAMPLE_SECONDS = 1e-7
_PROJECTED_SAMPLE_SECONDS = 1e-6

_TYPICAL_COVERAGE = 0.65  # the fraction of a tile that UV charts cover


def estimate_cpu_seconds(
    settings: MeshMapSettings, is_projected: bool, thread_count: int, tile_count: int = 1
) -> float:
    """About how long the CPU would take to measure so many tiles. `is_projected` says that there is a high mesh."""
    ray_seconds = 0.0
    if "ao" in settings.maps or "bent" in settings.maps:
        ray_seconds += _OCCLUSION_RAY_SECONDS
    if "thickness" in settings.maps:
        ray_seconds += _THICKNESS_RAY_SECONDS

    sample_seconds = _PROJECTED_SAMPLE_SECONDS if is_projected else _SELF_BAKE_SAMPLE_SECONDS
    texel_seconds = settings.samples * ray_seconds + settings.supersampling**2 * sample_seconds
    texel_count = tile_count * _TYPICAL_COVERAGE * math.prod(settings.size)
    return texel_count * texel_seconds / thread_count
