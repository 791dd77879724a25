"""How long the CPU would take over a bake's kernels, which is what `auto` goes by. Imports nothing heavy."""

from gpubake.meshmaps.settings import MeshMapSettings

# Seconds on one core.
_OCCLUSION_RAY = 1e-7
_THICKNESS_RAY = 2e-7
_OWN_SAMPLE = 1e-7
_PROJECTED_SAMPLE = 1e-6

_COVERED = 0.65  # the share of a typical tile that its charts cover


def cpu_seconds(settings: MeshMapSettings, is_projected: bool, threads: int, tiles: int = 1) -> float:
    """It needs no mesh, so that a card can be opened before any is read."""
    ray = 0.0
    if "ao" in settings.maps or "bent" in settings.maps:
        ray += _OCCLUSION_RAY
    if "thickness" in settings.maps:
        ray += _THICKNESS_RAY
    sample = _PROJECTED_SAMPLE if is_projected else _OWN_SAMPLE
    texel = settings.samples * ray + settings.supersampling**2 * sample
    return tiles * _COVERED * settings.resolution**2 * texel / threads
