"""Sums up a resource pack, a `.fores` or a ZIP, for `gpubake inspect`.

A pack can be very large, so it is read from its path, where other files are read from memory. The readers are imported
where they are used, so that inspecting another file does not load them.
"""

from pathlib import Path

from gpubake.inspection.plain_data import Summary

_SIGNATURE_BYTES = 4


def is_resource_pack(path: Path) -> bool:
    """Whether a file starts as a `.fores` or a ZIP does. Raises `OSError` if it cannot be read."""
    from gpubake.formats import fores, zip_pack

    with path.open("rb") as file:
        return file.read(_SIGNATURE_BYTES) in (fores.SIGNATURE, zip_pack.SIGNATURE)


def summarize_resource_pack(path: Path) -> Summary:
    """List a pack's files, after checking every hash in it. Raises `BakeError`, with the path, if it is damaged."""
    from concurrent.futures import ThreadPoolExecutor

    from gpubake.devices import default_threads
    from gpubake.packing.reading import read_pack_file

    with ThreadPoolExecutor(default_threads()) as pool:
        inventory = read_pack_file(path, pool)
    files = [
        {"path": entry.path, "size": entry.size, "storedSize": entry.stored_size, "deflated": entry.deflated}
        for entry in inventory.entries
    ]
    return {"kind": inventory.format_name, **inventory.hashes, "files": files}
