"""What the engine and the game's native code declare before any script does. Read from their sources, and cached."""

import json
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.metadata.natives import SOURCE_LIST, has_sources, read_natives
from gpubake.metadata.types import SIDES
from gpubake.project.mounts import STATE_FOLDER
from gpubake.project.settings import Folders


class BuiltIns(NamedTuple):
    """Plain data, which survives JSON."""

    enums: dict[str, dict[str, int]]  # with one of its properties for each entity
    types: dict[str, dict[str, tuple[str, int]]]  # by side, the fields of each `Type`
    layouts: dict[str, list[str]]  # the types of each value type's fields
    properties: dict[str, list[list[str]]]  # of each entity, in order: the side, type and name, and then the flags
    implied: list[list[str]]  # the properties that an entity of the scripts starts with
    setting_types: dict[str, list[str]]  # by its full name, each one's side and its type in C++
    automatic: list[str]  # the settings that no config need give
    migrations: list[list[str]]  # as their records
    migration_actions: bool | None  # see `Dialect`

    @classmethod
    def none(cls) -> "BuiltIns":
        return cls({}, {side: {} for side in SIDES}, {}, {}, [], {}, [], [], None)


_parsed: dict[str, str] = {}  # the latest result by its key, since a bake has several readers
_saving = threading.Lock()


class EngineSources:
    """Reads them at most once, so make one for each bake."""

    def __init__(self, folders: Folders, file_version: int) -> None:
        self._folders, self._file_version = folders, file_version
        self._cache = folders.output / STATE_FOLDER / "built-ins"
        self._unsaved = b""

    @property
    def absence(self) -> str:
        return f"give the engine's sources with --engine-dir, as there is no {self._folders.engine / SOURCE_LIST}"

    def _load(self) -> str:
        """As JSON. The cache is that, after a line with the key of its inputs and its own digest."""
        natives = read_natives(self._folders.engine, self._folders.project)
        code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
        digests = [digest_of(data) for data in (*code, *natives.tagged.values(), *natives[1:])]
        key = digest_of(f"{self._file_version} {digests}".encode())
        with suppress(OSError):
            head, _, kept = self._cache.read_bytes().partition(b"\n")
            if head == f"{key} {digest_of(kept)}".encode():
                return kept.decode()
        if not (text := _parsed.get(key)):
            from gpubake.metadata.exports import parse_exports

            text = json.dumps(parse_exports(natives, self._file_version), sort_keys=True)
            _parsed.clear()
            _parsed[key] = text
        self._unsaved = f"{key} {digest_of(text.encode())}\n{text}".encode()
        return text

    @cached_property
    def _outcome(self) -> tuple[str, str]:
        try:
            return self._load() if has_sources(self._folders.engine) else "", ""
        except BakeError as error:
            return "", f"the native sources are not understood: {error}"

    @property
    def fault(self) -> str:
        """Why sources that are present cannot be used; else empty."""
        return self._outcome[1]

    @cached_property
    def built_ins(self) -> BuiltIns | None:
        return BuiltIns(*json.loads(self._outcome[0])) if self._outcome[0] else None

    def digest(self) -> str:
        """Of the built-ins, not of their sources. Empty without them.

        Recipes ask for it once the output folder is known to be gpubake's, so this is when the cache is written.
        """
        text = self._outcome[0]
        with _saving, suppress(OSError):
            if unsaved := self._unsaved:
                self._unsaved = b""
                self._cache.unlink(missing_ok=True)  # it may be a link
                self._cache.write_bytes(unsaved)
        return digest_of(text.encode()) if text else ""
