"""Finds a baker by its name in a pack's `Bakers` line: one of gpubake's own, or one that another package adds.

A baker is imported only if a pack lists it. Importing all of them would add a tenth to a bake with nothing to do.
"""

from importlib import import_module

from gpubake.bakers.base import Baker
from gpubake.errors import ConfigError

BAKERS = {
    "Metadata": "metadata",
    "Config": "data.config_baker",
    "RawCopy": "raw_copy",
    "Image": "image.baker",
    "Audio": "audio",
    "Effect": "effect.baker",
    "Text": "text",
    "ModelMesh": "model.bakers",
    "Particle": "particle.baker",
    "ModelInfo": "model.bakers",
    "ProtoText": "data.proto_text_baker",
    "Proto": "data.proto_baker",
    "Map": "data.map_baker",
}
"""The names of gpubake's own bakers, each with the module of `gpubake.bakers` that has the class `<Name>Baker`."""

_GROUP = "gpubake.bakers"  # another package adds a baker as an entry point of this group, under the baker's name


def load_own(name: str) -> type[Baker] | None:
    """gpubake's own baker of a name. None if it has none."""
    if name not in BAKERS:
        return None
    baker: type[Baker] = getattr(import_module(f"gpubake.bakers.{BAKERS[name]}"), f"{name}Baker")
    return baker


def added_names() -> list[str]:
    """The names of the bakers that other installed packages add."""
    from importlib.metadata import entry_points  # takes longer than a whole bake with nothing to do

    return sorted(entry_points(group=_GROUP).names)


def load_added(name: str) -> type[Baker] | None:
    """The baker that an installed package adds under a name, or None. Raises `ConfigError` if it is unusable."""
    from importlib.metadata import entry_points

    points = {point.value: point for point in entry_points(group=_GROUP, name=name)}
    if len(points) > 1:
        raise ConfigError(f"{' and '.join(sorted(points))} are both installed as the baker {name}; uninstall one")
    if not points:
        return None
    [point] = points.values()
    try:
        baker = point.load()
    except Exception as error:  # importing runs the package's own code
        raise ConfigError(f"the baker {name} ({point.value}) cannot be loaded: {error!r}") from None
    if not (isinstance(baker, type) and issubclass(baker, Baker)):
        raise ConfigError(f"the baker {name} ({point.value}) must be a subclass of gpubake.Baker")
    return baker
