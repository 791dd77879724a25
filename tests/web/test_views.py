"""What Python prepares for the viewer of a set."""

import json

import numpy as np
import pytest

import gpubake
from gpubake.files.stamps import digest_of
from gpubake.formats.png import decode_png
from gpubake.meshmaps.open_model import OpenModel
from gpubake.meshmaps.survey import survey_projection
from gpubake.web.set_view import map_pictures
from gpubake.web.shape_view import encode_shape
from tests.support.surfaces import bake, ball, block, cube, diagonal, floor, hills, joined, save


def shape_of(low, high, cage=None, max_high_triangles=10**6, **settings):
    """The `ShapeForPage`, and a function that reads one of its arrays."""
    files = save("low.obj", low), (save("high.obj", high),)
    recipe = gpubake.MeshMapRecipe(*files, gpubake.MeshMapSettings(resolution=64, **settings), save("cage.obj", cage))
    model = OpenModel(recipe)
    resources = {}

    def publish(content):
        resources[digest_of(content)] = content
        return digest_of(content)

    survey = survey_projection(model, recipe, "Thing", 0, threads=2)
    view = json.loads(encode_shape(survey, model.cache, max_high_triangles, publish))
    return view, lambda key, width, dtype="<f4": np.frombuffer(resources[key], dtype).reshape(-1, width)


def test_the_automatic_cage_is_one_search_radius_out_and_a_given_one_is_itself():
    view, read = shape_of(cube(), cube(), search_radius=0.1)
    assert abs(read(view["cage"], 3)) == pytest.approx(1 / diagonal(cube()) + 0.1, abs=5e-4)
    assert len(read(view["outline"], 4)) == 6 * 4
    assert (len(read(view["high"]["positions"], 3)), view["missed"]["count"]) == (24, 0)

    view, read = shape_of(cube(), cube(), cage=cube(1.5))
    assert read(view["cage"], 3) == pytest.approx(1.5 * read(view["low"]["positions"], 3), abs=1e-5)


def test_the_cage_stops_halfway_to_another_part():
    parts = joined(floor().at((0, 0), (0.4, 0.4)), floor(2, z=0.1).flipped().at((0.5, 0.5), (1, 1)))
    view, read = shape_of(parts, parts, search_radius=0.1)
    lifts = (read(view["cage"], 3) - read(view["low"]["positions"], 3))[:6, 2]
    assert lifts * diagonal(parts) == pytest.approx(0.05, abs=1e-4)


def test_a_dense_high_mesh_is_simplified_and_keeps_its_shape():
    view, read = shape_of(block((-1, -1, -1), (1, 1, 1)), ball(cuts=200), max_high_triangles=5000)
    high = view["high"]
    assert (high["triangleCount"], high["normals"]) == (40_000, None)
    triangles = read(high["indices"], 3, "<u4")
    assert 2000 < len(triangles) <= 5000
    assert np.linalg.norm(read(high["positions"], 3)[triangles], axis=2) == pytest.approx(12**-0.5, rel=0.01)


@pytest.mark.parametrize("file_format", ["png", "tiff", "exr"])
def test_a_deep_map_reaches_the_browser_with_all_16_bits(file_format):
    expected = bake(floor(), hills(), maps=[]).stored("normal")[::-1]
    data = bake(floor(), hills(), maps=[], format=file_format).files["normal"].data
    high_bytes, low_bytes = (decode_png(picture)[..., :3].astype(int) for picture in map_pictures(data))
    assert (256 * high_bytes + low_bytes == expected).all()
