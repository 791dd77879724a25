"""Makes all files of an atlas from its sources. This is the part that a run with nothing to do never imports."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

from gpubake.atlas.descriptions import describe_pages, description_files
from gpubake.atlas.footprints import Footprint, mesh_footprint, rectangle_footprint
from gpubake.atlas.output_folder import AtlasChanges, AtlasReceipt, open_output_folder, page_name
from gpubake.atlas.paging import lay_out_pages
from gpubake.atlas.painting import paint_page
from gpubake.atlas.pictures import find_meshes, gather_content
from gpubake.atlas.settings import AtlasSettings
from gpubake.atlas.sources import AtlasSources
from gpubake.formats.atlas_records import AtlasMesh
from gpubake.formats.png import encode_png
from gpubake.formats.sprite import Pixels
from gpubake.kernels.run_all import run_all


def _footprint_of(picture: Pixels, mesh: AtlasMesh, settings: AtlasSettings) -> Footprint:
    height, width, _ = picture.shape
    margin = settings.padding + 2 * settings.extrude
    if settings.interlock:
        return mesh_footprint(mesh, width, height, margin)
    return rectangle_footprint(width, height, margin)


def build_atlas(
    sources: AtlasSources,
    inputs_digest: str,
    output: Path,
    settings: AtlasSettings,
    device_name: str,
    pool: Executor,
    thread_count: int,
) -> tuple[AtlasReceipt, AtlasChanges]:
    """Pack the sources into `output`. Returns the new receipt, and what has changed in the folder.

    Raises `BakeError` before the folder is touched if any source cannot be used.
    """
    content = gather_content(sources, settings, pool, thread_count)
    meshes = find_meshes(content.pictures, settings, device_name, pool, thread_count)
    footprints = [
        _footprint_of(picture, mesh, settings) for picture, mesh in zip(content.pictures, meshes, strict=True)
    ]
    animations = ([content.frames[name].picture for name in names] for names in content.animations.values())
    layouts = lay_out_pages(footprints, animations, settings, pool)
    pages = describe_pages(content, meshes, layouts)

    receipt = AtlasReceipt(
        inputs_digest,
        digests={},
        page_sizes=[list(page.size) for page in pages],
        frame_count=len(content.frames),
        picture_count=len(content.pictures),
        animation_count=len(content.animations),
    )
    with open_output_folder(output) as writer:

        def add_descriptions() -> None:
            for name, description in description_files(pages, settings):
                writer.add(name, description)

        def add_page(page: int) -> None:
            pixels = paint_page(layouts[page], content.pictures, settings.extrude)
            writer.add(page_name(page, "png"), encode_png(pixels, may_skip_filter=True))

        tasks: list[Callable[[], None]] = [add_descriptions, *(partial(add_page, page) for page in range(len(pages)))]
        run_all(pool, lambda task: task(), tasks)
        return receipt, writer.commit(receipt)
