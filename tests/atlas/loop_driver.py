"""Drives the atlas's loops for tests/cpu_fallback/test_loop_fuzz.py."""

import numpy as np

from gpubake.atlas.footprints import mesh_footprint, rectangle_footprint
from gpubake.atlas.paging import PageLayout
from gpubake.atlas.painting import paint_page
from gpubake.atlas.placing import UNPLACED, FootprintQueue
from gpubake.atlas.trimming import trim_frames
from gpubake.formats.atlas_records import AtlasMesh


def atlas_pages(chance):
    """Trims, places and paints a few pictures, with any triangles inside them as their meshes."""
    draw, extrude, side = np.random.default_rng(chance.getrandbits(32)), chance.randrange(2), chance.randint(1, 14)
    pictures, footprints = [], []
    sizes = draw.integers(0, 7, (chance.randint(1, 5), 2))
    sources = [draw.integers(0, 256, (*size, 4), np.uint8) for size in sizes]
    for picture, *_ in trim_frames(sources, chance.choice([0, 200, 254])):
        height, width, _ = picture.shape
        vertices = np.vstack([[[0, 0], [1, 0], [0, 1]], draw.integers(0, (width + 1, height + 1), (6, 2))])
        mesh = AtlasMesh(vertices, np.arange(9).reshape(3, 3))
        shapes = [mesh_footprint(mesh, width, height, 2 * extrude), rectangle_footprint(width, height, 2 * extrude)]
        copy_count = chance.randint(1, 3)
        pictures += [picture] * copy_count
        footprints += [chance.choice(shapes)] * copy_count
    corners = FootprintQueue(footprints).place(side, side)
    placed = np.flatnonzero(corners[:, 0] != UNPLACED).tolist()
    page = paint_page(PageLayout(side, side, placed, corners[placed] + extrude), pictures, extrude)
    return corners.tolist(), page.tobytes()
