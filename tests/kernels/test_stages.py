"""The kernel stages one by one, and the host code around them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
import shapely

from gpubake.bakers.image import meshing
from gpubake.bakers.image import search as host
from gpubake.bakers.image.crop import crop_to_mesh
from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.bakers.image.meshing import Mesher
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.formats.sprite import Frame
from gpubake.kernels.dsl import Warp
from gpubake.kernels.sprite import layout, snap
from gpubake.kernels.sprite.batch import STAGES, plan_frames, run_stages, upload_frames
from gpubake.kernels.sprite.mask import mask_frame
from gpubake.selftest.sprites import count_differences, sample_frames
from tests.support.files import rgba
from tests.support.judge import guard_band, mesh_and_judge
from tests.support.shapes import AWKWARD, SLIVER, dots, drawn, random_frame

RANDOM = [random_frame(np.random.default_rng(seed)) for seed in range(80)]


def launch_of(alphas, weight=32.0):
    return upload_frames(Cpu(), alphas, plan_frames(alphas, 4096, weight), 0, weight)


class Counting(Cpu):
    frames = 0

    def launch(self, kernel, items, *rest):
        self.frames += items * (kernel is mask_frame)
        super().launch(kernel, items, *rest)


class Poisoned(Cpu):
    """Takes a frame at a time, in memory that is full of rubbish."""

    def reserve(self):
        return nullcontext(1)

    def empty(self, size, dtype):
        return np.random.default_rng(size).integers(-99, 99, size, dtype)


class Interpreted(Cpu):
    """Runs the kernels as plain Python, where integers cannot overflow and an index past an array's end raises."""

    def _run_in_scratch(self, kernel, items, args, scratch):
        for item in range(items):
            kernel(item, Warp(0, 1, [0], memoryview(scratch)), args)


def test_mask_and_components_agree_with_shapely():
    alphas = [alpha for alpha in (*RANDOM, *AWKWARD.values()) if alpha.any()]
    facts, _ = run_stages(Cpu(), launch_of(alphas))
    for alpha, row in zip(alphas, facts, strict=True):
        band = shapely.union_all(guard_band(alpha > 0))
        assert row[layout.MASK_PIXELS] == band.area
        if band.area < alpha.size:
            assert row[layout.ISLAND_COUNT] == shapely.get_num_geometries(band)


@pytest.mark.parametrize("settings", [MeshSettings(), MeshSettings(0, 7, 3000)])
def test_results_depend_neither_on_the_batch_nor_on_old_memory(settings):
    assert count_differences([*RANDOM, *AWKWARD.values()], settings, Poisoned(), Cpu()) == 0


def test_compiled_code_agrees_with_python():
    assert (
        count_differences(
            [*RANDOM[:20], *AWKWARD.values()], MeshSettings(area_savings_weight=100), Interpreted(), Cpu()
        )
        == 0
    )


def test_snapping_short_edges_settles_in_a_few_rounds(monkeypatch):
    """If an edge could turn round, the ring would go on shrinking until it reached the frame's border."""
    rounds_by_ring = []
    place_vertices, move_vertices = snap.place_vertices, snap._move_vertices

    def start_ring(*arguments):
        rounds_by_ring.append(0)
        place_vertices(*arguments)

    def end_round(*arguments):
        rounds_by_ring[-1] += 1
        assert rounds_by_ring[-1] < 12
        return move_vertices(*arguments)

    monkeypatch.setattr(snap, "place_vertices", start_ring)
    monkeypatch.setattr(snap, "_move_vertices", end_round)
    disc = drawn((200, 200), lambda pen: pen.ellipse((90, 90, 105, 105), 255))
    run_stages(Interpreted(), launch_of([disc], weight=1e7))
    assert max(rounds_by_ring) >= 1


def test_the_largest_frames_that_a_gpu_is_given_keep_the_promises_of_assume_int32():
    """As Python, `assume_int32` checks them."""
    half = layout.GPU_SPAN // 2
    corners = dots((half, half), (2, 2), (half - 3, 2), (2, half - 3), (half - 3, half - 3), (half // 2, half // 2))
    slope = drawn((half, half), lambda pen: pen.line([(0, 0), (half, half // 2), (0, half)], 255, 3))
    strip = dots((8, layout.GPU_SPAN - 8), (0, 0), (7, 7))
    assert count_differences([corners, slope, strip], MeshSettings(area_savings_weight=200), Interpreted(), Cpu()) == 0


BODY = drawn((40, 40), lambda pen: pen.rectangle((5, 5, 12, 12), 255)) | dots((40, 40), (30, 30))
SQUARE, SPECK = [(4, 4), (14, 4), (14, 14), (4, 14)], [(29, 29), (32, 29), (32, 32), (29, 32)]


@pytest.mark.parametrize(
    ("rings", "valid"),
    [
        pytest.param([SQUARE, SPECK], True, id="sound"),
        pytest.param([SQUARE], False, id="misses an island"),
        pytest.param([[(4, 4), (14, 4), (14, 14), (5, 14)], SPECK], False, id="cuts a cell"),
        pytest.param([SQUARE, SPECK, [(20, 2), (20, 9), (25, 2)]], False, id="hole in nothing"),
        pytest.param([SQUARE, SPECK, [(14, 4), (20, 4), (20, 8)]], False, id="rings touch"),
        pytest.param([[(2, 2), (24, 2), (24, 16), (2, 16)], SPECK, [(17, 5), (20, 5), (20, 8)]], False, id="overlap"),
        pytest.param([SQUARE, SPECK, [(20, 2), (28, 9), (26, 2), (20, 6)]], False, id="crosses itself"),
        pytest.param([[(-21, 4), (14, 4), (14, 14), (4, 14)], SPECK], False, id="past the padding"),
    ],
)
def test_a_candidate_that_fails_validation_gives_way_to_the_next(rings, valid):
    launch = launch_of([BODY], weight=500.0)
    for stage in STAGES[:-1]:
        Cpu().launch(stage, *launch)
    frame = layout.frame_at(launch.batch, 0)
    for slot in (layout.WHOLE, layout.PIECES):
        layout.candidate_at(frame, slot).ring_count[0] = 0
    planted, at = layout.candidate_at(frame, layout.HOLED), 0
    planted.ring_count[0] = len(rings)
    for index, points in enumerate(rings):
        for planted.x[at], planted.y[at] in points:
            at += 1
        planted.starts[index + 1] = at
    Cpu().launch(STAGES[-1], *launch)
    assert frame.facts[layout.WINNER] == (layout.HOLED if valid else layout.BOX)


def test_a_wrong_triangulation_gives_way_to_the_next_candidate_and_then_the_quad(monkeypatch):
    earcut = host.triangulate_int32
    [best] = mesh_and_judge([BODY])
    monkeypatch.setattr(host, "triangulate_int32", lambda points, ends: earcut(points, ends)[: 6 * (len(points) == 4)])
    [second] = mesh_and_judge([BODY])
    monkeypatch.setattr(host, "triangulate_int32", lambda points, ends: earcut(points, ends)[:-3])
    [last] = mesh_and_judge([BODY])
    assert best.score > second.score > last.score
    assert last.origin == "no_valid_candidate"


def test_frames_with_one_alpha_are_searched_once_across_calls_and_threads():
    device, mesher, frames = Counting(), Mesher(MeshSettings()), [rgba(alpha) for alpha in sample_frames(10)]
    recoloured = [frame ^ np.uint8([9, 9, 9, 0]) for frame in frames]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: mesher.fit(frames + recoloured, device), range(8)))
    assert device.frames == 10
    assert all(fit is results[0][index % 10] for fits in results for index, fit in enumerate(fits))


def test_the_same_bytes_in_another_shape_are_another_frame():
    fits = Mesher(MeshSettings()).fit([rgba(SLIVER), rgba(SLIVER.reshape(90, 60))], Cpu())
    assert fits[0].doubled_area != fits[1].doubled_area


def test_only_the_latest_frames_are_remembered(monkeypatch):
    monkeypatch.setattr(meshing, "MAX_CACHED_FITS", 4)
    device, mesher, frames = Counting(), Mesher(MeshSettings()), [rgba(alpha) for alpha in sample_frames(10)]
    mesher.fit(frames, device)
    mesher.fit(frames, device)
    assert device.frames == 16


def test_a_frame_keeps_its_quad_if_cropping_would_overflow_its_offset():
    frame = Frame(rgba(dots((40, 40), (35, 5))), offset=(32767, 0))
    [fit] = Mesher(MeshSettings()).fit([frame.pixels], Cpu())
    assert fit.mesh is not None
    assert crop_to_mesh(frame, fit) is frame
