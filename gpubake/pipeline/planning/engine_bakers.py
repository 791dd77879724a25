"""What gpubake knows of the engine's own bakers: which sources they work on, and whose outputs they open."""

from gpubake.project.loading import Project
from gpubake.project.profile import EngineProfile
from gpubake.project.sources import PackFiles

SCRIPT_BAKER = "AngelScript"

METADATA_READERS = ("Config", "Managed", "AngelScript", "ProtoText", "ModelInfo", "Proto", "Map")
"""The bakers that open the Metadata baker's outputs, which have the types and properties that the scripts declare."""

# By baker, the bakers besides Metadata whose outputs it opens.
_OTHER_SUPPLIERS = {"ModelInfo": ["ModelMesh"], "Map": ["Proto"]}

# These bakers read sources with these extensions, and no others.
_READ_EXTENSIONS = {
    "Metadata": {"fos", "cs"},
    "Config": set(),
    "AngelScript": {"fos"},
    "Audio": {"wav", "ogg"},
    "Effect": {"fofx"},
    "ModelMesh": {"fbx", "obj", "mtl"},
    "Text": {"fotxt"},
}
_PROTOTYPE_READERS = ("ProtoText", "Proto", "Map")  # a setting has their extensions

# These bakers may read any source, but only for the sake of one with such an extension.
_MAIN_EXTENSIONS = {
    "Managed": {"cs", "csproj", "dll"},
    "ModelInfo": {"fo3d"},
    "Particle": {"spark", "spk", "efkproj", "efk"},
}


def suppliers_of(baker: str, profile: EngineProfile) -> set[str]:
    """The bakers, among those that gpubake has, whose outputs one of the engine's bakers opens.

    Of other outputs, `baker` asks only the names. One that the engine profile does not list is a game's own, and is
    taken to read the metadata.
    """
    is_games_own = baker not in profile.baker_orders
    if baker in METADATA_READERS or is_games_own:
        return {"Metadata", *_OTHER_SUPPLIERS.get(baker, ())}
    return set()


def _extensions_in_setting(setting: str, project: Project) -> set[str]:
    words = project.settings.copy({setting: ""}).words(setting)
    return {word.lower().removeprefix(".") for word in words}


def extensions_read_by(baker: str, project: Project) -> set[str] | None:
    """The extensions of the sources that one of the engine's bakers reads. None if it may read any source."""
    if baker in _READ_EXTENSIONS:
        return _READ_EXTENSIONS[baker]
    if baker in _PROTOTYPE_READERS:
        return {"fomap", *_extensions_in_setting("Baking.ProtoFileExtensions", project)}
    stored = {word.lower().removeprefix(".") for word in project.settings.options.extensions.get(baker, ())}
    return stored | _extensions_in_setting(f"Gpubake.{baker}Extensions", project) or None


def has_work(baker: str, files: PackFiles, project: Project) -> bool:
    """Whether one of the engine's bakers may have any output for a pack with these sources."""
    if baker == "Config":  # its source is the `.fomain`
        return True
    extensions = _MAIN_EXTENSIONS.get(baker) or extensions_read_by(baker, project)
    if baker == "Image":
        from gpubake.bakers.image.baker import EXTENSIONS  # late, to load that baker only if it is used

        extensions = set(EXTENSIONS)
    if extensions is None:
        return bool(files.stats)
    return any(files.with_extension(extension).names for extension in extensions)
