"""Gives a baker the built-ins: from the cache if the native sources are unchanged, or else by parsing those.

The *native sources* are the C++ sources of the engine and the game. The *built-ins* are the types, properties, enums
and settings that they declare. The cache is the file `.gpubake/built-ins` in the output tree:

    <key> <digest of the JSON>
    <the built-ins as JSON>

The key is a digest of all that decides the built-ins: the native sources, the metadata's file version, and the code of
this package. The parser is imported only on a miss, so that a bake with nothing to do starts sooner.
"""

import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.metadata.built_ins import BuiltIns, decode_built_ins, encode_built_ins
from gpubake.metadata.native_sources import SOURCE_LIST, NativeSources, has_engine_sources, read_native_sources
from gpubake.project.mounts import STATE_FOLDER
from gpubake.project.settings import ProjectFolders

# The JSON of the latest parse, by its key. It spares the other bakers a parse while the cache file is not yet written.
_latest_parse: dict[str, str] = {}
_cache_file_lock = threading.Lock()


class _SourcesOutcome(NamedTuple):
    """What came of reading the native sources. Both fields are None if the sources are absent."""

    built_ins_json: str | None = None
    fault: str | None = None  # why sources that are present cannot be used


class EngineSources:
    """A project's native sources, which may be absent or not understood. Asking about them never raises.

    They are read on first use and never again, so make a new one of these for each bake.
    """

    def __init__(self, folders: ProjectFolders, file_version: int) -> None:
        """`file_version` is the version of the baked metadata's format, from the project's engine profile."""
        self.file_version = file_version
        self._folders = folders
        self._cache_path = folders.output / STATE_FOLDER / "built-ins"
        self._unsaved_cache: bytes | None = None

    @cached_property
    def built_ins(self) -> BuiltIns | None:
        """What the sources declare. None if they are absent or not understood."""
        text = self._outcome.built_ins_json
        return None if text is None else decode_built_ins(text)

    @property
    def fault(self) -> str | None:
        """Why the sources cannot be used although they are present. None if they are usable or absent."""
        return self._outcome.fault

    @property
    def absence_remedy(self) -> str:
        """The remedy with which to end a message when the sources are absent."""
        return f"give the engine's sources with --engine-dir, as there is no {self._folders.engine / SOURCE_LIST}"

    def digest(self) -> str:
        """The digest of the built-ins, for a recipe; empty without them. An edit to a comment does not change it.

        This also writes the cache file, because recipes are made once the output tree is known to be gpubake's.
        """
        text = self._outcome.built_ins_json
        self._save_cache()
        return "" if text is None else digest_of(text.encode())

    @cached_property
    def _outcome(self) -> _SourcesOutcome:
        if not has_engine_sources(self._folders.engine):
            return _SourcesOutcome()
        try:
            return _SourcesOutcome(built_ins_json=self._load_json())
        except BakeError as error:
            return _SourcesOutcome(fault=f"the native sources are not understood: {error}")

    def _load_json(self) -> str:
        """The built-ins as JSON. Raises `BakeError` if a source cannot be read or is not understood."""
        sources = read_native_sources(self._folders.engine, self._folders.project)
        key = _cache_key(sources, self.file_version)

        text = self._read_cache(key)
        if text is None:
            text = _parse_once(key, sources, self.file_version)
            content = text.encode()
            self._unsaved_cache = _cache_header(key, content) + b"\n" + content
        return text

    def _read_cache(self, key: str) -> str | None:
        """The JSON in the cache file. None if the file is missing, damaged or has another key."""
        try:
            header, _, content = self._cache_path.read_bytes().partition(b"\n")
        except OSError:
            return None
        return content.decode() if header == _cache_header(key, content) else None

    def _save_cache(self) -> None:
        """Write the cache file if it was out of date. A failure is ignored, as it costs only another parse."""
        with _cache_file_lock, suppress(OSError):
            content = self._unsaved_cache
            if content is not None:
                self._unsaved_cache = None
                self._cache_path.unlink(missing_ok=True)  # it may be a link, which must not be written through
                self._cache_path.write_bytes(content)


def _cache_header(key: str, content: bytes) -> bytes:
    return f"{key} {digest_of(content)}".encode()


def _cache_key(sources: NativeSources, file_version: int) -> str:
    """A digest of all that decides the built-ins."""
    parser_code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    inputs = [*parser_code, *sources.tagged.values(), sources.engine_base, sources.metadata_baker, sources.settings]
    digests = [digest_of(content) for content in inputs]
    return digest_of(f"{file_version} {digests}".encode())


def _parse_once(key: str, sources: NativeSources, file_version: int) -> str:
    """Parse the sources into JSON, unless this process has just parsed those with the same key."""
    text = _latest_parse.get(key)
    if text is None:
        from gpubake.metadata.exports import parse_exports

        text = encode_built_ins(parse_exports(sources, file_version))
        _latest_parse.clear()
        _latest_parse[key] = text
    return text
