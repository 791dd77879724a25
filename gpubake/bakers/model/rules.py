"""All that the settings and the engine's profile say about descriptions."""

import math
from typing import NamedTuple

from gpubake.project.profile import Limits
from gpubake.project.settings import Settings


class ModelRules(NamedTuple):
    limits: Limits
    schema: int
    precise: bool  # every vertex is measured, not a box for each bone
    overshoots: bool  # as in `bounds.Surveyor`
    checks_models: bool  # the extents are for whole models too, not only for attached meshes
    extents: tuple[float, float]
    has_small_atlas: bool  # for textures; that of later engines is not known


def read_rules(settings: Settings) -> ModelRules:
    profile, modern = settings.profile, settings.profile.envelope_bounds
    least = settings.number("Baking.ModelAttachmentMinExtent", 0, math.inf)
    extents = least, settings.number("Baking.ModelAttachmentMaxExtent", least, math.inf)
    precise = not modern or settings.flag("Baking.PreciseModelBounds")
    schema = profile.versions["MODEL_DESCRIPTION_SCHEMA_VERSION"]
    return ModelRules(profile.limits, schema, precise, profile.overshoots_reversed, modern, extents, not modern)
