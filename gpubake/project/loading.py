"""A project and its packs, and how they are loaded from a `.fomain` or from a plain folder of images.

A `.fomain`, also called the *config*, is in the engine's key-value text:

    Baking.BakeOutput = Baking      settings come first, above any section

    [SubConfig]                     a named group of further settings, which applies only if it is chosen
    Name = Release
    Parent = Base Tight             sub-configs from above, whose settings it starts with; the later wins
    SpriteMesh.Enabled = True

    [ResourcePack]                  one for each pack
    Name = Art
    InputDirs = Base Mod
    Bakers = Image RawCopy
"""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError, ConfigError, UsageError
from gpubake.files.stamps import digest_of
from gpubake.formats.ini import IniEntry, Section, parse_number, parse_strict_ini
from gpubake.project.directives import values_by_directive
from gpubake.project.options import StoredOptions, read_options
from gpubake.project.profile import EngineProfile, choose_profile
from gpubake.project.proofreading import SIDE_BY_FLAG, proofread
from gpubake.project.settings import (
    DEFAULT_PLACE,
    ConfigFile,
    DeclaredPack,
    ProjectFolders,
    SettingLayer,
    Settings,
    path_from_config,
)

PathLike = str | os.PathLike[str]

MAX_SUB_CONFIGS = 1000

_NO_SUB_CONFIG = "NONE"  # a name that may be chosen, and applies nothing
_DEFAULT_SIDES = ("server", "client")

# A pack's name is that of its folder in the output tree. So it is no path, and none of the tree's other names.
_UNFIT_PACK_NAME = re.compile(r"[/\\:]|^\.|\.(report\.json|build-hash)$", re.IGNORECASE)


class Pack(NamedTuple):
    """A `[ResourcePack]`: where its sources lie, and which bakers turn them into outputs."""

    name: str
    place: str  # where it was declared, for messages
    bakers: list[str]
    folders: list[Path]  # InputDirs, without the ignored ones
    archives: Sequence[Path] = ()  # InputFiles
    include: Sequence[str] = ()  # IncludePatterns
    exclude: Sequence[str] = ()  # ExcludePatterns
    sides: tuple[str, ...] = _DEFAULT_SIDES  # those that it is shipped to; it is baked whatever they are
    line: int = 0  # the number of the line that has its header
    ignored_folders: Sequence[Path] = ()  # the InputDirs that Baking.IgnoreInputDirs takes out


class Project(NamedTuple):
    """A project as it was when it was loaded. Load it again after its `.fomain` changes."""

    path: Path  # the `.fomain`, or the plain folder
    profile: EngineProfile
    settings: Settings
    packs: list[Pack]
    output: Path  # the output tree
    config: bytes  # the `.fomain` as it was read; empty for a plain folder
    sub_configs: list[str]  # the names of those that were applied, in order
    overrides: list[tuple[str, str]]  # the name and value of each setting from the command line, in order
    is_output_given: bool = False  # the output tree was named by the caller, and not only by the config

    def fingerprint(self) -> dict[str, str]:
        """Digests that tell whether the project is configured as before, each under a phrase that messages can use.

        They are of the config's text, whatever its line ends; of the choice of sub-configs; of the mesh rules; and of
        each `$ENV{}` and `$FILE{}` in the config, which stand for an environment variable and a file's text, where that
        variable or file is found. Overrides do not count.
        """
        parts = {
            "the config": self.config.replace(b"\r", b""),
            "the choice of sub-configs": ascii(self.sub_configs).encode(),
            "a sprite-mesh rule": ascii(
                [rule._replace(place="") for rule in self.settings.options.mesh_rules]
            ).encode(),
        }
        text = self.config.decode("utf-8", "surrogateescape")
        for directive, value in values_by_directive(text, self.path.parent).items():
            parts[directive] = ascii(value).encode()
        return {name: digest_of(part) for name, part in parts.items()}


def _value_of(section: Section, key: str) -> str:
    """The value of a key in a section. A missing key counts as empty."""
    return section.entries[key].value if key in section.entries else ""


def _read_sides(section: Section, pack_name: str, place: str) -> tuple[str, ...]:
    """The sides that a pack is shipped to, by its flags such as `ServerOnly`. At most one of those may be on."""
    try:
        flags = [flag for flag in SIDE_BY_FLAG if parse_number(_value_of(section, flag))]
    except ValueError as error:
        bad_value = error.args[0]
        raise ConfigError(f"{place}: pack {pack_name} has the side flag {bad_value!r}; write True or False") from None
    if len(flags) > 1:
        raise ConfigError(f"{place}: pack {pack_name} is {' and '.join(flags)}, but can be only one of them")
    return (SIDE_BY_FLAG[flags[0]],) if flags else _DEFAULT_SIDES


def _read_pack(config: Path, section: Section) -> Pack:
    """Make a pack from a `[ResourcePack]` section of the `.fomain` at `config`."""
    name = _value_of(section, "Name")
    place = f"{config}:{section.line}"
    if not name:
        raise ConfigError(f"{place}: this [ResourcePack] has no Name")
    if _UNFIT_PACK_NAME.search(name):
        raise ConfigError(f"{place}: the pack name {name!r} must be a plain folder name, with no dot first")

    return Pack(
        name,
        place,
        bakers=list(dict.fromkeys(_value_of(section, "Bakers").split())),
        folders=[path_from_config(config.parent, word) for word in _value_of(section, "InputDirs").split()],
        archives=[path_from_config(config.parent, word) for word in _value_of(section, "InputFiles").split()],
        include=_value_of(section, "IncludePatterns").split(),
        exclude=_value_of(section, "ExcludePatterns").split(),
        sides=_read_sides(section, name, place),
        line=section.line,
    )


def _without_earlier_repeats(words: list[str]) -> list[str]:
    """The words in order, each only where it last occurs."""
    return list(dict.fromkeys(reversed(words)))[::-1]


def _read_sub_configs(config: Path, sections: Iterable[Section]) -> dict[str, dict[str, IniEntry]]:
    """By name, each sub-config's settings, those of its parents included. Of two with one name the first counts."""
    sub_configs: dict[str, dict[str, IniEntry]] = {}
    for section in sections:
        name = _value_of(section, "Name")
        place = f"{config}:{section.line}"
        if not name:
            raise ConfigError(f"{place}: this [SubConfig] has no Name")
        if len(sub_configs) == MAX_SUB_CONFIGS:
            raise ConfigError(f"{place}: is past the limit of {MAX_SUB_CONFIGS:,} sub-configs")

        entries: dict[str, IniEntry] = {}
        for parent in _without_earlier_repeats(_value_of(section, "Parent").split()):
            if parent not in sub_configs:
                raise ConfigError(f"{place}: the Parent {parent} of {name} is not defined above it")
            entries |= sub_configs[parent]
        entries |= {key: entry for key, entry in section.entries.items() if key not in ("Name", "Parent")}
        sub_configs.setdefault(name, entries)
    return sub_configs


def _apply_config(config_file: ConfigFile, chosen_sub_configs: Sequence[str], settings: Settings) -> None:
    """Apply the settings at the top of a `.fomain`, and then those of each chosen sub-config."""
    path = config_file.path
    for name in chosen_sub_configs:
        if name not in config_file.sub_configs:
            known = ", ".join(config_file.sub_configs) or "none"
            raise UsageError(f"{path}: has no sub-config {name!r}; it has {known}")

    settings.config = config_file
    for entries in (config_file.root_entries, *(config_file.sub_configs[name] for name in chosen_sub_configs)):
        for key, entry in entries.items():
            settings.apply(key, SettingLayer(entry.value, f"{path}:{entry.line}", path.parent))


def _load_config(config: Path, chosen_sub_configs: Sequence[str], settings: Settings) -> tuple[bytes, list[Pack]]:
    """Read and check the `.fomain` at `config`, and apply it to `settings`. Returns its bytes and its packs."""
    try:
        data = config.read_bytes()
        sections = parse_strict_ini(data)
    except OSError as error:
        raise ConfigError(f"{config}: {error.strerror}") from None
    except BakeError as error:
        raise ConfigError(f"{config}: {error}") from None
    proofread(config, sections, settings)  # looks for slips, such as a mistyped name

    packs = [_read_pack(config, section) for section in sections if section.name == "ResourcePack"]
    if not packs:
        raise ConfigError(f"{config}: has no [ResourcePack] section, so there is nothing to bake")

    config_file = ConfigFile(
        config,
        root_entries=sections[0].entries,  # the first section is what lies above any header
        sub_configs=_read_sub_configs(config, (section for section in sections if section.name == "SubConfig")),
        packs=[DeclaredPack(pack.name, pack.sides) for pack in packs],
    )
    _apply_config(config_file, chosen_sub_configs, settings)
    return data, packs


def _plain_folder_pack(folder: Path) -> Pack:
    """The one pack of a plain folder of images, which is named after the folder."""
    name = Path(os.path.abspath(folder)).name.lstrip(".") or "Art"
    return Pack(name, place=str(folder), bakers=["Image"], folders=[folder])


def _apply_overrides(overrides: Iterable[tuple[str, str]], settings: Settings) -> None:
    """Apply settings from the command line. A mistake in one is a `UsageError`, as the project is not at fault."""
    for name, value in overrides:
        try:
            settings.apply(name, SettingLayer(value, "the command line", Path()))
        except ConfigError as error:
            raise UsageError(str(error)) from None


def _without_ignored_folders(packs: list[Pack], settings: Settings) -> list[Pack]:
    """The packs, with each folder that `Baking.IgnoreInputDirs` names moved from `folders` to `ignored_folders`."""
    ignored = {os.path.abspath(path) for path in settings.paths("Baking.IgnoreInputDirs")}
    unknown = ignored - {os.path.abspath(folder) for pack in packs for folder in pack.folders}
    if unknown:
        place = settings.place("Baking.IgnoreInputDirs")
        raise ConfigError(f"{place}: Baking.IgnoreInputDirs names {min(unknown)}, which no pack lists")

    return [
        pack._replace(
            folders=[folder for folder in pack.folders if os.path.abspath(folder) not in ignored],
            ignored_folders=[folder for folder in pack.folders if os.path.abspath(folder) in ignored],
        )
        for pack in packs
    ]


def _warn_of_idle_rules(options: StoredOptions, packs: Sequence[Pack]) -> None:
    """Warn of a mesh rule for a pack without sprites. It is no error, since several configs may share the options."""
    image_packs = {pack.name for pack in packs if "Image" in pack.bakers}
    for rule in options.mesh_rules:
        for name in rule.packs:
            if name not in image_packs:
                logging.getLogger("gpubake").warning("warning: %s: no pack called %r bakes images", rule.place, name)


def find_config(path: Path) -> Path | None:
    """The `.fomain` that a project's path means: the path itself, or the one in that folder.

    Returns None for a folder without one, which is a plain folder of images. Raises `UsageError` if it has several.
    """
    if not path.is_dir():
        return path
    not_hidden_or_backup = path.glob("[!.~]*")
    configs = sorted(file for file in not_hidden_or_backup if file.suffix.lower() == ".fomain")
    if len(configs) > 1:
        raise UsageError(f"{path} holds {' and '.join(config.name for config in configs)}; name the one to bake")
    return configs[0] if configs else None


def load_project(
    path: PathLike = ".",
    *,
    sub_configs: Iterable[str] = (),
    overrides: Iterable[tuple[str, str]] | Mapping[str, str] = (),
    output: PathLike | None = None,
    output_root: PathLike | None = None,
    engine_profile: str | None = None,
    engine_dir: PathLike | None = None,
    engine_limits: Mapping[str, str] = {},
) -> Project:
    """Read a `.fomain`, a folder that holds one, or a plain folder of images. No source is listed or read yet.

    Settings are applied in this order: defaults, the file, each of `sub_configs`, each (name, value) of `overrides`.
    Each of the arguments below takes the place of the option that the project stores in `gpubake.toml`.

    output:         the output tree, in place of `Baking.BakeOutput`.
    output_root:    what a relative `Baking.BakeOutput` starts from.
    engine_profile: the name of a profile, in place of the one that the engine's sources suggest.
    engine_dir:     the engine's sources, in place of `Engine` in the project's folder.
    engine_limits:  values of the engine's CMake variables, such as `FO_GEOMETRY`, in place of the game's own.

    Raises `ConfigError` for a mistake in the project, and its subclass `UsageError` for one in the arguments.
    """
    path = Path(path)
    chosen_sub_configs = [name for name in sub_configs if name != _NO_SUB_CONFIG]
    override_pairs = list(overrides.items() if isinstance(overrides, Mapping) else overrides)
    engine = Path(engine_dir) if engine_dir else None

    config = find_config(path)
    folder = config.parent if config else path
    options = read_options(folder)
    profile = choose_profile(engine_profile, options, engine, engine_limits.items())
    settings = Settings.defaults(profile, folder, options)

    if config:
        config_bytes, packs = _load_config(config, chosen_sub_configs, settings)
    elif chosen_sub_configs:
        raise UsageError(f"{path} holds no .fomain, so it has no sub-config {chosen_sub_configs[0]!r}")
    else:
        config_bytes = b""
        packs = [_plain_folder_pack(folder)]
        settings.apply("SpriteMesh.Enabled", SettingLayer("True", DEFAULT_PLACE, folder))
    _apply_overrides(override_pairs, settings)
    _warn_of_idle_rules(options, packs)

    is_output_overridden = any(settings.full_name(name) == "Baking.BakeOutput" for name, _ in override_pairs)
    if output:
        output_tree = Path(output)
    else:
        stored_root = None if is_output_overridden else options.path(options.output_root)
        output_tree = settings.path("Baking.BakeOutput", start=Path(output_root) if output_root else stored_root)
    engine = engine or options.path(options.engine_dir) or settings.folders.engine
    settings.folders = ProjectFolders(folder, engine, output_tree)

    return Project(
        path=config or path,
        profile=profile,
        settings=settings,
        packs=_without_ignored_folders(packs, settings),
        output=output_tree,
        config=config_bytes,
        sub_configs=chosen_sub_configs,
        overrides=override_pairs,
        is_output_given=bool(output or output_root) or is_output_overridden,
    )
