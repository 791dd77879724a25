"""The settings that gpubake reads, with their defaults, and the checks that a setting's name is spelt right.

A full name is a group and a short name, as in `Baking.BakeOutput`. A game may have any settings of its own, so an
unknown name is an error only if it is nearly a known one.
"""

from gpubake.formats.spelling import Spellings

DEFAULT_VALUES = {
    "Baking.AllowRepeatedProtoParents": "True",
    "Baking.AudioVorbisQuality": "0.5",
    "Baking.BakeLanguages": "engl",
    "Baking.BakeOutput": "Baking",
    "Baking.BootstrapGameSettings": "",
    "Baking.BundleCompressLevel": "1",
    "Baking.ClientResources": "Resources",
    "Baking.Direct3DLevel9Shaders": "False",
    "Baking.ForceBaking": "False",
    "Baking.IgnoreInputDirs": "",
    "Baking.ModelAttachmentMaxExtent": "50",
    "Baking.ModelAttachmentMinExtent": "0.01",
    "Baking.PreciseModelBounds": "False",
    "Baking.ProtoFileExtensions": "fopro",
    "Baking.RawCopyFileExtensions": "",  # the engine profile has the real default
    "Baking.ResourcePackCompressLevel": "1",
    "Baking.ResourcePackMinCompressGain": "5",
    "Baking.ServerResources": "ServerResources",
    "Baking.SingleThreadBaking": "False",
    "Baking.ZipCompressLevel": "1",
    "Gpubake.SkipShaderFlavors": "",
    "SpriteMesh.AlphaThreshold": "0",
    "SpriteMesh.AreaSavingsWeight": "32",
    "SpriteMesh.Enabled": "False",
    "SpriteMesh.MaxTriangles": "4096",
}
_ENGINE_ONLY_NAMES = {  # the engine's further settings in those groups, which gpubake has no use for
    "Baking.CacheResources",
    "Baking.ClientResourceEntries",
    "Baking.IgnoreMissingBakerWarning",
    "Baking.MapperResourceEntries",
    "Baking.PlatformBinaries",
    "Baking.PrebakeOnStartup",
    "Baking.ServerResourceEntries",
}
FULL_NAME_BY_SHORT_NAME = {name.partition(".")[2]: name for name in DEFAULT_VALUES}

_FULL_NAMES = Spellings(DEFAULT_VALUES)
_SHORT_NAMES = Spellings(FULL_NAME_BY_SHORT_NAME)
_FULL_AND_SHORT_NAMES = Spellings([*DEFAULT_VALUES, *FULL_NAME_BY_SHORT_NAME])
_GROUPS = Spellings(name.partition(".")[0] for name in DEFAULT_VALUES)
_LOWER_CASE_GROUP_PREFIXES = ("baking.", "gpubake.", "spritemesh.")


def _intended_name(name: str) -> str | None:
    """The known full name that an unknown one is probably a typo of, in its group or its short name but not both."""
    if name in DEFAULT_VALUES or name in _ENGINE_ONLY_NAMES:
        return None
    group, _, short_name = name.partition(".")
    if group in _GROUPS:
        return FULL_NAME_BY_SHORT_NAME.get(_SHORT_NAMES.nearest(short_name) or short_name)
    if short_name in FULL_NAME_BY_SHORT_NAME and _GROUPS.nearest(group):
        return FULL_NAME_BY_SHORT_NAME[short_name]
    return None


def setting_name_fault(name: str, allows_short_names: bool) -> str | None:
    """What is wrong with a name, if it is that of a known setting in another letter case or with a typo; or else None.

    `allows_short_names` says whether the engine also takes a short name without its group.
    """
    known_names = _FULL_AND_SHORT_NAMES if allows_short_names else _FULL_NAMES
    letter_case_fault = known_names.letter_case_fault(name)
    if letter_case_fault:
        return letter_case_fault
    intended_name = _intended_name(name)
    return f"{name} is unknown; did you mean {intended_name}?" if intended_name else None


def is_unknown_in_known_group(name: str) -> bool:
    """Whether a full name is in one of the groups that gpubake reads, but means nothing to gpubake or the engine."""
    # Gpubake.<Baker>Extensions lists the extensions of the files that one of the game's own bakers reads.
    is_for_a_games_baker = name.startswith("Gpubake.") and name.endswith("Extensions")
    if name in DEFAULT_VALUES or name in _ENGINE_ONLY_NAMES or is_for_a_games_baker:
        return False
    return name.lower().startswith(_LOWER_CASE_GROUP_PREFIXES)
