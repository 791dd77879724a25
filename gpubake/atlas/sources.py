"""Sorts the files of a folder into images, sheets, and files that are passed over. No image is decoded here."""

import os
import posixpath
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubake.atlas.output_folder import ATLAS_STATE_FOLDER, is_atlas_file
from gpubake.atlas.settings import SheetGrid
from gpubake.bakers.image.baker import EXTENSIONS
from gpubake.errors import BakeError, UsageError
from gpubake.formats.aseprite import AsepriteSheet, parse_aseprite
from gpubake.formats.pillow_images import PILLOW_EXTENSIONS
from gpubake.project.globs import path_filter
from gpubake.project.mounts import FolderMount
from gpubake.project.passed_over import companion_files, warn_of_passed_over, warn_of_private_names
from gpubake.project.sources import PackFiles, extension

_IMAGE_EXTENSIONS = EXTENSIONS | PILLOW_EXTENSIONS
_MAX_REMEMBERED_BYTES = 16 << 10  # of one file


class AtlasSource(NamedTuple):
    """An image, and how it is cut into frames."""

    name: str  # its path in the folder, with forward slashes
    cut: AsepriteSheet | SheetGrid | None


class _RememberedFiles(PackFiles):
    """Keeps each small file once it is read, since it is read for its digest and then again to be decoded."""

    def __init__(self, mount: FolderMount) -> None:
        super().__init__([mount])
        self._remembered: dict[str, tuple[bytes, int]] = {}

    def read_stamped(self, name: str) -> tuple[bytes, int]:
        """A file's content, and the stamp that goes with it. Raises `BakeError` if it cannot be read."""
        content, stamp = self._remembered.get(name) or super().read_stamped(name)
        if len(content) <= _MAX_REMEMBERED_BYTES:
            self._remembered[name] = (content, stamp)
        return content, stamp


class AtlasSources(NamedTuple):
    """All that an atlas is made from."""

    files: PackFiles
    images: list[AtlasSource]  # sorted by name
    read_names: list[str]  # sorted: the images, and the palettes, direction files and JSON that belong to them
    passed_over: list[str]  # sorted: all other files, and the folders that are not read
    faults: list[str]  # a message for each sheet's JSON that cannot be used


def _without_outputs(names: Collection[str], folder: Path, output: Path) -> tuple[list[str], list[str]]:
    """Drop the files of any atlas. Returns the names outside the output folder, and then those inside it."""
    real_folder = Path(os.path.realpath(folder))
    real_output = Path(os.path.realpath(output))
    if real_folder == real_output:
        raise UsageError(f"the output folder {output} is the folder of the images; choose another with --output")

    prefixes = {name[: name.rfind("/") + 1] for name in names}
    atlas_prefixes = {prefix for prefix in prefixes if (folder / prefix / ATLAS_STATE_FOLDER).is_dir()}
    # A link can lead into the output folder too. If that folder lies round the images, only its atlas is left out.
    output_prefixes: set[str] = set()
    for prefix in prefixes:
        real_path = Path(os.path.realpath(folder / prefix))
        if real_path.is_relative_to(real_output) and not real_folder.is_relative_to(real_output):
            output_prefixes.add(prefix)
        if real_path == real_output:
            atlas_prefixes.add(prefix)

    outside: list[str] = []
    inside: list[str] = []
    atlas_starts = tuple(atlas_prefixes)
    for name in names:
        if name.startswith(atlas_starts) and any(is_atlas_file(name.removeprefix(start)) for start in atlas_starts):
            continue
        is_inside = name[: name.rfind("/") + 1] in output_prefixes
        (inside if is_inside else outside).append(name)
    return outside, inside


def _image_of_sheet(json_name: str, sheet: AsepriteSheet, images: Collection[str]) -> str:
    """The image beside a sheet's JSON: the one that it names, or else the PNG of its own name. Raises `BakeError`."""
    named = posixpath.join(posixpath.dirname(json_name), sheet.image)
    stem = posixpath.splitext(json_name)[0]
    for name in (named, f"{stem}.png", f"{stem}.PNG"):
        if name in images:
            return name
    raise BakeError(
        f"describes the sheet {sheet.image or stem + '.png'!r}, which is not beside it (letter case counts)"
    )


def _grid_by_image(grids: Sequence[SheetGrid], images: Collection[str]) -> dict[str, SheetGrid]:
    """The last grid that matches each image. Raises `UsageError` for one that matches none."""
    grid_by_image: dict[str, SheetGrid] = {}
    for grid in grids:
        matches = list(filter(path_filter([grid.pattern], ()), images))
        if not matches:
            raise UsageError(f"the grid's pattern {grid.pattern!r} matches no image; it starts inside the folder")
        grid_by_image |= dict.fromkeys(matches, grid)
    return grid_by_image


def find_sources(folder: Path, output: Path, grids: Sequence[SheetGrid]) -> AtlasSources:
    """List a folder, and warn of what is passed over. Raises `UsageError` if it is not there, or has no image."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    try:
        mount = FolderMount(folder)
    except OSError as error:
        raise BakeError(f"{error.filename}: {error.strerror}") from None
    files = _RememberedFiles(mount)
    names, names_in_output = _without_outputs(sorted(files.stats), folder, output)

    images = {name for name in names if extension(name) in _IMAGE_EXTENSIONS}
    sheets: dict[str, AsepriteSheet] = {}
    json_by_image: dict[str, str] = {}
    faults: dict[str, str] = {}
    for name in names:
        try:
            sheet = parse_aseprite(files.read(name)) if extension(name) == "json" else None
            if sheet:
                image = _image_of_sheet(name, sheet, images)
                if json_by_image.setdefault(image, name) != name:
                    raise BakeError(f"describes {image}, as {json_by_image[image]} does; keep only one")
                sheets[image] = sheet
        except BakeError as error:
            faults[name] = f"{files.place(name)}: {error}"

    read_names = {*images, *companion_files(names), *json_by_image.values(), *faults}
    unread_names = [name for name in names if name not in read_names]
    warn_of_passed_over(folder, unread_names, "an atlas does not read this format")
    warn_of_passed_over(folder, names_in_output, "it lies in the output folder")
    warn_of_private_names(folder, mount.private_names)
    if not images and not faults:
        raise UsageError(f"{folder} holds no images")

    cuts: dict[str, AsepriteSheet | SheetGrid] = {**_grid_by_image(grids, images), **sheets}
    return AtlasSources(
        files,
        images=[AtlasSource(name, cuts.get(name)) for name in sorted(images)],
        read_names=sorted(read_names),
        passed_over=sorted([*unread_names, *names_in_output, *mount.private_names]),
        faults=list(faults.values()),
    )
