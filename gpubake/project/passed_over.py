"""Names the files in a folder of images that are not read, so that none is dropped in silence."""

import logging
from collections.abc import Collection, Iterable
from pathlib import Path

from gpubake.formats.pillow_images import PILLOW_EXTENSIONS
from gpubake.project.mounts import FolderMount
from gpubake.project.options import LOCAL_FILE, SHARED_FILE
from gpubake.project.sources import extension

_UNBAKED_FORMAT = "a bake does not read this format"

# By the extension of a file that is read only for an image of the same name, the extensions of such images.
_OWNERS_OF_COMPANION = {"pal": ("frm", "fr0")} | {f"fr{direction}": ("fr0",) for direction in range(1, 6)}


def companion_files(names: Collection[str]) -> set[str]:
    """Those of the names that are the palette or a direction file of an FRM among them."""
    companions = {name for name in names if name[-3:].lower() in _OWNERS_OF_COMPANION}
    if not companions:
        return companions
    files = {(name.rpartition(".")[0], extension(name)) for name in names}
    return {
        name
        for name in companions
        if any((name.rpartition(".")[0], owner) in files for owner in _OWNERS_OF_COMPANION.get(extension(name), ()))
    }


def warn_of_passed_over(folder: Path, names: Iterable[str], reason: str) -> None:
    """Name some files of a folder that are not read, with one line for each extension."""
    names_by_extension: dict[str, list[str]] = {}
    for name in sorted(names):
        names_by_extension.setdefault(extension(name), []).append(name if name.isprintable() else ascii(name))
    for _, alike in sorted(names_by_extension.items()):
        logging.getLogger("gpubake").warning("warning: %s: passed over, as %s: %s", folder, reason, ", ".join(alike))


def warn_of_private_names(folder: Path, names: Iterable[str]) -> None:
    """Name the files and subfolders that the listing of a folder has left out: its `private_names`."""
    warn_of_passed_over(folder, names, "the name starts with _ or ~")


def warn_of_unbaked_files(mount: FolderMount, baked_names: Iterable[str], output: Path) -> None:
    """Name what a bake of a plain folder does not read. `baked_names` are the sources of its jobs."""
    own_names = (SHARED_FILE, LOCAL_FILE, f"{output.name}-preview.html")
    names = set(mount.stats).difference(baked_names, companion_files(mount.stats), own_names, mount.broken_links)
    warn_of_passed_over(mount.path, names, _UNBAKED_FORMAT)
    warn_of_private_names(mount.path, mount.private_names)


def warn_of_unbaked_pictures(folder: Path, names: Iterable[str]) -> None:
    """Name only the files that `gpubake atlas` would read. It is for a folder that may be the wrong one, and huge."""
    warn_of_passed_over(folder, (name for name in names if extension(name) in PILLOW_EXTENSIONS), _UNBAKED_FORMAT)
