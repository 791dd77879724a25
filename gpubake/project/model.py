"""Reads a `.fomain`, or a plain folder of images, into a project: settings and resource packs."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError, ConfigError, UsageError
from gpubake.files.stamps import digest_of
from gpubake.formats.ini import IniEntry, Section, parse_number, parse_strict_ini
from gpubake.project.profile import Profile, choose_profile
from gpubake.project.proofreading import SIDE_FLAGS, proofread
from gpubake.project.settings import (
    DEFAULT,
    ConfigFile,
    Folders,
    SettingLayer,
    Settings,
    outside_values_by_name,
    relative_to,
)

PathLike = str | os.PathLike[str]

MAX_SUB_CONFIGS = 1000

_NOT_A_FOLDER_NAME = re.compile(r"[/\\:]|^\.|\.(report\.json|build-hash)$", re.IGNORECASE)


class Pack(NamedTuple):
    name: str
    place: str  # where it was declared, for messages
    bakers: list[str]
    folders: list[Path]
    archives: Sequence[Path] = ()
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    sides: tuple[str, ...] = ("server", "client")  # which programs get it; every pack is baked
    line: int = 0  # of its header
    ignored: Sequence[Path] = ()  # folders that it lists, and Baking.IgnoreInputDirs takes out


class Project(NamedTuple):
    path: Path  # the `.fomain`, or the plain folder
    profile: Profile
    settings: Settings
    packs: list[Pack]
    output: Path
    config: bytes  # the `.fomain` as it was read; empty for a plain folder
    sub_configs: list[str]  # those applied
    overrides: list[tuple[str, str]]

    def fingerprint(self) -> dict[str, str]:
        """Digests of the config's text, and of each `$ENV{}` and `$FILE{}` in it that is found."""
        text = self.config.decode("utf-8", "surrogateescape")
        parts = {
            "the config": self.config.replace(b"\r", b""),
            "the choice of sub-configs": ascii(self.sub_configs).encode(),
        }
        for directive, value in outside_values_by_name(text, self.path.parent).items():
            parts[directive] = ascii(value).encode()
        return {name: digest_of(part) for name, part in parts.items()}


def _text(section: Section, key: str) -> str:
    return section.entries[key].value if key in section.entries else ""


def _read_pack(config: Path, section: Section) -> Pack:
    name, place = _text(section, "Name"), f"{config}:{section.line}"
    if not name:
        raise ConfigError(f"{place}: this [ResourcePack] has no Name")
    if _NOT_A_FOLDER_NAME.search(name):
        raise ConfigError(f"{place}: the pack name {name!r} must be a plain folder name, with no dot first")
    try:
        flags = [flag for flag in SIDE_FLAGS if parse_number(_text(section, flag))]
    except ValueError as error:
        raise ConfigError(f"{place}: pack {name} has the side flag {error.args[0]!r}; write True or False") from None
    if len(flags) > 1:
        raise ConfigError(f"{place}: pack {name} is {' and '.join(flags)}, but can be only one of them")
    pack = Pack(
        name,
        place,
        list(dict.fromkeys(_text(section, "Bakers").split())),
        [relative_to(config.parent, word) for word in _text(section, "InputDirs").split()],
        [relative_to(config.parent, word) for word in _text(section, "InputFiles").split()],
        _text(section, "IncludePatterns").split(),
        _text(section, "ExcludePatterns").split(),
        line=section.line,
    )
    return pack._replace(sides=(SIDE_FLAGS[flags[0]],)) if flags else pack


def _last_of_each(words: list[str]) -> list[str]:
    return list(dict.fromkeys(reversed(words)))[::-1]


def _read_sub_configs(config: Path, sections: Iterable[Section]) -> dict[str, dict[str, IniEntry]]:
    """Each sub-config's entries, those of its parents included."""
    sub_configs: dict[str, dict[str, IniEntry]] = {}
    for section in sections:
        if not (name := _text(section, "Name")):
            raise ConfigError(f"{config}:{section.line}: this [SubConfig] has no Name")
        if len(sub_configs) == MAX_SUB_CONFIGS:
            raise ConfigError(f"{config}:{section.line}: is past the limit of {MAX_SUB_CONFIGS:,} sub-configs")
        entries: dict[str, IniEntry] = {}
        for parent in _last_of_each(_text(section, "Parent").split()):
            if parent not in sub_configs:
                raise ConfigError(f"{config}:{section.line}: the Parent {parent} of {name} is not defined above it")
            entries |= sub_configs[parent]
        entries |= {key: entry for key, entry in section.entries.items() if key not in ("Name", "Parent")}
        sub_configs.setdefault(name, entries)
    return sub_configs


def _read_config(config: Path, settings: Settings, chosen: Sequence[str]) -> tuple[bytes, list[Pack]]:
    try:
        data = config.read_bytes()
        sections = parse_strict_ini(data)
    except (BakeError, OSError) as error:
        raise ConfigError(f"{config}: {getattr(error, 'strerror', error)}") from None
    proofread(config, sections, settings)
    packs = [_read_pack(config, section) for section in sections if section.name == "ResourcePack"]
    if not packs:
        raise ConfigError(f"{config}: has no [ResourcePack] section, so there is nothing to bake")
    sub_configs = _read_sub_configs(config, (section for section in sections if section.name == "SubConfig"))
    for name in chosen:
        if name not in sub_configs:
            raise UsageError(f"{config}: has no sub-config {name!r}; it has {', '.join(sub_configs) or 'none'}")
    settings.config = ConfigFile(config, sections[0].entries, sub_configs, [(pack.name, pack.sides) for pack in packs])
    for entries in (sections[0].entries, *(sub_configs[name] for name in chosen)):
        for key, entry in entries.items():
            settings.apply(key, SettingLayer(entry.value, f"{config}:{entry.line}", config.parent))
    return data, packs


def _drop_ignored(packs: list[Pack], settings: Settings) -> list[Pack]:
    ignored = {os.path.abspath(path) for path in settings.paths("Baking.IgnoreInputDirs")}
    if unknown := ignored - {os.path.abspath(folder) for pack in packs for folder in pack.folders}:
        place = settings.place("Baking.IgnoreInputDirs")
        raise ConfigError(f"{place}: Baking.IgnoreInputDirs names {min(unknown)}, which no pack lists")
    return [
        pack._replace(
            folders=[folder for folder in pack.folders if os.path.abspath(folder) not in ignored],
            ignored=[folder for folder in pack.folders if os.path.abspath(folder) in ignored],
        )
        for pack in packs
    ]


def find_config(path: Path) -> Path | None:
    """The `.fomain` that a project's path means. None for a plain folder of images."""
    if not path.is_dir():
        return path
    configs = sorted(file for file in path.glob("[!.~]*") if file.suffix.lower() == ".fomain")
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
    """Read a `.fomain`, a folder that holds one, or a plain folder of images.

    Settings are applied in this order: defaults, the file, each of `sub_configs`, each (name, value) of `overrides`.
    """
    path = Path(path)
    chosen = [name for name in sub_configs if name != "NONE"]
    given = list(overrides.items() if isinstance(overrides, Mapping) else overrides)
    config = find_config(path)
    folder = config.parent if config else path
    profile = choose_profile(engine_profile, folder, Path(engine_dir) if engine_dir else None, engine_limits.items())
    settings = Settings.defaults(profile, folder)
    if config:
        data, packs = _read_config(config, settings, chosen)
    elif chosen:
        raise UsageError(f"{path} holds no .fomain, so it has no sub-config {chosen[0]!r}")
    else:
        name = Path(os.path.abspath(path)).name.lstrip(".") or "Art"
        data, packs = b"", [Pack(name, str(path), ["Image"], [path])]
        settings.apply("SpriteMesh.Enabled", SettingLayer("True", DEFAULT, path))
    for name, value in given:
        try:
            settings.apply(name, SettingLayer(value, "the command line", Path()))
        except ConfigError as error:
            raise UsageError(str(error)) from None
    tree = Path(output) if output else settings.path("Baking.BakeOutput", Path(output_root) if output_root else None)
    settings.folders = Folders(folder, Path(engine_dir or settings.folders.engine), tree)
    return Project(config or path, profile, settings, _drop_ignored(packs, settings), tree, data, chosen, given)
