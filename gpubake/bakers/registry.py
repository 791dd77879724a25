"""The bakers, by their names in a pack's `Bakers` line: gpubake's own, and those that other packages add."""

from gpubake.bakers.audio import AudioBaker
from gpubake.bakers.base import Baker
from gpubake.bakers.data.config_baker import ConfigBaker
from gpubake.bakers.data.map_baker import MapBaker
from gpubake.bakers.data.proto_baker import ProtoBaker
from gpubake.bakers.data.proto_text_baker import ProtoTextBaker
from gpubake.bakers.effect.baker import EffectBaker
from gpubake.bakers.image.baker import ImageBaker
from gpubake.bakers.metadata import MetadataBaker
from gpubake.bakers.model.bakers import ModelInfoBaker, ModelMeshBaker
from gpubake.bakers.raw_copy import RawCopyBaker
from gpubake.bakers.text import TextBaker
from gpubake.errors import ConfigError

BAKERS: dict[str, type[Baker]] = {
    "Metadata": MetadataBaker,
    "Config": ConfigBaker,
    "RawCopy": RawCopyBaker,
    "Image": ImageBaker,
    "Audio": AudioBaker,
    "Effect": EffectBaker,
    "Text": TextBaker,
    "ModelMesh": ModelMeshBaker,
    "ModelInfo": ModelInfoBaker,
    "ProtoText": ProtoTextBaker,
    "Proto": ProtoBaker,
    "Map": MapBaker,
}

_GROUP = "gpubake.bakers"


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
