"""Reads any file that gpubake writes, strictly, and sums it up as plain data."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

from gpubake.errors import BakeError

Summary = dict[str, Any]
"""Its `kind` comes first. Lists are of rows."""

# Each kind's reader, as a module and a function. A signature decides first, then a name. What is left may be a sprite.
_BY_SIGNATURE = {
    b"LFMODMSH": "models.mesh",
    b"LFMODINF": "models.description",
    b"FMDF": "data.metadata",
    b"\x89PNG": "media.picture",
    b"OggS": "media.sound",
}
_BY_NAME = {
    r"\.fopro-bin-\w+": "data.prototypes",
    r"\.fomap-bin-server": "data.server_map",
    r"\.fomap-bin-client": "data.client_map",
    r"\.fomain-\w+": "data.config",
    r"\.fotxt-bin": "data.texts",
    r"\.fofx": "media.effect",
    r"\.fofx-\d+-info": "media.bindings",
    r"\.fofx-\d+-\w+-spv\w*": "media.spirv",
    r"\.fofx-\d+-\w+-dxbc": "media.dxbc",
    r"\.fofx-\d+-\w+-\w+": "media.shader",
    r"\.foinfo": "sprites.index",
    r"\.report\.json": "records.report",
    r"\.build-hash": "records.build_hash",
    r"\.meta": "records.sidecar",
    r"\.vxsettings": "records.settings",
}
_NAMES = re.compile(f"(?:{'|'.join(f'({pattern})' for pattern in _BY_NAME)})$", re.IGNORECASE)


class UnknownKind(BakeError):
    """It may be sound, and somebody else's."""


def summarize(name: str, data: bytes) -> Summary:
    reader = next((reader for start, reader in _BY_SIGNATURE.items() if data.startswith(start)), "")
    if not reader and (match := _NAMES.search(name)):
        reader = list(_BY_NAME.values())[(match.lastindex or 0) - 1]
    if reader == "sprites.index" and b"\nBoundsVersion" in data:
        reader = "models.index"
    module, _, function = (reader or "sprites.sprite" * data.startswith(b"+\2")).partition(".")
    if not module:
        raise UnknownKind("is no file that gpubake bakes" if data else "is empty")
    summary: Summary = getattr(import_module(f"{__package__}.{module}"), function)(data)
    return summary


def _summarize_pack(path: Path) -> Summary:
    from concurrent.futures import ThreadPoolExecutor

    from gpubake.devices import default_threads
    from gpubake.packing.archive import read_archive

    with ThreadPoolExecutor(default_threads()) as pool:
        kind, hashes, entries = read_archive(path, pool)
    files = [{"path": e.path, "size": e.size, "storedSize": e.stored_size, "deflated": e.deflated} for e in entries]
    return {"kind": kind, **hashes, "files": files}


def summarize_file(path: Path) -> Summary:
    from gpubake.formats import fores, zip_pack

    try:
        with path.open("rb") as file:
            if file.read(4) in (fores.SIGNATURE, zip_pack.SIGNATURE):
                return _summarize_pack(path)
        try:
            summary = summarize(path.name, path.read_bytes())
        except BakeError as error:
            raise BakeError(f"{path}: {error}") from None
        if summary["kind"] == "map":
            from gpubake.inspection.data import name_prototypes

            name_prototypes(summary, path.absolute().parent.parent)
        return summary
    except OSError as error:
        raise BakeError(f"{path}: {error.strerror}") from None
