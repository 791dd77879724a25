"""`make_atlas`, the library's function for `gpubake atlas`."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from gpubake.atlas.output_folder import AtlasChanges, is_intact, page_name, read_receipt
from gpubake.atlas.settings import AtlasSettings, checked_settings
from gpubake.atlas.sources import AtlasSources, find_sources
from gpubake.devices import check_device, default_threads
from gpubake.errors import UsageError
from gpubake.files.code_digest import digest_of_package
from gpubake.files.stamps import digest_of
from gpubake.libraries import version_of

_LIBRARIES = ("PIL", "deflate", "mapbox_earcut")  # whose versions could change a file


class AtlasPage(NamedTuple):
    """One texture of an atlas."""

    path: Path  # of the PNG. Its JSON has the same stem
    width: int  # in pixels
    height: int


class MadeAtlas(NamedTuple):
    """What `make_atlas` has made, or found to be up to date."""

    pages: list[AtlasPage]
    frame_count: int
    picture_count: int  # the distinct frames, which are what the pages hold
    animation_count: int
    written: list[Path]  # the files that were new or have changed
    removed: list[Path]  # the files of an earlier atlas that this one does not have
    passed_over: list[str]  # the paths in the folder that were not read


def _digest_of_inputs(sources: AtlasSources, settings: AtlasSettings) -> str:
    """A digest of all that decides the atlas. It is of content and not of dates, so it holds on another machine."""
    files = [(name, sources.files.stamped_digest(name).digest) for name in sources.read_names]
    tools = [digest_of_package("gpubake"), *map(version_of, _LIBRARIES)]
    return digest_of(ascii([files, settings, tools]).encode())


def make_atlas(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    settings: AtlasSettings | None = None,
    *,
    device: str = "auto",
    jobs: int | None = None,
) -> MadeAtlas:
    """Pack the images in and below `folder` into texture pages in `output`, unless those are up to date.

    Raises `BakeError`, with the old atlas as it was, if an image cannot be used; `ConfigError` if an option is wrong.
    """
    output = Path(output)
    settings = checked_settings(settings or AtlasSettings())
    check_device(device)
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs is {jobs}; it must be at least 1")
    if output.exists() and not output.is_dir():
        raise UsageError(f"the output {output} is a file; name a folder")

    sources = find_sources(Path(folder), output, settings.grids)
    inputs_digest = _digest_of_inputs(sources, settings)
    receipt = read_receipt(output)
    changes = AtlasChanges([], [])
    if receipt.inputs != inputs_digest or not is_intact(output, receipt):
        from gpubake.atlas.build import build_atlas

        thread_count = jobs or default_threads()
        with ThreadPoolExecutor(thread_count) as pool:
            receipt, changes = build_atlas(sources, inputs_digest, output, settings, device, pool, thread_count)

    return MadeAtlas(
        pages=[AtlasPage(output / page_name(page, "png"), *size) for page, size in enumerate(receipt.page_sizes)],
        frame_count=receipt.frame_count,
        picture_count=receipt.picture_count,
        animation_count=receipt.animation_count,
        written=[output / name for name in changes.written],
        removed=[output / name for name in changes.removed],
        passed_over=sources.passed_over,
    )
