"""Models' and links' bounds, against skinning every vertex in float64."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from gpubake.cpu_fallback.launcher import Cpu
from gpubake.kernels.bounds.batch import measure
from gpubake.kernels.bounds.task import choose_sample_times
from gpubake.kernels.bounds.tracks import MAX_SLERP_TERMS, slerp_weights
from gpubake.kernels.dsl import Warp
from gpubake.selftest.bounds import sample_tasks
from tests.support.fbx import Node, Take, box, character, fbx, rest_matrix
from tests.support.models import assert_close, box_of, guard, posed, skinned, source_of, times_of

EXACT, ROOMY = "--set=Baking.PreciseModelBounds=1", "--set=Baking.ModelAttachmentMaxExtent=1e6"
SPIN = [0, 0.05, 1], [(0, 0, 0), (0, 170, 0), (40, 340, 0)]


def swelling():
    nodes, [take] = character(1, clips=1)
    take.curves["Bone2", "S"] = [0, 0.41, 0.42, 0.8], [(1, 1, 1), (50, 50, 50), (1, 1, 1), (1, 2, 1)]
    return nodes, [take]


def last_bone_first():
    """The first vertices of the mesh lie far out, and hang on its last bone alone."""
    bones = [Node(f"B{bone}", move=(0, bone, 0)) for bone in range(54)]
    points = np.random.default_rng(0).uniform(-1, 1, (162, 3)) * np.where(np.arange(162) < 3, 9, 1)[:, None]
    skin = {bone.name: 1.0 * (53 - np.arange(162) // 3 == at) for at, bone in enumerate(bones)}
    body = Node("Body", points=points, faces=np.arange(162).reshape(-1, 3), skin=skin)
    return [*bones, body], [Take("Clip0", 1, {("B53", "R"): SPIN})]


def rigid_parts():
    nodes = [Node("Hub", scale=(1, 2, 3)), box("Near", parent="Hub"), box("Far", parent="Near", move=(3, 0, 0))]
    return nodes, [
        Take("Clip0", 1, {("Hub", "R"): SPIN, ("Far", "T"): ([0, 0.33, 1], [(3, 0, 0), (5, 1, 0), (2, 0, 0)])})
    ]


def cut_from_a_longer_take():
    nodes, [take] = character(2, clips=1, keys=5)
    return nodes, [replace(take, start=0.13, duration=0.5)]


CASES = {
    "a character": lambda: character(vertices=3000, bones=12, clips=3),
    "a bone that scales 50 times": swelling,
    "the last bone first": last_bone_first,
    "rigid parts": rigid_parts,
    "keys outside the clip": cut_from_a_longer_take,
}


def lines(takes, prefix=""):
    return "".join(f"\nAnim 1 {at + 1} ModelFile {prefix}{take.name}" for at, take in enumerate(takes))


def world_of(nodes, source, name):
    clip = source.find_clip(name)
    return posed(nodes, clip, source.scene.names, times_of(clip))


def contains(outer, inner):
    return (np.array(outer[:3]) <= inner[:3]).all() and (np.array(outer[3:]) >= inner[3:]).all()


@pytest.mark.parametrize("case", CASES)
def test_exact_bounds_are_tight_and_envelopes_contain_them(bake_models, case):
    nodes, takes = CASES[case]()
    files = {"a.fbx": (data := fbx(nodes, takes)), "a.fo3d": "Model a.fbx" + lines(takes), "rest.fo3d": "Model a.fbx"}
    exact, loose = bake_models(files, EXACT, ROOMY), bake_models({}, ROOMY)
    baked, source = exact.nodes("a.fbx"), source_of(data)
    boxes = [box_of(skinned(baked, world_of(baked, source, take.name))) for take in takes]
    for true, tight, envelope in zip(
        boxes, exact.entry().animation_bounds.values(), loose.entry().animation_bounds.values(), strict=True
    ):
        assert contains(tight, true)
        assert_close(tight, guard(true))
        assert contains(envelope, tight)
    assert_close(exact.entry().bounds, box_of(np.reshape(list(map(guard, boxes)), (-1, 3))))
    assert_close(exact.entry("rest.fo3d").bounds, guard(box_of(skinned(baked, posed(baked)))))
    assert contains(loose.entry("rest.fo3d").bounds, exact.entry("rest.fo3d").bounds)


def corners(box):
    return np.array([[box[axis + 3 * (corner >> axis & 1)] for axis in range(3)] + [1] for corner in range(8)])


def through(matrices, box):
    return box_of((corners(box) @ np.swapaxes(matrices, -1, -2))[..., :3].reshape(-1, 3))


def test_an_envelope_is_a_box_for_each_bone(bake_models):
    data = fbx(*character(clips=1))
    result = bake_models({"a.fbx": data, "a.fo3d": "Model a.fbx Anim 1 1 ModelFile Base"})
    nodes, boxes = result.nodes("a.fbx"), []
    world, (vertices, _, _, bones, offsets) = world_of(nodes, source_of(data), "Base"), nodes[-1].mesh
    for slot, (bone, offset) in enumerate(zip(bones, offsets, strict=True)):
        points = vertices["position"][((vertices["slots"] == slot) & (vertices["weights"] > 0)).any(axis=1)]
        boxes.append(through(world[bone], box_of(points @ offset[:3, :3] + offset[3, :3])))
    assert_close(result.entry().bounds, guard(box_of(np.reshape(boxes, (-1, 3)))))
    assert bake_models({}, "--engine-profile=2026.08").entry() == bake_models({}, EXACT).entry() != result.entry()


def test_a_reversed_clip_has_the_same_poses_and_for_2026_08_the_engines_too(bake_models):
    take = Take("Go", 1, {("Box", "T"): ([0, 1], [(0, 0, 0), (4, 0, 0)])})
    files = {"a.fbx": fbx([box()], [take]), "a.fo3d": "Model a.fbx Anim 1 1 ModelFile Go Anim 1 2 ModelFile ~Go"}
    forwards, backwards = bake_models(files, EXACT).entry().animation_bounds.values()
    assert forwards == backwards
    _, old = bake_models({}, "--engine-profile=2026.08").entry().animation_bounds.values()
    assert contains(old, forwards)
    assert old[3] == pytest.approx(8.51, abs=0.1)  # a whole step beyond the later key


def test_hidden_meshes_do_not_count_unless_all_are(bake_models):
    texts = {
        "all": "",
        "near": "DisableMesh Far",
        "none": "DisableMesh All",
        "later": "Layer 1 Value 1 Root DisableMesh Far",
    }
    files = {f"{name}.fo3d": f"Model a.fbx {text}" for name, text in texts.items()}
    result = bake_models({"a.fbx": [box("Near"), box("Far", centre=(4, 0, 0))], **files})
    assert [round(result.entry(name).bounds[3], 2) for name in files] == [4.51, 0.51, 4.51, 4.51]


def link_matrix(move=(0, 0, 0), turn=(0, 0, 0), scale=(1, 1, 1)):
    about = [rest_matrix(Node("", turn=angles)) for angles in np.diag(np.multiply(turn, (-1, 1, 1)))]
    return rest_matrix(Node("", move=np.multiply(move, (1, 1, -1)))) @ np.linalg.multi_dot(about) @ np.diag([*scale, 1])


def test_links_have_a_box_for_each_animation(bake_models):
    nodes, takes = character()
    suit = character(vertices=400)[0][-1]
    text = """Model a.fbx
        Anim 1 5 ModelFile Clip1  Anim 1 1 ModelFile Clip0  Anim 2 1 ModelFile Clip1  Anim 1 5 ModelFile Clip0
        ActionAnimEqual 9 1
        Layer 1 Value 1 Attach sword.fbx Link Bone3 RotX 20 RotY 30 RotZ 40 MoveZ 1 MoveX 0.5 ScaleY 3 DisableMesh Tag
        Value 2 Attach suit.fbx Scale 1.1 MoveY 2
        Value 3 Attach pet.fo3d Link Bone1 RotZ 15 ScaleX 2
        Value 4 Root"""
    files = {
        "a.fbx": (data := fbx(nodes, takes)),
        "a.fo3d": text,
        "sword.fbx": [box(centre=(0, 1, 0)), box("Tag", centre=(9, 0, 0))],
        "suit.fbx": [*nodes[:-1], replace(suit, points=suit.points * 1.2)],
        "pet.fbx": fbx(*rigid_parts()),
        "pet.fo3d": "Model pet.fbx Anim 1 1 ModelFile Base RotX 90 MoveX 1 Scale 0.5",
    }
    result, source = bake_models(files, EXACT), source_of(data)
    schema, description, _ = result.info()
    body, worn = result.nodes("a.fbx"), result.nodes("suit.fbx")
    poses = [
        (posed(own), *(world_of(own, source, name) for name in ("Clip1", "Clip1", "Clip0"))) for own in (body, worn)
    ]
    sword = link_matrix((0.5, 0, 1), (20, 30, 40), (1, 3, 1)), guard(np.array([-0.5, 0.5, -0.5, 0.5, 1.5, 0.5]))
    pet = link_matrix((1, 0, 0), (90, 0, 15), (1, 0.5, 0.5)), result.entry("pet.fo3d").bounds
    expected = [
        [through(world["Bone3"] @ sword[0], sword[1]) for world in poses[0]],
        [through(link_matrix((0, 2, 0), scale=[1.1] * 3), guard(box_of(skinned(worn, world)))) for world in poses[1]],
        [through(world["Bone1"] @ pet[0], pet[1]) for world in poses[0]],
    ]
    assert (schema, description.root.bounds, description.links[3].bounds) == (3, None, None)
    for link, boxes in zip(description.links, expected, strict=False):
        assert [(row.state, row.action) for row in link.bounds.clips] == [(1, 5), (2, 1), (1, 1)]
        assert_close([row.box for row in link.bounds.clips], list(map(guard, boxes[1:])))
        assert_close(link.bounds.union, guard(box_of(np.reshape(boxes, (-1, 3)))))


def test_a_links_bounds_follow_its_cuts_in_schema_3_alone(bake_models):
    files = {"a.fbx": [box()], "a.fo3d": "Model a.fbx Layer 1 Value 1 Attach a.fbx"}
    new, old = (bake_models(files, f"--engine-profile={name}").tree["Art/a.fo3d"] for name in ("2026.10", "2026.08"))
    assert (new[8:12], old[8:12]) == (b"\3\0\0\0", b"\1\0\0\0")
    root_end = 12 + 9 + 3 + 16 + 4 + (link := 8 + 4 + 4 + 1 + 40 + 20)
    link_end = root_end + 4 + link + len("a.fbx")
    assert new[12 : link_end + 2] == old[12:root_end] + b"\0" + old[root_end:link_end] + b"\1"
    assert_close(np.frombuffer(new, "<f4", 6, link_end + 2), [-0.52] * 3 + [0.52] * 3)
    assert new[link_end + 26 :] == bytes(4) + old[link_end:]


@pytest.mark.parametrize(
    ("text", "profile", "cause"),
    [
        ("Model big.fbx Scale 0.01", "2026.10", "Baking.ModelAttachmentMaxExtent is 50"),
        ("Model big.fbx", "2026.08", None),
        ("Model a.fbx\nLayer 1 Value 1 Attach big.fbx", "2026.08", "line 2: big.fbx reaches 60.06"),
        ("Model tiny.fbx", "2026.10", "MinExtent is 0.1"),
        ("Model a.fbx Anim 1 1 huge.fbx Base", "2026.08", "a vertex is moved more than"),
    ],
)
def test_extents(bake_models, text, profile, cause):
    chain = [Node(f"N{at}", f"N{at - 1}" if at else "") for at in range(12)]
    huge = Take("Grow", 1, {(node.name, "S"): ([0, 1], [(1, 1, 1), (6e4, 6e4, 6e4)]) for node in chain})
    files = {"a.fbx": [*chain, box(parent="N11")], "big.fbx": [box(size=120)], "tiny.fbx": [box(size=0.01)]}
    files |= {"huge.fbx": fbx(chain, [huge]), "a.fo3d": text}
    result = bake_models(files, f"--engine-profile={profile}", "--set=Baking.ModelAttachmentMinExtent=0.1")
    assert cause in result.err if cause else result.code == 0


def test_samples_are_the_keys_their_middles_and_a_grid():
    keys = np.float32([-0.02, 0.03, 0.2, 0.004, 0.006])
    times = choose_sample_times(keys, np.array([False, True, True, False, True]), 0.049, overshoot=False)
    assert np.unique(times.round(6)) == pytest.approx(
        [0, 0.004, 0.005, 0.006, 0.049 / 3, 0.03, 0.098 / 3, 0.049], abs=1e-6
    )


def test_slerp_without_trigonometry():
    angle, share = np.meshgrid(np.linspace(0.001, np.pi / 2, 50), np.linspace(-1, 1, 21))
    early, late = slerp_weights(np.cos(angle), share, MAX_SLERP_TERMS)
    assert early == pytest.approx(np.sin((1 - share) * angle) / np.sin(angle), abs=1e-7)
    assert late == pytest.approx(np.sin(share * angle) / np.sin(angle), abs=1e-7)


class Interpreter(Cpu):
    """Plain Python with bounds checks, in memory full of rubbish, a task at a time."""

    def reserve(self):
        return nullcontext(1)

    def empty(self, size, dtype):
        return np.full(size, np.nan, dtype)

    def _run_in_scratch(self, kernel, items, args, scratch):
        for item in range(items):
            kernel(item, Warp(0, 1, [0], scratch), args)


def test_compiled_code_agrees_with_python_in_any_batch():
    tasks = sample_tasks(2, 150, 4, 2, 0.2)
    assert [box.tobytes() for box in measure(Cpu(), tasks)] == [box.tobytes() for box in measure(Interpreter(), tasks)]
