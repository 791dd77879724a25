"""The mesh-map kernels against plain searches of every triangle, and in awkward conditions."""

import io

import numpy as np
import pytest
import shapely
from PIL import Image
from pytest import approx

from gpubake.cpu_fallback.launcher import Cpu
from gpubake.kernels.maps.layout import TURNS
from gpubake.kernels.maps.rays import ray_pattern, texel_turn
from gpubake.meshmaps.topology import connected_components
from gpubake.selftest.maps import count_differences, sample_bakes
from tests.support.surfaces import Shape, bake, ball, block, centres, cube, diagonal, floor, joined, pixels, sheet, unit

PALETTE = [
    (242, 85, 85), (85, 131, 242), (177, 242, 85), (242, 85, 223),
    (85, 242, 216), (242, 170, 85), (124, 85, 242), (91, 242, 85),
]  # fmt: skip


def soup(count, size, seed=1):
    random = np.random.default_rng(seed)
    points = random.uniform(-1, 1, (count, 1, 3)) + random.normal(0, size, (count, 3, 3))
    return Shape(points.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))


def distances(shape, origin, directions):
    """Along each line to each triangle, on either side of the origin, or infinity."""
    a, b, c = shape.points[shape.faces.T]
    sides = np.cross(directions[:, None], c - a)
    scale, across = 1 / (sides * (b - a)).sum(axis=2), np.cross(origin - a, b - a)
    u, v = (sides * (origin - a)).sum(axis=2) * scale, directions @ across.T * scale
    return np.where((u >= 0) & (v >= 0) & (u + v <= 1), ((c - a) * across).sum(axis=1) * scale, np.inf)


def floor_points(side):
    return np.stack([*(2 * part - 1 for part in centres(side)), np.zeros((side, side))], axis=2).reshape(-1, 3)


@pytest.mark.parametrize(("count", "size", "rays"), [(3, 0.8, 64), (1500, 0.05, 64), (300, 0.1, 150), (300, 0.1, 3)])
def test_the_hemisphere_finds_what_trying_every_triangle_finds(count, size, rays):
    clutter = soup(count, size)
    maps = bake(floor(), [floor(), clutter], resolution=12, samples=rays, search_radius=1e-6, occlusion_radius=0.3)
    length, pattern, wrong = diagonal(floor(), clutter), ray_pattern(rays), 0
    for texel, point in enumerate(floor_points(12)):
        turned = (pattern[:, 0] + 1j * pattern[:, 1]) * np.exp(2j * np.pi * texel_turn(texel) / TURNS)
        middle = floor().points[floor().faces[int(point[1] > point[0])]].mean(axis=0)
        origin = point + (unit(middle - point) + np.array([0, 0, 1])) * 1e-4 * length
        directions = np.column_stack([turned.real, turned.imag, pattern[:, 2]])
        along = distances(clutter, origin, directions)
        escaped, at = np.where(along > 0, along, np.inf).min(axis=1) > 0.3 * length, np.divmod(texel, 12)
        bent = unit(directions[escaped].sum(axis=0)) if escaped.any() else (0, 0, 1)
        wrong += (maps.ao[at], *maps.bent[at]) != approx((escaped.mean(), *bent), abs=1e-4)
    assert wrong <= 2  # a ray that grazes an edge
    assert 0.1 < maps.ao.mean() < 0.97


def test_thickness_is_what_counting_every_crossing_gives():
    """One texel has no neighbours to be smoothed with."""
    random = np.random.default_rng(4)
    solids = [block((-0.3, -0.3, -0.2), (0.3, 0.3, 0))]
    solids += [block(corner, corner + 0.5) for corner in random.uniform((-1, -1, -1.3), (0.5, 0.5, -0.55), (40, 3))]
    model, pattern, crossed, wrong = joined(*solids), ray_pattern(50), [], 0
    length = diagonal(model)
    turned = (pattern[:, 0] + 1j * pattern[:, 1]) * np.exp(2j * np.pi * texel_turn(0) / TURNS)
    directions = np.column_stack([turned.real, turned.imag, -pattern[:, 2]])
    is_exit = directions @ model.normals[model.faces[:, 0]].T > 0
    for x, y in random.uniform(-0.2, 0.2, (8, 2)):
        lengths = []
        for along, exits in zip(distances(model, np.array([x, y, -1e-4 * length]), directions), is_exit, strict=True):
            hits = np.flatnonzero((along > 0) & (along < np.inf))
            hits = hits[np.argsort(along[hits] + 5e-4 * length * exits[hits])]
            last = (np.cumsum(np.where(exits[hits], -1, 1)) < 0).argmax()
            lengths.append(along[hits[last]])
            crossed.append(last)
        maps = bake(floor(0.01).moved(x, y, 0), model, resolution=1, samples=100, maps="thickness")
        wrong += maps.thickness.item() != approx(np.mean(lengths), rel=0.002)
    assert wrong <= 2  # a ray that grazes an edge
    assert max(crossed) > 10


def test_projection_takes_the_first_front_face_from_outside_or_else_a_close_point():
    clutter = soup(400, 0.08)
    maps, reach = bake(floor(), clutter, resolution=24, search_radius=0.1, maps="position"), 0.1 * diagonal(clutter)
    found = (clutter.points.min(axis=0) + maps.position * np.ptp(clutter.points, axis=0)).reshape(-1, 3)
    a, b, c = clutter.points[clutter.faces.T]
    rise = unit(np.cross(b - a, c - a))[:, 2]
    shares = np.random.default_rng(0).dirichlet([0.3] * 3, 300)
    spread, missed = (shares @ clutter.points[clutter.faces[rise > 0.1]]).reshape(-1, 3), 0
    for point, ours, height in zip(floor_points(24), found, maps.height.ravel(), strict=True):
        along = distances(clutter, point, np.array([[0, 0, 1.0]]))[0]
        hits = along[(abs(along) <= reach) & (rise > 0)]
        if len(hits):
            assert (*ours, height) == approx((*point[:2], hits.max(), hits.max()), abs=2e-4)
        else:
            missed += 1
            assert -1e-4 < np.linalg.norm(spread - point, axis=1).min() - abs(height) < 0.02
            assert np.linalg.norm(ours - point) == approx(abs(height), abs=1e-4)
    assert f"the rays of {missed} texels" in maps.warnings


def test_a_tie_goes_to_the_first_triangle():
    for count in (2, 40):
        stack = [floor(z=0.0625, material=f"m{number:02}") for number in range(count)]
        for radius in (0.1, 0.001):
            assert (bake(floor(), stack, bits=8, search_radius=radius).stored("id") == PALETTE[0]).all()


def test_no_ray_slips_between_triangles():
    """Each texel's centre lies right under a vertex, or an edge."""
    bumpy = sheet(lambda u, v: (2 * u - 1, 2 * v - 1, 0.02 * np.sin(40 * u * v)), 96)
    turn = np.linalg.qr(np.random.default_rng(3).normal(size=(3, 3)))[0]
    low = floor().but(points=floor().points @ turn, normals=floor().normals @ turn)
    for side in (48, 96):
        maps = bake(low, bumpy.but(points=bumpy.points @ turn), resolution=side, maps="position")
        corners = bumpy.points[:, 2].reshape(97, 97)
        assert maps.height == approx(
            corners[1::2, 1::2] if side == 48 else (corners[:-1, :-1] + corners[1:, 1:]) / 2, abs=1e-5
        )
    assert bake(ball(cuts=200).flipped(), resolution=128, samples=256, occlusion_radius=1, maps="ao").ao.max() == 0


def test_the_order_of_the_triangles_and_the_threads_change_nothing():
    clutter, options = soup(3000, 0.05), {"resolution": 96, "maps": ["ao", "bent", "thickness", "position"]}
    shuffled = clutter.but(faces=np.random.default_rng(0).permutation(clutter.faces))
    assert bake(floor(), shuffled, jobs=1, **options).baked.maps == bake(floor(), clutter, jobs=3, **options).baked.maps


def test_triangles_in_one_place_or_of_every_size_make_a_sound_tree():
    one = floor(z=0.05)
    same = one.but(faces=np.tile(one.faces, (3000, 1)))
    shrinking = joined(*(floor(0.7**step, -(0.7**step)) for step in range(150)))
    assert bake(floor(), same, resolution=4).height == approx(0.05)
    assert bake(floor(), shrinking, resolution=4, search_radius=1).height.max() > -0.7


def charts(triangles):
    """Each triangle has a material of its own."""
    corners = np.array(triangles, float)
    flat = np.concatenate([corners, np.zeros((*corners.shape[:2], 1))], axis=2)
    return [Shape(flat[at], [[0, 1, 2]], uvs, name=f"t{at}", material=f"m{at}") for at, uvs in enumerate(corners)]


@pytest.mark.parametrize("seed", range(4))
def test_coverage_is_conservative_and_a_centre_beats_a_touch(seed):
    random = np.random.default_rng(seed)
    triangles = random.uniform(0, 1, (8, 1, 2)) + random.normal(0, 0.15, (8, 3, 2))
    stored = bake(charts(triangles), merge=True, sets="mesh", resolution=40, bits=8, maps="id").stored("id")
    u, v = (part[..., None] for part in centres(40))
    polygons = shapely.polygons(triangles)
    gaps = shapely.distance(shapely.points(u, v), polygons)
    gaps[~shapely.intersects(shapely.box(u - 1 / 80, v - 1 / 80, u + 1 / 80, v + 1 / 80), polygons)] = np.inf
    assert (stored == np.array(PALETTE)[gaps.argmin(axis=2)] * (gaps.min(axis=2, keepdims=True) < np.inf)).all()


def test_a_chart_touches_the_texels_along_its_edges_and_is_sampled_at_its_nearest_point():
    maps = bake(floor().at((0.25, 0.25), (0.5, 0.5)), resolution=8)
    assert np.argwhere(maps.covered).tolist() == [[y, x] for y in range(1, 5) for x in range(1, 5)]
    assert maps.position[2, 1:5, 0] == approx([0, 0.25, 0.75, 1], abs=1e-4)


def test_the_gutter_grows_evenly_and_leaves_the_charts_alone():
    low, high = ball(cuts=8, band=0.5).at((0.02, 0.4), (0.6, 0.6)), ball()
    bare, padded = bake(low, high), bake(low, high, gutter=3)
    inside, everywhere = np.argwhere(bare.covered), np.argwhere(np.ones((32, 32)))
    steps = abs(everywhere[:, None] - inside).sum(axis=2).min(axis=1).reshape(32, 32)
    assert (padded.covered == (steps <= 3)).all()
    for usage in bare.files:
        assert (padded.stored(usage) == bare.stored(usage))[(steps == 0) | (steps > 3)].all()
    for usage in ("normal", "bent", "world"):
        assert np.linalg.norm(getattr(padded, usage)[steps <= 3], axis=1) == approx(1, abs=1e-4)
    y, x = inside.max(axis=0) + 1
    assert padded.position[y, x] == approx((padded.position[y - 1, x] + padded.position[y, x - 1]) / 2, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_background_copies_the_nearest_texel(seed):
    random = np.random.default_rng(seed)
    low = charts(random.uniform(0, 1, (7, 1, 2)) + random.normal(0, 0.04, (7, 3, 2)))
    options = {"merge": True, "sets": "mesh", "resolution": 53, "resolution_y": 37, "maps": ["id", "position"]}
    bare, filled = bake(low, **options), bake(low, background="fill", **options)
    inside, everywhere = np.argwhere(bare.covered), np.argwhere(np.ones((37, 53)))
    squared = np.square(everywhere[:, None] - inside).sum(axis=2)
    is_copy = (filled.stored("position").reshape(-1, 1, 3) == bare.stored("position")[bare.covered]).all(axis=2)
    assert (is_copy & (squared == squared.min(axis=1, keepdims=True))).any(axis=1).all()


def test_ids_are_never_averaged():
    left, middle, right = (floor(material=name, name=name).moved(3 * at, 0, 0) for at, name in enumerate("abc"))
    low = [left.at((0.1, 0.1), (0.44, 0.9)), right.at((0.53, 0.1), (0.9, 0.9))]
    stored = bake(low, [left, middle, right], merge=True, gutter=4, bits=8, supersampling=2).stored("id")
    assert {*map(tuple, stored.reshape(-1, 3).tolist())} == {(0, 0, 0), PALETTE[0], PALETTE[2]}
    assert stored[16, 14:17].tolist() == [list(PALETTE[0]), list(PALETTE[0]), list(PALETTE[2])]


@pytest.mark.parametrize("bits", [8, 16])
def test_the_files_are_opaque_rgba_with_the_background_beyond_the_gutter(bits):
    maps = bake(cube(), cube(1.01), bits=bits, resolution=64)
    assert list(maps.files) == ["normal", "height", "ao", "bent", "curvature", "thickness", "position", "world", "id"]
    for usage, one in maps.files.items():
        image = Image.open(io.BytesIO(one.png))
        assert (image.mode, image.size) == ("RGBA", (64, 64))
        assert (np.asarray(image)[::-1] == pixels(one.png) >> bits - 8).all()
        grey = 128 * (usage not in ("ao", "thickness", "position", "id"))
        assert image.getpixel((0, 0)) == (grey, grey, grey, 255)


def test_components_are_those_of_a_plain_search():
    ones, others = np.random.default_rng(0).integers(0, 300, (2, 220), dtype=np.int32)
    labels = np.arange(300)
    for _ in range(300):
        for side in (ones, others):
            np.minimum.at(labels, side, np.minimum(labels[ones], labels[others]))
    assert (connected_components(300, ones, others) == labels).all()


class Hidden:
    """An array that only `Apart` can read."""

    def __init__(self, array):
        self.array = array

    def __getitem__(self, part):
        assert isinstance(part, slice)
        return Hidden(self.array[part])


class Apart(Cpu):
    """As on a GPU, the host cannot touch its arrays, which start as rubbish and lie between more of it."""

    batch_pixels = 1
    name = "apart"

    def __init__(self, rubbish):
        super().__init__()
        self.memories, self.rubbish = [], rubbish

    def empty(self, size, dtype):
        self.memories.append(memory := np.full(size * np.dtype(dtype).itemsize + 512, self.rubbish, np.uint8))
        return Hidden(memory[256:-256].view(dtype))

    def upload(self, array):
        hidden = self.empty(array.size, array.dtype)
        hidden.array[:] = array
        return hidden

    def download(self, hidden):
        return hidden.array.copy()

    def _run_in_scratch(self, kernel, items, args, scratch):
        def opened(thing):
            assert not isinstance(thing, np.ndarray)
            if isinstance(thing, tuple):
                return type(thing)(*map(opened, thing))
            return thing.array if isinstance(thing, Hidden) else thing

        super()._run_in_scratch(kernel, items, opened(args), opened(scratch))


@pytest.mark.parametrize("rubbish", [0xFF, 0x7B])
def test_a_device_with_memory_of_its_own_gives_the_same_bytes(rubbish):
    device = Apart(rubbish)
    assert [count_differences(work, device, Cpu()) for _, work in sample_bakes(80, 70)] == [0, 0, 0]
    assert all((np.append(memory[:256], memory[-256:]) == rubbish).all() for memory in device.memories)
