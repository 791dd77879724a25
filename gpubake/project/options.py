"""The options that a project stores for gpubake, so that a bare `gpubake` bakes it whole.

They lie beside the `.fomain` in two TOML files, which the engine never reads. `gpubake.toml` is committed.
`gpubake.local.toml` is one user's, and overrides it key by key. They are not settings of the `.fomain`, since the
Config baker would ship those, and each edit of them would compile the scripts again.

    engine-baker = "Binaries/Baker-*/TLA_Baker"
    hand-over = ["Dialog"]

    [engine-limits]
    FO_ENABLE_3D = "OFF"

    [[sprite-mesh]]                 a *mesh rule*: other mesh settings for some of the sprites
    match = ["art/intrface/**"]
    enabled = false
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gpubake.errors import ConfigError
from gpubake.formats.spelling import Spellings
from gpubake.project.globs import pattern_fault

SHARED_FILE = "gpubake.toml"
LOCAL_FILE = "gpubake.local.toml"
MAX_FILE_BYTES = 1 << 20

MESH_SETTING_BY_KEY = {
    "enabled": "SpriteMesh.Enabled",
    "alpha-threshold": "SpriteMesh.AlphaThreshold",
    "max-triangles": "SpriteMesh.MaxTriangles",
    "area-savings-weight": "SpriteMesh.AreaSavingsWeight",
}

_TYPE_BY_KEY: dict[str, type] = {
    "engine-baker": str,
    "engine-timeout": int,
    "engine-dir": str,
    "engine-profile": str,
    "engine-limits": dict,
    "hand-over": list,
    "extensions": dict,
    "output-root": str,
    "cache": str,
    "cache-read-only": bool,
    "cache-private": bool,
    "cache-size": str,
    "sprite-mesh": list,
}
_TYPE_DESCRIPTIONS = {
    str: "a text in quotes",
    int: "a whole number",
    bool: "true or false",
    list: "a list in brackets",
    dict: "a table",
}
_RULE_KEYS = ("pack", "match", *MESH_SETTING_BY_KEY)
_BACKSLASH_ADVICE = "write paths with forward slashes"


class MeshRule(NamedTuple):
    """A `[[sprite-mesh]]` table."""

    place: str  # its file and number, for messages
    packs: Sequence[str]  # the names of those that it applies to; empty for all
    patterns: Sequence[str]  # of the sources' paths in their pack; empty for all
    settings: Mapping[str, str]  # by the name of a `SpriteMesh` setting, its value as a `.fomain` would have it


class StoredOptions(NamedTuple):
    """The options of both files together. A text is empty if it is not given. Paths start from `folder`."""

    folder: Path = Path()
    engine_baker: str = ""  # may have `*` in it
    engine_timeout: int = 0
    engine_dir: str = ""
    engine_profile: str = ""
    engine_limits: Mapping[str, str] = {}  # by CMake variable
    hand_over: Sequence[str] = ()
    extensions: Mapping[str, Sequence[str]] = {}  # by baker, those of the sources that it reads
    output_root: str = ""
    cache: str = ""
    cache_read_only: bool = False
    cache_private: bool = False
    cache_size: str = ""
    mesh_rules: Sequence[MeshRule] = ()
    file_by_key: Mapping[str, Path] = {}  # where each option that is given was found

    def path(self, written: str) -> Path | None:
        """The path that an option means, or None for an empty one. Either slash separates, and `~` is the home."""
        return self.folder / Path(written.replace("\\", "/")).expanduser() if written else None


def _check_keys(place: str, keys: Sequence[str], known_keys: Sequence[str]) -> None:
    for key in keys:
        if key not in known_keys:
            tidied = key.lower().replace("_", "-")
            intended = tidied if tidied in known_keys else Spellings(known_keys).nearest(tidied)
            hint = f"did you mean {intended}?" if intended else f"the keys are {', '.join(known_keys)}"
            raise ConfigError(f"{place}: {key!r} is unknown here; {hint}")


def _text(place: str, key: str, value: object) -> str:
    if not isinstance(value, str):
        raise ConfigError(f"{place}: {key} must be {_TYPE_DESCRIPTIONS[str]}")
    if re.search(r"[\x00-\x1f]", value):  # as TOML makes of the \t in "C:\tools"
        raise ConfigError(f"{place}: {key} is {value!r}, with a control character; {_BACKSLASH_ADVICE}")
    return value


def _texts(place: str, key: str, value: object) -> list[str]:
    """A list of texts, for which one text may stand."""
    return [_text(place, key, item) for item in (value if isinstance(value, list) else [value])]


def _parse_rule(place: str, table: object) -> MeshRule:
    if not isinstance(table, dict):
        raise ConfigError(f"{place}: must be a table, under the header [[sprite-mesh]]")
    _check_keys(place, list(table), _RULE_KEYS)
    patterns = _texts(place, "match", table.get("match", []))
    for fault in filter(None, map(pattern_fault, patterns)):
        raise ConfigError(f"{place}: {fault}")

    settings = {setting: str(table[key]) for key, setting in MESH_SETTING_BY_KEY.items() if key in table}
    if not settings:
        raise ConfigError(f"{place}: sets none of {', '.join(MESH_SETTING_BY_KEY)}")
    return MeshRule(place, _texts(place, "pack", table.get("pack", [])), patterns, settings)


def _parse_value(path: Path, key: str, value: Any) -> Any:
    """The value of a top-level key, as `StoredOptions` has it."""
    place = str(path)
    if key == "hand-over":
        return _texts(place, key, value)
    has_right_type = type(value) is _TYPE_BY_KEY[key]  # to `isinstance`, true is a number
    if not has_right_type:
        advice = "; its header is [[sprite-mesh]], with two brackets" if key == "sprite-mesh" else ""
        raise ConfigError(f"{place}: {key} must be {_TYPE_DESCRIPTIONS[_TYPE_BY_KEY[key]]}{advice}")

    if key == "engine-timeout" and value < 1:
        raise ConfigError(f"{place}: {key} must be at least 1")
    if key in ("engine-limits", "extensions"):
        for misplaced in filter(_TYPE_BY_KEY.__contains__, value):
            raise ConfigError(f"{place}: {misplaced} has no effect under [{key}]; move it above the first header")
    if key == "engine-limits":
        return {variable: str(limit) for variable, limit in value.items()}
    if key == "extensions":
        return {baker: _texts(place, f"{key}.{baker}", extensions) for baker, extensions in value.items()}
    if key == "sprite-mesh":
        return [_parse_rule(f"{place}: sprite-mesh {number}", table) for number, table in enumerate(value, 1)]
    return _text(place, key, value) if isinstance(value, str) else value


def read_options_text(path: Path) -> str:
    """The text of a file of options, which is empty if there is none. Raises `ConfigError`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: is past the limit of {MAX_FILE_BYTES:,} bytes")
        return data.decode("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: is not UTF-8; save it as that") from None


def _read_values(path: Path) -> dict[str, Any]:
    """By key, the checked values of one file."""
    text = read_options_text(path)
    if not text:
        return {}
    import tomllib  # a project without these files need not pay for it

    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise ConfigError(f"{path}: is nested too deeply") from None
    except ValueError as error:
        advice = f"; {_BACKSLASH_ADVICE}" if "\\" in text else ""
        if "\n<<<<<<< " in f"\n{text}":
            advice = "; it has an unresolved merge conflict"
        raise ConfigError(f"{path}: is not valid TOML: {error}{advice}") from None
    _check_keys(str(path), list(table), list(_TYPE_BY_KEY))
    return {key: _parse_value(path, key, value) for key, value in table.items()}


def read_options(folder: Path) -> StoredOptions:
    """The options of the project in `folder`. Raises `ConfigError`, which names the file, for a mistake."""
    values: dict[str, Any] = {}
    file_by_key = {}
    for path in (folder / SHARED_FILE, folder / LOCAL_FILE):
        for key, value in _read_values(path).items():
            if key in values and key == "sprite-mesh":
                value = values[key] + value  # a later rule wins
            elif key in values and isinstance(value, dict):
                value = values[key] | value
            values[key] = value
            file_by_key[key] = path

    mesh_rules = values.pop("sprite-mesh", ())
    fields = {key.replace("-", "_"): value for key, value in values.items()}
    return StoredOptions(folder, mesh_rules=mesh_rules, file_by_key=file_by_key, **fields)
