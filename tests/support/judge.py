"""Judges a meshed frame with shapely, which shares nothing with the kernels."""

from types import SimpleNamespace

import numpy as np
import shapely

from gpubake.bakers.image.crop import crop_to_mesh
from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.bakers.image.meshing import Mesher
from gpubake.devices import open_cpu
from gpubake.formats.sprite import Frame, Sprite, decode_sprite, encode_sprite
from tests.support.files import rgba


def guard_band(visible):
    """The visible pixels grown by one, inside the frame, as boxes."""
    edges = np.diff(np.pad(visible, ((0, 0), (1, 1))).astype(np.int8), axis=1)
    (rows, starts), ends = np.nonzero(edges == 1), np.nonzero(edges == -1)[1]
    boxes = shapely.box(starts - 1, rows - 1, ends + 1, rows + 2)
    return shapely.clip_by_rect(boxes, 0, 0, *visible.shape[::-1])


def judge(source, baked, settings):
    """Assert all that a baked frame owes to its source. Returns its triangles, score and cover."""
    height, width = source.pixels.shape[:2]
    visible, mesh = source.pixels[..., 3] > settings.alpha_threshold, baked.mesh
    assert baked.step == source.step
    assert visible.any() == (mesh is None or len(mesh.indices) > 0)
    if mesh is None or not len(mesh.indices):
        assert baked.offset == source.offset
        assert np.array_equal(baked.pixels, source.pixels)
        return SimpleNamespace(triangles=0 if mesh else 2, score=-2, cover=None)

    (left, top), (rows, columns) = mesh.origin, baked.pixels.shape[:2]
    assert mesh.source_size == (width, height)
    assert max(-left, -top, left + columns - width, top + rows - height) <= 20
    canvas = np.pad(source.pixels, ((20, 20), (20, 20), (0, 0)))
    assert np.array_equal(baked.pixels, canvas[top + 20 :, left + 20 :][:rows, :columns])
    # The engine draws a frame's top left corner at its offset, less half its width and all of its height.
    assert baked.offset[0] - columns // 2 - left == source.offset[0] - width // 2
    assert baked.offset[1] - rows - top == source.offset[1] - height

    triangles = shapely.polygons((mesh.vertices.astype(int) + mesh.origin)[mesh.indices.reshape(-1, 3)])
    cover = shapely.union_all(triangles)
    assert len(triangles) <= settings.max_triangles
    assert abs(cover.area - shapely.area(triangles).sum()) < 1e-6, "triangles overlap"
    shapely.prepare(cover)
    assert shapely.covers(cover, guard_band(visible)).all(), "the guard band is cut"
    score = (1 - cover.area / visible.size) * settings.area_savings_weight - len(triangles)
    assert score >= -2 - 1e-9
    return SimpleNamespace(triangles=len(triangles), score=score, cover=cover)


def mesh_and_judge(alphas, **settings):
    """Mesh frames, pass them through the container and its strict reader, and judge each."""
    settings = MeshSettings(**settings)
    sources = [Frame(rgba(alpha), (7, -3), (1, 2)) for alpha in alphas]
    fits = Mesher(settings).fit([source.pixels for source in sources], open_cpu())
    sprite = Sprite([[crop_to_mesh(source, fit) for source, fit in zip(sources, fits, strict=True)]])
    baked = decode_sprite(encode_sprite(sprite)).frames()
    verdicts = [judge(source, frame, settings) for source, frame in zip(sources, baked, strict=True)]
    for verdict, fit in zip(verdicts, fits, strict=True):
        assert verdict.cover is None or abs(2 * verdict.cover.area - fit.doubled_area) < 1e-6
        verdict.origin = fit.origin
    return verdicts
