"""The refusal of an effect whose motion is not covered."""

from gpubake.errors import BakeError


def unmeasurable(feature: str) -> BakeError:
    """The error for a node with such a feature. The caller adds the node's name."""
    return BakeError(f"has {feature}, whose bounds gpubake cannot measure; --hand-over Particle bakes it")
