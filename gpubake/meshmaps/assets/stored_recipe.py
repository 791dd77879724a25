"""What a map's sidecar remembers of its bake, as JSON texts: the recipe, the record and the warnings.

    recipe    {"low": "Assets/crate.fbx", "high": ["Source/crate.ply"], "settings": {"resolution": 1024, ...}}
    record    the fields of `BakeRecord`

A *recipe* is the files and options of a bake. Its paths start from the project's folder, so that they hold on every
checkout. An option that has its default is left out.
"""

import dataclasses
import json
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from gpubake.errors import BakeError, ConfigError
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.settings import MeshMapSettings

_OPTION_TYPES: dict[str, type] = {
    "merge": bool,
    "name": str,
    "match_names": bool,
    "udim": bool,
    "uv_set": int,
    "sets": str,
    "ids": str,
    "occluders": str,
    "ground": str,
}


class BakeRecord(NamedTuple):
    """How things stood when a map was baked. A later run compares it with how they stand then."""

    baker: str  # `recipe.baker_identity`
    recipe: str  # the `recipe_digest` of the recipe's text, which shows an edit by hand
    files: dict[str, str]  # by stored path, the digest of each file that was read; empty for one that was missing
    maps: list[str]  # the usages that the bake made
    project: dict[str, str]  # by field, the text of each setting of the project that was not the bake's
    given: dict[str, str]  # `MeshMapSettingsFile.given`


def stored_path(path: Path, project: Path) -> str:
    """The way from a project's folder to a file, with forward slashes.

    On another drive, it is the file's whole path.
    """
    with suppress(ValueError):  # within the project a link is kept, since it may lead elsewhere on another machine
        return Path(os.path.abspath(path)).relative_to(os.path.abspath(project)).as_posix()
    real_path = path.parent.resolve() / path.name
    with suppress(ValueError):
        return Path(os.path.relpath(real_path, project.resolve())).as_posix()
    return real_path.as_posix()


def encode_json(value: object) -> str:
    """A value as JSON on one line. Whatever a YAML file cannot hold as it is, is escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def recipe_digest(text: str) -> str:
    """A short digest of a stored recipe."""
    return xxh3_64_hexdigest(text.encode(errors="replace"))


def recipe_fields(recipe: MeshMapRecipe, project: Path) -> dict[str, object]:
    """A recipe of a project as a JSON object."""
    fields: dict[str, object] = {"low": stored_path(recipe.low, project)}
    if recipe.high:
        fields["high"] = [stored_path(path, project) for path in recipe.high]
    if recipe.cage:
        fields["cage"] = stored_path(recipe.cage, project)
    for name in ("meshes", *_OPTION_TYPES):
        if getattr(recipe, name) != MeshMapRecipe._field_defaults[name]:
            fields[name] = getattr(recipe, name)
    return fields | {"settings": dataclasses.asdict(recipe.settings)}


def encode_recipe(recipe: MeshMapRecipe, project: Path) -> str:
    """The text that stores a recipe in a project."""
    return encode_json(recipe_fields(recipe, project))


def _checked(value: Any, wanted_type: type, name: str) -> Any:
    """The value of a JSON field. Raises `ValueError` unless it has the wanted type."""
    if type(value) is not wanted_type or (isinstance(value, str) and "\0" in value):
        raise ValueError(f"{name} cannot be {value!r}")
    return value


def _checked_texts(values: Any, name: str) -> tuple[str, ...]:
    return tuple(_checked(value, str, name) for value in _checked(values, list, name))


def _refuse_unknown_fields(fields: Mapping[str, Any], known_names: Collection[str]) -> None:
    unknown_names = fields.keys() - set(known_names)
    if unknown_names:
        raise ValueError(f"this gpubake knows no option {min(unknown_names)!r}")


def settings_from_fields(json_value: Any) -> MeshMapSettings:
    """The settings in a JSON object. Raises `ValueError` or `ConfigError`."""
    fields = dict(_checked(json_value, dict, "settings"))
    _refuse_unknown_fields(fields, [field.name for field in dataclasses.fields(MeshMapSettings)])
    if "maps" in fields:
        fields["maps"] = _checked_texts(fields["maps"], "maps")
    return MeshMapSettings(**fields)


def recipe_from_fields(json_value: Any, project: Path) -> MeshMapRecipe:
    """The recipe in a JSON object, whose paths start from `project`. Raises `ValueError` or `ConfigError`."""
    fields = _checked(json_value, dict, "it")
    _refuse_unknown_fields(fields, MeshMapRecipe._fields)
    recipe = MeshMapRecipe(
        low=project / _checked(fields.get("low"), str, "low"),
        high=tuple(project / path for path in _checked_texts(fields.get("high", []), "high")),
        settings=settings_from_fields(fields.get("settings", {})),
        cage=project / _checked(fields["cage"], str, "cage") if "cage" in fields else None,
        meshes=_checked_texts(fields.get("meshes", []), "meshes"),
        **{name: _checked(fields[name], kind, name) for name, kind in _OPTION_TYPES.items() if name in fields},
    )
    recipe.check()
    return recipe


def parse_recipe(text: str, project: Path) -> MeshMapRecipe:
    """The recipe that a text stores, with paths that lead to its files from here. Raises `BakeError`."""
    try:
        return recipe_from_fields(json.loads(text), project)
    except (ValueError, RecursionError, ConfigError) as error:
        raise BakeError(f"its meshMap.recipe cannot be read: {error}") from None


def parse_record(text: str | None) -> BakeRecord | None:
    """The record that a text stores, or None if there is none or it cannot be read. The map then counts as stale."""
    try:
        fields = json.loads(text or "")
        record = BakeRecord(*(fields[name] for name in BakeRecord._fields))
        _checked(record.baker, str, "baker")
        _checked_texts(record.maps, "maps")
        for texts_by_name in (record.files, record.project, record.given):
            _checked_texts([*_checked(texts_by_name, dict, "it"), *texts_by_name.values()], "it")
    except (ValueError, RecursionError, LookupError, TypeError):
        return None
    return record


def parse_warnings(text: str | None) -> list[str]:
    """The warnings that a text stores. One that cannot be read has none."""
    try:
        return list(_checked_texts(json.loads(text or "[]"), "warnings"))
    except (ValueError, RecursionError):
        return []
