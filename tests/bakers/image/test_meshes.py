"""What a mesh owes its frame, and how good it is."""

import numpy as np
import pytest
import shapely

from tests.support.judge import mesh_and_judge
from tests.support.shapes import AWKWARD, SLIVER, dots, drawn, random_frame, ring


@pytest.mark.parametrize("weight", [0, 32, 1000, 1e9])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_shape_is_covered_and_a_high_weight_meshes_it(name, weight):
    [verdict] = mesh_and_judge([AWKWARD[name]], area_savings_weight=weight)
    if weight >= 1000 and name not in ("1x1", "tight spiral"):  # whose guard bands leave nothing to save
        assert verdict.score > 0


@pytest.mark.parametrize("seed", range(24))
def test_random_frames_are_covered_under_random_settings(seed):
    random = np.random.default_rng(seed)
    verdicts = mesh_and_judge(
        [random_frame(random) for _ in range(60)],
        alpha_threshold=int(random.choice([0, 0, 1, 128, 254])),
        max_triangles=int(random.choice([1, 2, 3, 5, 9, 30, 4096, 4096])),
        area_savings_weight=float(random.choice([4, 32, 32, 200, 5000])),
    )
    assert sum(verdict.cover is not None for verdict in verdicts) >= 5


def test_clear_frame_is_empty_and_opaque_frame_is_a_quad():
    clear, opaque = mesh_and_judge([np.zeros((9, 9)), np.full((9, 9), 255)])
    assert (clear.triangles, clear.origin) == (0, "empty")
    assert (opaque.cover, opaque.origin) == (None, "dilation_fills_frame")


def test_rectangle_gets_exactly_its_guard_band():
    [verdict] = mesh_and_judge([drawn((60, 60), lambda pen: pen.rectangle((10, 20, 39, 49), 255))])
    assert verdict.cover.equals(shapely.box(9, 19, 41, 51))
    assert verdict.origin == "enclosing_quad"


def test_triangle_gets_one_triangle():
    [verdict] = mesh_and_judge([drawn((60, 60), lambda pen: pen.polygon([(30, 2), (57, 57), (2, 50)], 255))])
    assert (verdict.triangles, verdict.origin) == (1, "enclosing_triangle")


@pytest.mark.parametrize("is_upright", [False, True])
def test_the_longest_edges_stay_within_the_32_bits_of_snapping(is_upright):
    corners = [(100, 30), (20_000, 3), (64_900, 34), (45_000, 60)]
    alpha = drawn((65_000, 64), lambda pen: pen.polygon(corners, 255))
    [verdict] = mesh_and_judge([alpha.T if is_upright else alpha])
    assert verdict.triangles <= 4  # the guard band blunts the two sharp corners
    assert verdict.cover.area < 1.2 * shapely.Polygon(corners).area


def test_concave_corner_is_followed_exactly():
    letter = drawn((64, 64), lambda pen: pen.rectangle((0, 0, 63, 63), 255))
    letter[:48, 16:] = 0
    [verdict] = mesh_and_judge([letter], area_savings_weight=64)
    assert verdict.cover.equals(shapely.box(0, 0, 64, 64) - shapely.box(17, 0, 64, 47))
    assert (verdict.triangles, verdict.origin) == (4, "detailed_simplified")


def test_ring_gets_a_hole_only_at_a_high_weight():
    [low], [high] = (mesh_and_judge([ring(64, 4)], area_savings_weight=weight) for weight in (4, 500))
    assert low.cover is None or not low.cover.interiors
    assert len(high.cover.interiors) == 1


def test_island_in_a_hole_gets_a_piece_of_its_own():
    [verdict] = mesh_and_judge([ring(96, 3) | dots((96, 96), (48, 48))], area_savings_weight=500)
    assert sorted(len(piece.interiors) for piece in verdict.cover.geoms) == [0, 1]


def test_faint_speck_far_from_the_body_counts_unless_under_the_threshold():
    alpha = drawn((100, 100), lambda pen: pen.rectangle((5, 5, 40, 40), 255))
    alpha[90, 90] = 1
    [kept], [dropped] = (mesh_and_judge([alpha], alpha_threshold=threshold) for threshold in (0, 1))
    assert (len(kept.cover.geoms), kept.origin) == (2, "greedy_components")
    assert dropped.cover.equals(shapely.box(4, 4, 42, 42))


def test_near_islands_share_a_piece():
    [verdict] = mesh_and_judge([dots((120, 120), (5, 5), (10, 6), (110, 110), (105, 112), (8, 110))])
    assert (len(verdict.cover.geoms), verdict.origin) == (3, "clustered_components")


def test_a_tight_budget_is_shared_among_islands():
    alpha = drawn((200, 100), lambda pen: [pen.circle(centre, 14, 255) for centre in ((20, 20), (180, 80))])
    [verdict] = mesh_and_judge([alpha], area_savings_weight=5000, max_triangles=2)
    assert len(verdict.cover.geoms) == 2


def test_sliver_is_meshed_at_every_budget_and_more_never_hurts():
    scores = [mesh_and_judge([SLIVER], max_triangles=budget)[0].score for budget in range(1, 7)]
    assert scores[0] > 20
    assert scores == sorted(scores)


@pytest.mark.parametrize("budget", range(2, 9))
def test_disc_comes_close_to_the_regular_polygon_of_its_budget(budget):
    disc = drawn((100, 100), lambda pen: pen.circle((50, 50), 40, 255))
    [verdict] = mesh_and_judge([disc], max_triangles=budget, area_savings_weight=10_000)
    assert verdict.cover.area < 1.03 * (budget + 2) * np.tan(np.pi / (budget + 2)) * 42**2


@pytest.mark.parametrize("density", [0.002, 0.02, 0.06])
def test_noise_too_intricate_to_trace_is_still_covered(density):
    alpha = np.zeros((700, 700), np.uint8)
    alpha[:500, :500] = np.random.default_rng(1).random((500, 500)) < density
    assert mesh_and_judge([alpha])[0].score > 10


def test_hundreds_of_islands_get_a_piece_each_at_a_high_weight():
    alpha = np.zeros((800, 800), np.uint8)
    alpha[20::40, 20::40] = 255
    [verdict] = mesh_and_judge([alpha], area_savings_weight=20_000)
    assert len(verdict.cover.geoms) == 400
