"""All that the settings and the engine profile say about baking descriptions.

A *description* is a `.fo3d` file, which names a 3D model, its animation clips, and the meshes that can be attached to
it. Its baked form has AABBs round the model as it moves. 2026.08 and 2026.10 are the names of engine profiles.
"""

import math
from typing import NamedTuple

from gpubake.project.profile import EngineLimits
from gpubake.project.settings import Settings


class ModelRules(NamedTuple):
    """How descriptions are checked and stored. An *extent* is how far a box reaches from its origin, along any axis."""

    limits: EngineLimits
    schema: int  # the version of the baked form, whose magic is `LFMODINF`
    precise_bounds: bool  # every vertex is measured, and not just a box for each bone
    overshoots_reversed: bool  # a reversed clip's box also holds the poses beyond its keys that 2026.08 samples
    min_extent: float  # in the model's units. An extent outside these two suggests an export in the wrong units
    max_extent: float
    checks_model_extent: bool  # whole models must keep within the extents too, not only attached meshes
    has_small_atlas: bool  # textures must fit the texture atlas of 2026.08. The size of later atlases is not known


def read_rules(settings: Settings) -> ModelRules:
    """Gather the rules from a project's settings and engine profile. Raises `ConfigError` for a bad setting."""
    profile = settings.profile
    is_modern = profile.has_envelope_bounds  # true of 2026.10, and false of 2026.08
    min_extent = settings.number("Baking.ModelAttachmentMinExtent", 0, math.inf)
    max_extent = settings.number("Baking.ModelAttachmentMaxExtent", min_extent, math.inf)
    return ModelRules(
        limits=profile.limits,
        schema=profile.written_versions["MODEL_DESCRIPTION_SCHEMA_VERSION"],
        precise_bounds=not is_modern or settings.flag("Baking.PreciseModelBounds"),
        overshoots_reversed=profile.overshoots_reversed_clips,
        min_extent=min_extent,
        max_extent=max_extent,
        checks_model_extent=is_modern,
        has_small_atlas=not is_modern,
    )
