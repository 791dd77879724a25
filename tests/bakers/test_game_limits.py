"""What bakes, the game loads: each limit of the engine's readers is a right output or a named refusal."""

import os

import numpy as np
import pytest

from gpubake.formats.model_index import read_model_index
from tests.support import models
from tests.support.fbx import Node, Take, box, fbx
from tests.support.files import DOT, png, rgba
from tests.support.game import pack

OLD_ENGINE = "--engine-profile", "2026.08"
MESHES = "--set", "SpriteMesh.Enabled=True"


@pytest.mark.parametrize("name", ["a#1.png", "a]/b.png", " a.png"])
def test_a_path_that_the_sprite_index_cannot_hold_is_refused(bake, name):
    result = bake({f"Art/{name}": DOT, "Art/good.png": DOT})
    assert (result.code, "Art/good.png" in result.tree, f"Art/{name}" in result.tree) == (1, True, False)
    assert "the game would misread that in the sprite index" in result.err


def test_a_pack_of_texts_has_no_dot_in_its_name(bake):
    result = bake({"Art/A.engl.fotxt": "{1}{}{a}"}, config=pack("Texts.v2", "Text", "Art"))
    assert (result.code, result.tree) == (1, {})
    assert "Texts.v2 has a dot" in result.err


def test_a_frame_lasts_a_millisecond_at_least(bake):
    frames = "fps=5000\ncount=7\n" + "".join(f"frm_{number}=b.png\n" for number in range(7))
    assert bake({"Art/a.fofrm": frames, "Art/b.png": DOT}).sprite("a.fofrm").duration == 7


@pytest.mark.parametrize("side", [2046, 4094])
def test_a_mesh_does_not_pad_a_sprite_past_the_atlas(bake, side):
    def blunt_diamond(width):
        y, x = np.indices((1200, width))
        return png(rgba((abs(x - width / 2) / (width + 8) + abs(y - 600) / 1190 <= 0.5) * 255))

    result = bake({"Art/a.png": blunt_diamond(side), "Art/b.png": blunt_diamond(side - 400)}, *MESHES)
    assert result.sprite("b.png").frames()[0].pixels.shape[1] > side - 400, "it is padded where there is room"
    assert result.sprite("a.png").frames()[0].pixels.shape[1] <= side


def test_a_sprite_past_every_atlas_is_warned_of(bake):
    result = bake({"Art/a.png": png(np.zeros((1, 8191, 4), np.uint8))})
    assert (result.code, "has a side of 8,191 pixels" in result.err) == (0, True)


def moving_box(start=0.0, duration=1.0, times=(0, 1)):
    curve = np.array(times, float), [(0, 0, 0), (2, 0, 0)][: len(times)]
    return fbx([box()], [Take("Walk", duration, {("Box", "T"): curve}, start)])


@pytest.mark.parametrize("number", [-1, 65536])
def test_an_animation_number_is_one_that_the_game_loads(bake_models, number):
    result = bake_models({"a.fbx": moving_box(), "a.fo3d": f"Model a.fbx Anim 1 {number} ModelFile Walk"})
    assert (result.code, "is not from 0 to 65535" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("take", "milliseconds", "reach"),
    [
        ({"start": -1, "times": (-1, 0)}, 1000, 2.5),
        ({"start": 5, "times": (5, 6)}, 1000, 2.5),
        ({"duration": 0, "times": (2, 2.5)}, 500, 2.5),
        ({"duration": 0, "times": (0,)}, 33, 0.5),
    ],
    ids=["before 0", "late", "no time span", "a pose"],
)
def test_a_take_plays_whole_wherever_it_lies_in_time(bake_models, take, milliseconds, reach):
    entry = bake_models({"a.fbx": moving_box(**take), "a.fo3d": "Model a.fbx Anim 1 1 ModelFile Walk"}).entry()
    assert list(entry.durations_ms.values()) == [milliseconds]
    assert entry.animation_bounds[1, 1][3] == pytest.approx(reach, abs=0.02)


def test_an_empty_take_is_an_error_only_where_it_is_used(bake_models):
    walk = Take("Walk", 1, {("Box", "T"): ([0, 1], [(0, 0, 0), (1, 0, 0)])})
    model = fbx([box()], [walk, Take("Take 001", 0, {})])
    assert bake_models({"a.fbx": model, "a.fo3d": "Model a.fbx Anim 1 1 ModelFile Walk"}).code == 0


def test_the_last_model_index_lists_the_models_of_every_pack(bake):
    bakers = "ModelMesh ModelInfo"
    files = {f"{name}/{name}.fbx": fbx([box()]) for name in "AB"}
    files |= {f"{name}/{name}.fo3d": f"Model {name}.fbx" for name in "AB"}
    tree = bake(files, config=pack("A", bakers) + pack("B", bakers)).tree
    assert list(read_model_index(tree[f"B/{models.INDEX}"])) == ["A.fo3d", "B.fo3d"]


def strip(name, vertices):
    along = np.arange(vertices)
    points = np.column_stack([along // 2 / vertices, along % 2, 0 * along])
    faces = np.column_stack([along[:-2], along[1:-1], along[2:]])
    return Node(name, points=points, faces=faces, layers={"Normal": np.tile([0, 0, 1], (vertices, 1))})


def test_meshes_that_the_game_merges_must_fit_its_indices_together(bake_models):
    files = {"a.fbx": [strip("Body", 40_000)], "coat.fbx": [strip("Coat", 30_000)]}
    result = bake_models(files | {"a.fo3d": "Model a.fbx Layer 1 Value 1 Attach coat.fbx"})
    assert (result.code, "into 70,000 vertices" in result.err) == (1, True)
    assert bake_models({}, "--engine-limit", "FO_RENDER_32BIT_INDEX=ON").code == 0
    assert bake_models({"coat.fbx": [strip("Coat", 25_536)]}).code == 0


@pytest.mark.parametrize(("width", "code"), [(1022, 0), (1023, 1)])
def test_a_texture_must_fit_the_older_engines_atlas(bake_models, width, code):
    files = {"a.fbx": [box()], "a.fo3d": "Model a.fbx Texture 0 t.png", "t.png": png(rgba(np.full((2, width), 255)))}
    result = bake_models(files, *OLD_ENGINE)
    assert (result.code, "loads textures of 1022x2046 at most" in result.err) == (code, bool(code))


def test_particles_hang_on_a_bone(bake_models):
    result = bake_models({"a.fbx": [box()], "a.fo3d": "Model a.fbx Layer 1 Value 1 AttachParticles fire.spk"})
    assert "AttachParticles needs a Link" in result.err


def test_a_normal_of_zero_becomes_that_of_its_face(bake_models):
    text = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvn 0 0 0\nf 1//1 2//1 3//1\n"
    (mesh,) = [node.mesh for node in bake_models({"a.obj": text}).nodes("a.obj") if node.mesh]
    assert mesh.vertices["normal"].tolist() == [[0, 0, 1]] * 3


def test_the_generated_normals_of_a_tilted_plane_keep_no_vertices_apart(bake_models):
    points = [(x / 3, y / 7, x * 0.1 + y * 0.3) for y in range(6) for x in range(7)]
    corners = [y * 7 + x + 1 for y in range(5) for x in range(6)]
    text = "".join(f"v {x!r} {y!r} {z!r}\n" for x, y, z in points)
    text += "s off\n" + "".join(f"f {a} {a + 1} {a + 8} {a + 7}\n" for a in corners)
    (mesh,) = [node.mesh for node in bake_models({"a.obj": text}).nodes("a.obj") if node.mesh]
    assert len(mesh.vertices) == 42


def test_an_obj_with_decimal_commas_and_comments_is_the_plain_one(bake_models):
    plain = "v 0 0 0.5\nv 1.5 0 0\nv 0 1.25 0\nvt 0.5 0.25\nf 1/1 2/1 3/1\n"
    tree = bake_models({"a.obj": plain, "b.obj": plain.replace(".", ",").replace("\n", " # note\n")}).tree
    assert tree["Art/a.obj"] == tree["Art/b.obj"]


@pytest.mark.parametrize(
    ("header", "baked"),
    [("", ["Art/b.json"]), ("constexpr int SPRITE_RESOURCE_VERSION = 1;", ["Art/b.json"])],
    ids=["no version", "an older version"],
)
def test_an_older_engine_gets_no_format_that_it_cannot_read(bake, header, baked):
    result = bake({"Engine/Source/Common/Common.h": header, "Art/a.png": DOT, "Art/b.json": ""})
    assert (result.code, list(result.tree)) == (1, baked)
    assert "does not suit this engine" in result.err


@pytest.mark.skipif(os.name == "nt", reason="its names are always Unicode")
def test_a_name_that_is_no_unicode_is_baked_under_its_bytes(bake):
    name = os.fsdecode(b"caf\xe9.png")
    result = bake({f"Art/{name}": DOT})
    assert result.code == 0
    assert b"[caf\xe9.png]" in result.tree["Art/SpriteInfo/Art.foinfo"]
