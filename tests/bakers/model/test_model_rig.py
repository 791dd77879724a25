"""Skeletons and clips, as their Ozz archives play them."""

from dataclasses import replace

import numpy as np
import pytest

from gpubake.bakers.model.clip_keys import WIDEST_STEP
from gpubake.formats import ozz
from tests.support.fbx import Node, Take, box, character, fbx, rest_matrix
from tests.support.models import degrees_between, sample, source_of

BONES = [Node("Hip"), Node("Knee", "Hip", (0, 1, 0)), Node("Arm", "Hip", (1, 0, 0), (10, 20, 30), (1, 2, 3))]
BODY = [*BONES, box(parent="Knee")]
RISE = [0, 1], [(0, 0, 0), (0, 2, 0)]
PLAY = "Model a.fbx Anim 1 1 ModelFile Base"


def take(*nodes, name="Go"):
    return Take(name, 1, {(node, "T"): RISE for node in nodes})


def long_take():
    """Some 80,000 keys of other joints pass between two of the first's."""
    nodes, times = [Node(f"N{at}") for at in range(41)], np.arange(2001) / 50
    curves = {(node.name, "T"): (times, np.sin(times[:, None] * [1, 2, at]) / 9) for at, node in enumerate(nodes)}
    curves["N0", "T"] = [0, 39, 40], [(0, 0, 0), (1, 0, 0), (0, 0, 0)]
    return [*nodes, box()], [Take("Long", 40, curves)]


TAKES = {
    "a character": lambda: character(clips=1),
    "cut from a longer take": lambda: (
        BODY,
        [Take("Cut", 0.4, {("Hip", "R"): ([0, 1], [(0, 0, 0), (99, 0, 0)])}, 0.31)],
    ),
    "wide turns between dense keys": lambda: (
        BODY,
        [Take("Spin", 0.1, {("Hip", "R"): (np.arange(7) / 60, np.arange(7)[:, None] * [(0, 170, 33)])})],
    ),
    "keys that end early": lambda: (BODY, [Take("Early", 3, {("Knee", "T"): RISE})]),
    "keys far apart in the stream": long_take,
}


@pytest.mark.parametrize("case", TAKES)
def test_an_archive_plays_its_source_within_a_tenth_of_a_degree(bake_models, case):
    source = source_of(data := fbx(*TAKES[case]()))
    clip, rig = source.find_clip("Base"), bake_models({"a.fbx": data, "a.fo3d": PLAY}).info()[2]
    [(_, animation, remap)], times = rig.clips, np.linspace(0, clip.duration, 997)
    assert [rig.skeleton.names[joint] for joint in remap.targets] == [source.scene.names[node] for node in clip.nodes]
    assert animation.duration == remap.duration == clip.duration
    for joint in range(animation.joint_count):
        played = [sample(animation.keys, 3 * joint + channel, times) for channel in range(3)]
        wanted = rig.skeleton.rest[joint].astype(float)
        if joint in remap.targets:
            wanted = [sample(clip.keys, 3 * remap.targets.index(joint) + c, times, arcs=True) for c in range(3)]
        assert degrees_between(played[1], wanted[1]).max() < 0.1
        assert np.allclose(played[0], wanted[0], 1e-3, 1e-3)
        assert np.allclose(played[2], wanted[2], 1e-3, 1e-3)
    if case == "keys far apart in the stream":
        assert (animation.keys.tracks == 3 * rig.skeleton.names.index("N0")).sum() == 4


def test_the_widest_step_strays_a_twentieth_of_a_degree():
    share = np.array([0.211324865, 0.25])
    blended = np.arctan2(share * np.sin(WIDEST_STEP), 1 - share + share * np.cos(WIDEST_STEP))
    assert np.degrees(2 * abs(blended - share * WIDEST_STEP).max()) == pytest.approx(0.05, rel=1e-5)


def test_halves_round_away_from_zero_as_in_ozz():
    rest = ozz.IDENTITY[None].copy()
    rest[0, 0, :3] = 2049, -2049, 2048.99
    keys = ozz.Keys.of_still_joints(np.arange(1), rest, 1)
    read = ozz.read_animation(ozz.encode_animation(ozz.OzzAnimation("a", 1, 1, keys)))
    assert read.keys.values[0].tolist() == [2050, -2050, 2048, 0]


@pytest.mark.parametrize("turn", [(10, 20, 30), (179, 0, 5), (0, 179, 5), (5, 0, 179)])
def test_a_rest_matrix_becomes_a_transform_with_any_mirror_in_x(bake_models, turn):
    node = Node("Odd", move=(1, 2, 3), turn=turn, scale=(2, -3, 4))
    skeleton = bake_models({"a.fbx": [node, box()], "a.fo3d": "Model a.fbx"}).info()[2].skeleton
    move, (*axis, w), scale = skeleton.rest[skeleton.names.index("Odd")]
    cross = np.cross(np.eye(3), axis)
    assert scale == pytest.approx([-2, 3, 4, 0])
    assert move.tolist() == [1, 2, 3, 0]
    assert np.allclose(
        (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * scale[:3], rest_matrix(node)[:3, :3], atol=1e-5
    )


def test_clips_add_joints_and_may_rest_otherwise(bake_models, game):
    other = [BONES[0], replace(BONES[1], move=(0, 1.25, 0)), Node("Cape", "Hip", (5, 0, 0)), Node("Hem", "Cape")]
    files = {
        "a.fbx": fbx(BODY, [take("Hip", name="Zed")]),
        "b/c.fbx": fbx([*other, Node("Idle")], [take("Knee", "Hem")]),
    }
    text = "Model a.fbx Anim 2 1 b/c.fbx ~GO Anim 1 7 ModelFile Zed Anim 1 2 b/c.fbx Base"
    result = bake_models({**files, "a.fo3d": text})
    skeleton, base, clips, bindings = result.info()[2]
    assert skeleton[:2] == (["", "Hip", "Arm", "Cape", "Hem", "Knee", "Box"], [-1, 0, 1, 1, 3, 1, 5])
    assert np.array_equal(skeleton.rest[3], ozz.IDENTITY)
    assert skeleton.rest[5, 0, 1] == 1
    assert base.targets == [0, 1, 5, 6, 2]
    assert [(file, clip.name, sorted(r.targets)) for file, clip, r in clips] == [
        ("a.fbx", "Zed", [1]),
        ("b/c.fbx", "Go", [4, 5]),
    ]
    assert bindings == [(1, 2, 1, False), (1, 7, 0, False), (2, 1, 1, True)]
    assert (
        "add the joints Cape, Hem; rest poses differ (joints: 1; files: 1), most by 0.25 for Knee in b/c.fbx"
        in result.err
    )
    [counters] = [baker["details"]["counters"] for baker in game.report()["bakers"] if baker["name"] == "ModelInfo"]
    assert (counters["canonicalJoints"], counters["contributedJoints"], counters["restPoseDivergences"]) == (7, 2, 1)


def test_without_interpolation_the_rig_has_the_keys_times(bake_models):
    times = np.arange(5) / 30
    curves = {("Hip", channel): (times, 1 + times[:, None] * [9, 99, 5]) for channel in "TRS"}
    files = {"a.fbx": fbx(BODY, [Take("Steps", times[-1], curves)]), "a.fo3d": PLAY + " DisableAnimationInterpolation"}
    [(_, animation, remap)] = bake_models(files).info()[2].clips
    assert remap.key_times == pytest.approx(times)
    assert (animation.keys.tracks == 4).sum() == 5


def with_clips(nodes, *takes):
    return {"b.fbx": fbx(nodes, takes), "a.fo3d": "Model a.fbx Anim 1 1 b.fbx Base"}


MANY = [Node(f"N{at}") for at in range(1020)]
REFUSED = {
    "b.fbx has the joint 'Knee' under the root, and the model under Hip": with_clips([Node("Knee")], take("Knee")),
    "b.fbx has more than one node named 'Hip'": with_clips([*BONES, Node("Hip", "Arm")], take("Arm")),
    "a.fbx has more than one node named 'Box'": {"a.fbx": [box(), box()], "a.fo3d": "Model a.fbx"},
    "has a node without a name": {"a.obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3", "a.fo3d": "Model a.obj"},
    "'Go' and 'GO' have one name": with_clips(BONES, take("Hip"), take("Hip", name="GO")),
    "its clip 'Go': it lasts 0 s": with_clips(BONES, Take("Go", 0, {})),
    "it lasts 3601 s": with_clips(BONES, replace(take("Hip"), duration=3601)),
    "key of 'Hip' at 1 s is not within the 65,504": with_clips(
        BONES, Take("Go", 1, {("Hip", "T"): ([0, 1], [(0, 0, 0), (7e4, 0, 0)])})
    ),
    "a.fbx: the node 'Flat' has a scale of zero": {
        "a.fbx": [box(), Node("Flat", scale=(1, 0, 1))],
        "a.fo3d": "Model a.fbx",
    },
    "'Far' rests past": {**with_clips(BONES, take("Hip")), "a.fbx": [*BODY, Node("Far", move=(7e4, 0, 0))]},
    "1,025 joints": with_clips(MANY, take(*(node.name for node in MANY))),
    "need their keys at the same times": {
        "a.fbx": fbx(*character(clips=1)),
        "a.fo3d": PLAY + " DisableAnimationInterpolation",
    },
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_no_rig_can_hold(bake_models, cause):
    result = bake_models({"a.fbx": BODY, **REFUSED[cause]})
    assert (result.code, result.err.count("error: ")) == (1, 1)
    assert "error: Art/a.fo3d: " in result.err
    assert cause in result.err


def test_faulty_clips_matter_only_where_one_of_their_file_is_used(bake_models):
    assert bake_models({"a.fbx": fbx(BODY, [Take("Empty", 0, {})]), "a.fo3d": "Model a.fbx"}).code == 0
