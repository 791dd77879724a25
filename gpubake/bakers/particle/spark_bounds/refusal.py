"""The error for an effect whose bounds cannot be measured here."""

from gpubake.errors import BakeError
from gpubake.formats.spark.objects import SparkObject


def cannot_bound(item: SparkObject, reason: str) -> BakeError:
    """An error that names the object, the reason, and the way to bake the effect all the same."""
    return BakeError(f"{item}: {reason}, so the effect's bounds cannot be measured; --hand-over Particle bakes it")
