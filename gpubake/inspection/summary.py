"""Tells the format of any file that gpubake writes, and has the file read strictly and summed up as plain data.

Each format has a *summarizer*: a function from a file's bytes to a `Summary`, which raises `BakeError` if the file is
damaged. A summarizer imports its format's reader only when it is called. So the tables here can name them all, and
inspecting one file still loads one reader.
"""

import re
from collections.abc import Callable
from pathlib import Path

from gpubake.errors import BakeError
from gpubake.inspection import bookkeeping, effects, game_data, media, models, packs, particles
from gpubake.inspection.plain_data import Summary

_Summarizer = Callable[[bytes], Summary]

_SPRITE_START = bytes([43, 2])  # the magic number and the version of a baked sprite


class UnknownFormat(BakeError):
    """A file is of no format that gpubake writes. It need not be damaged: another program may have made it."""


def _summarize_index(data: bytes) -> Summary:
    """Sum up a `.foinfo`, which is an index of either models or sprites. Only that of models has bounds."""
    if b"\nBoundsVersion" in data:
        return models.summarize_model_index(data)
    return media.summarize_sprite_index(data)


_BY_SIGNATURE: dict[bytes, _Summarizer] = {
    b"LFMODMSH": models.summarize_model_mesh,
    b"LFMODINF": models.summarize_model_description,
    b"FMDF": game_data.summarize_metadata,
    b"\x89PNG": media.summarize_picture,
    b"II*\0": media.summarize_picture,
    b"v/1\x01": media.summarize_picture,
    b"OggS": media.summarize_sound,
}

# Regular expressions for the end of a file's name. The first that matches decides.
_BY_NAME: dict[str, _Summarizer] = {
    r"\.fopro-bin-\w+$": game_data.summarize_prototypes,
    r"\.fomap-bin-server$": game_data.summarize_server_map,
    r"\.fomap-bin-client$": game_data.summarize_client_map,
    r"\.fomain-\w+$": game_data.summarize_config,
    r"\.fotxt-bin$": game_data.summarize_texts,
    r"\.fofx$": effects.summarize_effect,
    r"\.fofx-\d+-info$": effects.summarize_bindings,
    r"\.fofx-\d+-\w+-spv\w*$": effects.summarize_spirv,
    r"\.fofx-\d+-\w+-dxbc$": effects.summarize_dxbc,
    r"\.fofx-\d+-\w+-\w+$": effects.summarize_shader_text,
    r"\.spk$": particles.summarize_spark,
    r"\.efk$": particles.summarize_effekseer,
    r"\.foinfo$": _summarize_index,
    r"\.report\.json$": bookkeeping.summarize_report,
    r"\.build-hash$": bookkeeping.summarize_build_hash,
    r"\.meta$": bookkeeping.summarize_sidecar,
    r"\.vxsettings$": bookkeeping.summarize_mesh_map_settings,
}


def _choose_summarizer(name: str, data: bytes) -> _Summarizer:
    """Find the summarizer for a file, by its signature or else by its name. Raises `UnknownFormat` if there is none."""
    for signature, summarizer in _BY_SIGNATURE.items():
        if data.startswith(signature):
            return summarizer

    for pattern, summarizer in _BY_NAME.items():
        if re.search(pattern, name, re.IGNORECASE):
            return summarizer

    # A sprite keeps its source's name, and another format could start with the same two bytes, so it is tried last.
    if data.startswith(_SPRITE_START):
        return media.summarize_sprite
    raise UnknownFormat("is no file that gpubake bakes" if data else "is empty")


def summarize(name: str, data: bytes) -> Summary:
    """Sum up a file that is in memory, and is not a resource pack. `name` is its name or its path.

    Raises `UnknownFormat` if gpubake writes no such file, and `BakeError` if it is damaged. Neither names the file.
    """
    summarizer = _choose_summarizer(name, data)
    return summarizer(data)


def summarize_file(path: Path) -> Summary:
    """Sum up a file on the disk. Raises `BakeError`, with the path, if it is unreadable, damaged or unknown."""
    try:
        if packs.is_resource_pack(path):
            return packs.summarize_resource_pack(path)
        return _summarize_loose_file(path)
    except OSError as error:
        raise BakeError(f"{path}: {error.strerror}") from None


def _summarize_loose_file(path: Path) -> Summary:
    """Sum up a file that is not a resource pack. A map's prototypes are named from the output tree round it."""
    try:
        summary = summarize(path.name, path.read_bytes())
    except BakeError as error:
        raise BakeError(f"{path}: {error}") from None

    if summary["kind"] == game_data.MAP_KIND:
        pack_folder = path.absolute().parent
        game_data.name_prototypes(summary, output_tree=pack_folder.parent)
    return summary
