"""ModelMesh: FBX and OBJ files to indexed meshes."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from shapely import Polygon, union_all

from gpubake.fbx import parsers as parsing
from gpubake.geometry.distinct_rows import distinct_rows
from tests.support.fbx import Node, box, character, fbx, rest_matrix
from tests.support.models import assert_close

TRIANGLE = "o Flag\nv 0 0 0\nv 2 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 0.25\nvn 0 0 2\nf 1/1/1 2/2/1 3/3/1\n"


def triangles(mesh):
    return mesh.vertices["position"][mesh.indices].reshape(-1, 3, 3).astype(float)


def grid(side):
    y, x = np.divmod(np.arange(side * side), side)
    a = np.flatnonzero((x < side - 1) & (y < side - 1))
    faces = np.random.default_rng(0).permutation(np.stack([a, a + 1, a + side + 1, a + side], 1)) + 1
    lines = [f"v {x} {y} 0" for x, y in zip(x, y, strict=True)] + [f"f {a} {b} {c} {d}" for a, b, c, d in faces]
    return "\n".join(["o Grid", *lines])


def test_an_obj_keeps_its_attributes_with_v_turned_over(bake_models):
    root, node = bake_models({"a.obj": TRIANGLE}).nodes("a.obj")
    vertices = node.mesh.vertices
    assert (root.name, root.mesh, node.name, node.parent, node.mesh.bones) == ("", None, "Flag", 0, [""])
    assert vertices["position"].tolist() == [[0, 0, 0], [2, 0, 0], [0, 1, 0]]
    assert vertices["uv"].tolist() == vertices["base_uv"].tolist() == [[0, 1], [1, 1], [0, 0.75]]
    assert vertices["normal"].tolist() == [[0, 0, 1]] * 3
    assert vertices["weights"].tolist() == [[1, 0, 0, 0]] * 3


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TRIANGLE,
        TRIANGLE.replace("\n", "\r\n"),
        TRIANGLE.replace(" ", "\t"),
        TRIANGLE.replace("\n", "  \n"),
        TRIANGLE.rstrip(),
        "# notes\n" * 9000 + "mtllib gone.mtl\n" + TRIANGLE,
    ],
    ids=range(6),
)
def test_an_obj_as_people_save_it(bake_models, saved):
    tree = bake_models({"a.obj": TRIANGLE, "b.OBJ": saved, "c.fbx": b"\xef\xbb\xbf" + fbx([box()])}).tree
    assert tree["Art/a.obj"] == tree["Art/b.OBJ"]
    assert "Art/c.fbx" in tree


def test_nodes_keep_their_order_matrices_colours_and_texture(bake_models):
    arm = Node("Arm", move=(1, 2, 3), turn=(10, 20, 30), scale=(2, 2, 2))
    colours = {"Color": np.tile([0, 0.5, 1, 0.1], (8, 1))}
    hand = box("Hand", parent="Arm", move=(0, 1, 0), layers=colours, texture="maps\\skin.png")
    nodes = bake_models({"a.fbx": [arm, Node("Leg"), hand]}).nodes("a.fbx")
    assert [node[:2] for node in nodes] == [("", -1), ("Arm", 0), ("Hand", 1), ("Leg", 0)]
    assert_close(nodes[2].local.T, rest_matrix(hand))
    assert_close(nodes[2].world.T, rest_matrix(arm) @ rest_matrix(hand))
    assert (nodes[2].mesh.texture, nodes[2].mesh.vertices["color"][0].tolist()) == ("skin.png", [0, 128, 255, 26])


def test_equal_vertices_are_merged_and_ordered_for_the_caches(bake_models):
    mesh = bake_models({"a.obj": grid(40)}).nodes("a.obj")[1].mesh
    assert (len(mesh.vertices), len(mesh.indices)) == (1600, 39 * 39 * 6)
    assert list(dict.fromkeys(mesh.indices.tolist())) == list(range(1600))
    cache = []
    for index in mesh.indices.tolist():
        cache += [index] * (index not in cache[-16:])
    assert len(cache) < 0.8 * len(mesh.indices) / 3  # in the file's order it is 2 a triangle


def test_rows_are_equal_only_in_every_bit():
    rows = np.random.default_rng(0).choice(np.uint32([0, 1, 1 << 31]), (3000, 7))
    numbers, firsts = distinct_rows(rows)
    assert np.array_equal(rows[firsts][numbers], rows)
    assert sorted(np.unique(rows, axis=0, return_index=True)[1]) == firsts.tolist()


OUTLINES = {
    "square": [(0, 0), (1, 0), (1, 1), (0, 1)],
    "dart whose short diagonal is outside": [(0, 0), (9, 1), (5, 0), (9, -1)][::-1],
    "quad with three corners in line": [(0, 0), (1, 0), (2, 0), (1, 5)],
    "ell": [(0, 0), (3, 0), (3, 1), (1, 1), (1, 3), (0, 3)],
    "star": [((1 + n % 2) * np.cos(n * np.pi / 9), (1 + n % 2) * np.sin(n * np.pi / 9)) for n in range(18)],
    "corner twice": [(0, 0), (1, 0), (1, 0), (1, 1), (0, 1)],
}


@pytest.mark.parametrize("outline", OUTLINES.values(), ids=OUTLINES)
@pytest.mark.parametrize("turn", [(0, 0, 0), (180, 0, 0), (80, 10, 0), (-80, 10, 0), (5, 100, 30), (5, -100, 30)])
def test_faces_are_covered_once_and_keep_their_side(bake_models, outline, turn):
    axes, size = rest_matrix(Node("", turn=turn))[:3, :3], len(outline)
    faces = [np.roll(range(size), shift) for shift in range(size)]
    nodes = [Node(f"N{at}", points=outline @ axes.T[:2], faces=[face, (0, 1)]) for at, face in enumerate(faces)]
    for node in bake_models({"a.fbx": nodes}).nodes("a.fbx")[1:]:
        parts = [Polygon(corners[:, :2]) for corners in triangles(node.mesh) @ axes]
        assert all(part.exterior.is_ccw for part in parts if part.area > 1e-5)
        assert sum(part.area for part in parts) == pytest.approx(Polygon(outline).area, abs=1e-4)
        assert union_all(parts, grid_size=1e-5).symmetric_difference(Polygon(outline)).area < 1e-3


def skin_of(weights):
    bones = [Node(f"B{bone}", move=(bone, 0, 0)) for bone in range(len(weights))]
    return [*bones, box(skin={bone.name: np.broadcast_to(w, 8) for bone, w in zip(bones, weights, strict=True)})]


@pytest.mark.parametrize("most", [4, 2])
def test_the_heaviest_weights_are_kept_and_add_up_to_one(bake_models, most):
    result = bake_models({"a.fbx": skin_of([1, 6, 0, 2, 5, 3, 4])}, f"--engine-limit=FO_MODEL_BONES_PER_VERTEX={most}")
    mesh, weights = result.nodes("a.fbx", most)[-1].mesh, np.array([6, 5, 4, 3][:most])
    assert [mesh.bones[int(slot)] for slot in mesh.vertices["slots"][0]] == ["B1", "B4", "B6", "B5"][:most]
    assert_close(mesh.vertices["weights"][0], weights / weights.sum())
    assert mesh.inverse_bind_matrices[mesh.bones.index("B4"), 3].tolist() == [-4, 0, 0, 1]


def test_wide_indices_are_for_an_engine_that_has_them(bake_models):
    assert "66,049 vertices" in bake_models({"a.obj": grid(257)}).err
    mesh = bake_models({}, "--engine-limit=FO_RENDER_32BIT_INDEX=1").nodes("a.obj", 4, 4)[1].mesh
    assert mesh.indices.max() == 66_048


def chain(length):
    return [Node(f"N{at}", f"N{at - 1}" if at else "") for at in range(length)]


_OFF = 'P: "RotationActive", "bool", "", "",0\nP: "PreRotation", "Vector3D", "Vector", "",90,0,0'
REFUSED = {
    "'Box': it is mirrored": [Node("Above", scale=(-1, 1, 1)), box(parent="Above")],
    "position 1, component 0 is 1e+39": [box(centre=np.eye(8, 3, -1) * 1e39)],
    "the node 'Far'": [Node("Far", move=(1e39, 0, 0))],
    "the uv 0, component 1 is 1e+39": [box(layers={"UV": [(0, 1e39)] * 8})],
    "colour 0, component 2 is 1.5": [box(layers={"Color": [(0, 0, 1.5, 1)] * 8})],
    "no bone has a weight on its vertex 3": skin_of([np.arange(8) != 3] * np.ones((1, 1))),
    "55 bones": skin_of([1] * 55),
    "'N127' lies deeper": chain(128),
    "1,025 nodes": [Node(f"N{at}") for at in range(1024)],
    "RotationActive": [box(extra=_OFF)],
    "cannot read it": fbx([box()])[:-200],
    "cannot read it: Empty": b"",
    "git lfs pull": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "UTF-16": fbx([box()]).decode().encode("utf-16"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_faulty_file_is_named_and_the_others_are_baked(bake_models, cause):
    result = bake_models({"bad.fbx": REFUSED[cause], "good.obj": TRIANGLE})
    assert (result.code, list(result.tree)) == (1, ["Art/good.obj"])
    assert "error: Art/bad.fbx: " in result.err
    assert cause in result.err


def test_what_is_just_inside_the_limits(bake_models):
    many, twice = [Node(f"N{at}") for at in range(1023)], [replace(box(), scale=(-1, -1, 1))]
    assert bake_models({"a.fbx": chain(127), "b.fbx": many, "c.fbx": skin_of([1] * 54), "d.fbx": twice}).code == 0


def test_values_that_no_face_uses_do_not_matter(bake_models):
    tree = bake_models({"a.obj": TRIANGLE, "b.obj": TRIANGLE + "v 1e39 0 0\nvt 1e39 0\n"}).tree
    spare = Node(
        "Spare", points=[*np.eye(3), (1e39, 0, 0)], faces=[(0, 1, 2)], layers={"UV": [(0, 0)] * 3 + [(1e39, 0)]}
    )
    assert tree["Art/a.obj"] == tree["Art/b.obj"]
    assert len(bake_models({"c.fbx": [spare]}).nodes("c.fbx")[1].mesh.vertices) == 3


@pytest.mark.parametrize("seed", range(4))
def test_flat_normals_are_those_that_ufbx_would_generate(bake_models, seed):
    random = np.random.default_rng(seed)
    points = random.uniform(-1, 1, (40, 3)) + 100 * seed
    statements = [f"v {x:.5f} {y:.5f} {z:.5f}" for x, y, z in points]
    for keyword, size in [("f", 3), ("f", 4), ("l", 2), ("f", 7), ("p", 1), ("f", 4), ("f", 3)] * 3:
        statements.append(" ".join([keyword, *map(str, 1 + random.choice(len(points), size, replace=False))]))
    obj = "\n".join(statements) + "\nf 1 1 2\n"

    tree = bake_models({"ours.obj": obj, "ufbx.obj": "s off\n" + obj}).tree
    assert tree["Art/ours.obj"] == tree["Art/ufbx.obj"]


@pytest.mark.parametrize("statement", ["s 1", "  s 1", "s\t1", "s on"])
@pytest.mark.parametrize("before", ["", "o Shapes\r\n"])
def test_a_smoothing_statement_is_heeded_wherever_it_stands(bake_models, before, statement):
    roof = f"{before}{statement}\nv 0 0 0\nv 0 1 0\nv 1 0 -1\nv -1 0 -1\nf 1 3 2\nf 1 2 4\n"
    [mesh] = [node.mesh for node in bake_models({"a.obj": roof}).nodes("a.obj") if node.mesh]
    on_ridge = mesh.vertices[mesh.vertices["position"][:, 0] == 0]
    assert on_ridge["normal"].tolist() == [[0, 0, 1]] * 2


def test_text_that_is_no_obj(bake_models):
    assert "a.obj: has no vertices" in bake_models({"a.obj": "Dear reader,\n"}).err


@pytest.fixture
def frail_library(tmp_path, monkeypatch):
    """The real worker, but for files that name a way to fail."""
    mishaps = """
        ctypes.string_at(0) if b"; crash" in data else __import__("time").sleep(60 * (b"; hang" in data))
        _answer_request("""
    worker = tmp_path / "worker.py"
    worker.write_text(parsing._WORKER_PROGRAM.read_text().replace("\n        _answer_request(", mishaps))
    monkeypatch.setattr(parsing, "_WORKER_PROGRAM", worker)
    monkeypatch.setattr(parsing, "BASE_SECONDS", 2)


@pytest.mark.parametrize(("mishap", "cause"), [(b"; crash\n", "it crashed"), (b"; hang\n", "it was stopped after 2 s")])
def test_a_crash_or_a_hang_costs_only_that_file(bake_models, frail_library, mishap, cause):
    files = {f"{number}.fbx": fbx([box()]) + mishap * (number == 2) for number in range(5)}
    result = bake_models({**files, "mirrored.fbx": [box(scale=(-1, 1, 1))]}, "--jobs", "1")
    assert (result.code, len(result.tree)) == (1, 4)
    assert f"Art/2.fbx: the FBX library cannot read it: {cause}" in result.err
    assert "mirrored.fbx" in result.err


def test_workers_are_replaced_as_they_grow_and_end_with_the_bake(bake_models, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1])
    data = fbx(*character())
    monkeypatch.setattr(parsing, "_WORKER_LIFETIME_BYTES", 3 * len(data))
    assert bake_models({f"{number}.fbx": data for number in range(7)}, "--jobs", "1").code == 0
    assert 2 < len(started) < 7
    assert all(process.poll() is not None for process in started)


def test_without_the_library_it_says_how_to_get_it(bake_models, monkeypatch):
    monkeypatch.setattr("gpubake.bakers.model.bakers.folder_of", lambda name: name != "ufbx")
    assert bake_models({"notes.txt": ""}).code == 0
    assert "ufbx is not installed" in bake_models({"a.obj": TRIANGLE}).err


def test_no_models_for_an_engine_without_3d(bake_models):
    result = bake_models({"a.obj": TRIANGLE, "a.fo3d": "Model a.obj"}, "--engine-limit=FO_ENABLE_3D=OFF")
    assert (result.code, result.tree) == (0, {})
