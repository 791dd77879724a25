"""Which source files the engine's bakers work on, as far as gpubake knows."""

from gpubake.bakers.image.baker import EXTENSIONS as IMAGE_EXTENSIONS
from gpubake.project.model import Project
from gpubake.project.sources import PackFiles

_READS = {
    "Metadata": {"fos", "cs"},
    "Config": set(),
    "AngelScript": {"fos"},
    "Audio": {"wav", "ogg"},
    "Effect": {"fofx"},
    "ModelMesh": {"fbx", "obj", "mtl"},
    "Text": {"fotxt"},
}
_READ_PROTOTYPES = ("ProtoText", "Proto", "Map")

# These may read any file, but only for the sake of one with such an extension.
_STARTS_FROM = {
    "Image": set(IMAGE_EXTENSIONS),
    "Managed": {"cs", "csproj", "dll"},
    "ModelInfo": {"fo3d"},
    "Particle": {"spark", "spk", "efkproj", "efk"},
}


def extensions_read_by(baker: str, project: Project) -> set[str] | None:
    """None if it may read any file."""
    if baker in _READS:
        return _READS[baker]
    setting = "Baking.ProtoFileExtensions" if baker in _READ_PROTOTYPES else f"Gpubake.{baker}Extensions"
    kinds = {word.lower().removeprefix(".") for word in project.settings.copy({setting: ""}).words(setting)}
    return {"fomap", *kinds} if baker in _READ_PROTOTYPES else kinds or None


def has_work(baker: str, files: PackFiles, project: Project) -> bool:
    """Whether one of the engine's bakers may have any output for a pack with these files."""
    if baker == "Config":
        return True
    kinds = _STARTS_FROM.get(baker) or extensions_read_by(baker, project)
    if kinds is None:
        return bool(files.stats)
    return any(files.of_kind(kind).names for kind in kinds)
