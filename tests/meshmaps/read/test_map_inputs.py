"""The meshes that mesh maps are baked from: every format, as it is really saved, and damaged."""

import json
import re
import struct

import numpy as np
import pytest
from pytest import approx

from gpubake import BakeError
from gpubake.cli import main
from gpubake.meshmaps.read.model_file import read_meshes
from tests.support import fbx
from tests.support.surfaces import (
    Maps,
    Shape,
    bake,
    ball,
    centres,
    cube,
    floor,
    glb,
    gltf,
    gltf_parts,
    obj,
    ply,
    save,
    sheet,
    stl,
)

LOW = ball(cuts=12, band=0.8).at((0.1, 0.05), (0.9, 0.6))
HIGH = ball(cuts=40).scaled((1, 1.03, 0.97)).but(normals=None, uvs=None)


def node(shape, **more):
    layers = {kind: rows for kind, rows in (("UV", shape.uvs), ("Normal", shape.normals)) if rows is not None}
    return fbx.Node(shape.name, points=shape.points, faces=shape.faces, layers=layers, **more)


WRITERS = {
    "fbx": lambda shape: fbx.fbx([node(shape)]),
    "gltf": lambda shape: gltf(*gltf_parts([shape])),
    "GLB": lambda shape: glb(*gltf_parts([shape])),
    "ply": ply,
    "text.ply": lambda shape: ply(shape, binary=False),
    "stl": stl,
}


def assert_alike(maps, expected):
    for usage in ("normal", "world", "position"):
        assert getattr(maps, usage) == approx(getattr(expected, usage), abs=2e-4), usage


@pytest.mark.parametrize("kind", list(WRITERS)[:-1])
def test_every_format_lays_the_map_the_same_way_up(kind):
    maps = bake(save(f"a.{kind}", WRITERS[kind](LOW)), HIGH)
    assert_alike(maps, bake(LOW, HIGH))
    assert maps.covered[2, 16] and not maps.covered[29, 16]


@pytest.mark.parametrize("kind", ["fbx", "ply", "text.ply", "stl"])
def test_a_high_mesh_without_normals_is_welded_and_smoothed(kind):
    maps, expected = bake(LOW, save(f"a.{kind}", WRITERS[kind](HIGH))), bake(LOW, HIGH)
    assert_alike(maps, expected)
    assert maps.curvature == approx(expected.curvature, abs=1e-3)
    assert maps.curvature[maps.covered] == approx(1, abs=0.1)


def test_without_normals_sharp_edges_stay_sharp_and_gltf_is_flat():
    assert_alike(bake(cube().but(normals=None)), bake(cube()))
    bare = LOW.but(normals=None)
    assert len(np.unique(bake(bare).stored("world").reshape(-1, 3), axis=0)) > 400
    for flat in (save("a.glb", glb(*gltf_parts([bare]))), "s off\n" + obj(bare.but(name=""))):
        assert len(np.unique(bake(flat).stored("world").reshape(-1, 3) >> 4, axis=0)) < 100
    assert "came without normals" in bake(bare, HIGH).warnings


def test_a_pole_with_very_many_triangles_is_smooth():
    cone = sheet(lambda u, v: (v * np.cos(2 * np.pi * u), v * np.sin(2 * np.pi * u), -0.1 * v), 3000, 1).flipped()
    assert bake(floor(1e-5), cone).world[..., 2].min() > 0.9999


@pytest.mark.parametrize("scale", [(2, 1, 0.5), (-2, 1, 0.5)], ids=["stretched", "mirrored"])
@pytest.mark.parametrize("kind", ["fbx", "gltf"])
def test_node_transforms_are_applied(kind, scale):
    child, parent = (
        node(LOW, parent="Top", scale=scale, move=(0, 3, 0)),
        fbx.Node("Top", turn=(0, 0, 90), move=(5, 0, 0)),
    )
    document, data = gltf_parts([LOW])
    document["nodes"][0] |= {"scale": scale, "translation": (0, 3, 0)}
    document["nodes"].append({"children": [0], "rotation": (0, 0, 0.5**0.5, 0.5**0.5), "translation": (5, 0, 0)})
    document["scenes"] = [{"nodes": [1]}]
    matrix = fbx.rest_matrix(parent) @ fbx.rest_matrix(child)

    def placed(shape):
        normals = None if shape.normals is None else shape.normals @ np.linalg.inv(matrix[:3, :3])
        faces = shape.faces if scale[0] > 0 else np.fliplr(shape.faces)
        return shape.but(points=shape.points @ matrix[:3, :3].T + matrix[:3, 3], normals=normals, faces=faces)

    file = save(f"a.{kind}", fbx.fbx([parent, child]) if kind == "fbx" else gltf(document, data))
    assert_alike(bake(file, placed(HIGH)), bake(placed(LOW), placed(HIGH)))


@pytest.mark.parametrize("kind", ["fbx", "glb"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_files_own_tangents_are_used(kind, sign):
    given = node(floor())
    given.layers |= {"Tangent": [(0, 1, 0)] * 4, "Binormal": [(-sign, 0, 0)] * 4}
    content = fbx.fbx([given]) if kind == "fbx" else glb(*gltf_parts([floor()], [(0, 1, 0, sign)] * 4))
    leaning = floor().but(normals=np.array([(0.48, 0.6, 0.64)] * 4))
    assert bake(save(f"a.{kind}", content), leaning).normal[9, 9] == approx((0.6, -0.48 * sign, 0.64), abs=1e-4)


def test_a_gltf_mesh_of_two_primitives_in_two_nodes_with_its_buffer_beside_it():
    left, right = floor().at((0, 0), (0.4, 1)), floor().moved(2, 0, 0).at((0.6, 0), (1, 1))
    document, data = gltf_parts([left, right])
    primitives = [mesh["primitives"][0] | {"material": at} for at, mesh in enumerate(document["meshes"])]
    document["meshes"] = [{"name": "Slab", "primitives": [*primitives, primitives[0] | {"mode": 1}]}]
    document["nodes"] = [{"mesh": 0}, {"mesh": 0, "translation": (0, 0, 9)}, {"mesh": 0, "name": "Not in the scene"}]
    document["buffers"][0]["uri"] = "my%20data.bin"
    save("my data.bin", data)
    maps = bake(save("a.gltf", "\ufeff" + json.dumps(document)))
    assert list(dict.fromkeys(one.mesh for one in maps.baked.maps)) == ["Slab", "Slab.001"]
    assert (maps.stored("id")[0, 0] != maps.stored("id")[0, -1]).any()
    assert (maps.position[..., 2].max(), "shells" in maps.warnings) == (1, False)


def test_quantised_gltf_coordinates():
    document, data = gltf_parts([floor()])
    document["accessors"][2] |= {"componentType": 5123, "normalized": True}
    start, packed = document["bufferViews"][2]["byteOffset"], np.array([0, 1, 1, 1, 0, 0, 1, 0], "<u2") * 65535
    assert_alike(
        bake(save("a.glb", glb(document, data[:start] + packed.tobytes() + data[start + 16 :]))), bake(floor())
    )


@pytest.mark.parametrize("kind", ["obj", "ply", "text.ply"])
def test_a_concave_face_is_split_inside_its_outline(kind):
    corners = np.array([(1, 0), (1, 0.25), (0.25, 0.25), (0.25, 1), (0, 1), (0, 0), (2, 2)])
    ell = Shape(np.column_stack([corners, np.zeros(7)]), [[0, 0, 0], range(6)], corners)
    maps = bake(save(f"a.{kind}", obj(ell) if kind == "obj" else ply(ell, binary=kind == "ply")))
    assert (maps.covered == (np.minimum(*centres(32)) < 0.28)).all()
    assert "overlap" not in maps.warnings


def test_a_ply_with_coordinates_by_corner():
    text = ply(floor().but(uvs=None), binary=False).replace(
        "end_header", "property list uchar float texcoord\nend_header"
    )
    text = text.replace("3 0 1 3", "3 0 1 3 6 0 0 1 0 1 1").replace("3 0 3 2", "3 0 3 2 6 0 0 1 1 0 1")
    assert_alike(bake(save("a.ply", text)), bake(floor()))


def test_a_big_endian_ply_with_more_in_its_faces():
    head = ["ply", "format binary_big_endian 1.0", "element vertex 4", *(f"property double {name}" for name in "xyz")]
    head += ["comment caf\xe9", "", "element face 1", "property uchar red", "property list int short vertex_index"]
    head += ["property list uchar float texcoord", "element edge 1", "property int vertex1", "end_header", ""]
    face = struct.pack(">Bi4hB8fi", 7, 4, 0, 1, 3, 2, 8, 0, 0, 1, 0, 1, 1, 0, 1, 0)
    assert_alike(
        bake(save("a.ply", "\r\n".join(head).encode("latin-1") + floor().points.astype(">f8").tobytes() + face)),
        bake(floor()),
    )


@pytest.mark.parametrize(("order", "mark"), [("little", "<"), ("big", ">")])
def test_a_binary_ply_with_a_face_of_more_than_255_corners(order, mark):
    head = ["ply", f"format binary_{order}_endian 1.0", "element vertex 300", *(f"property float {n}" for n in "xyz")]
    head += ["element face 1", "property list int int vertex_indices", "end_header", ""]
    angles = np.arange(300) * 2 * np.pi / 300
    points = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]).astype(f"{mark}f4")
    start, corners = "\n".join(head).encode() + points.tobytes(), struct.pack(f"{mark}300i", *range(300))
    [mesh] = read_meshes(save("a.ply", start + struct.pack(f"{mark}i", 300) + corners))
    assert len(mesh.triangles) == 298
    with pytest.raises(BakeError, match="cut short"):
        read_meshes(save("a.ply", start + struct.pack(f"{mark}i", -1) + corners))


def test_an_fbx_in_centimetres_meets_a_high_mesh_in_either_unit():
    expected, low = bake(LOW, HIGH), save("a.fbx", fbx.fbx([node(LOW, scale=(100, 100, 100))]))
    for high in (HIGH, HIGH.scaled(100)):
        assert_alike(maps := bake(low, high), expected)
        assert maps.scale("height") == approx(100 * expected.scale("height"), rel=1e-4)


def _relative(text):
    return re.sub(
        r"(?m)^f .*", lambda line: re.sub(r"\d+", lambda n: str(int(n[0]) - 1 - len(LOW.points)), line[0]), text
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", " \r\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: "mtllib gone.mtl\n# caf\xe9\n".encode("latin-1") + text.strip().encode(),
        lambda text: text + "v nan 1e9 0\n",
        _relative,
    ],
)
def test_an_obj_as_it_may_be_saved(change):
    assert bake(change(obj(LOW))).baked.maps == bake(LOW).baked.maps


def test_faces_without_coordinates_or_normals_do_not_borrow_any():
    text = obj(floor().at((0, 0), (0.5, 0.5))) + "v 0 0 9\nv 0 1 9\nv 0 0 8\nf 5 6 7\n"
    (mesh,) = read_meshes(save("a.obj", text))
    assert not mesh.uvs[2].any() and not mesh.normals[2].any()
    assert "1 of 3 triangles have no area in UV" in bake(text).warnings


def test_normals_that_are_no_numbers_are_made_again():
    for wrong in (0, np.nan):
        assert_alike(bake(floor().but(normals=np.full((4, 3), wrong)), floor()), bake(floor()))


def test_faces_collapsed_to_lines_leave_no_trail():
    line = floor(material="b").moved(3, 0, 0).but(uvs=np.array([(0, 0), (0.333333, 0.1), (0.666667, 0.2), (1, 0.3)]))
    chart = floor(material="a").at((0.2, 0.1), (0.5, 0.9))
    maps = bake([line, chart], merge=True, gutter=2)
    assert (maps.covered == bake(chart, gutter=2).covered).all()
    assert len(np.unique(maps.stored("id")[maps.covered], axis=0)) == 1
    assert "2 of 4 triangles have no area in UV" in maps.warnings


def _gltf_with(change):
    document, data = gltf_parts([floor()])
    document = json.loads(gltf(document, data))
    change(document)
    return json.dumps(document)


def _spoilt(shape, part, value):
    rows = getattr(shape, part).copy()
    rows[1, 0] = value
    return shape.but(**{part: rows})


NO_DRACO = {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}}
BAD = {
    "no UVs.obj": (obj(floor().but(uvs=None)), "texture coordinates"),
    "no UVs.stl": (stl(floor()), "texture coordinates"),
    "empty.obj": ("", "no faces"),
    "points.obj": ("v 0 0 0\nv 1 0 0\nl 1 2\n", "no faces"),
    "points.ply": (ply(floor().but(faces=[])), "no faces"),
    "empty.stl": (bytes(84), "no faces"),
    "empty.gltf": ('{"asset": {"version": "2.0"}}', "no faces"),
    "nan.obj": (obj(_spoilt(floor(), "points", np.nan)), "'Thing': a position holds nan"),
    "nan quad.obj": (obj(_spoilt(floor(), "points", np.nan).but(faces=[[0, 1, 3, 2]])), "a position holds nan"),
    "inf.glb": (glb(*gltf_parts([_spoilt(floor(), "points", np.inf)])), "a position holds inf"),
    "nan.ply": (ply(_spoilt(floor(), "uvs", np.nan)), "a texture coordinate holds nan"),
    "index.obj": (obj(floor()) + "f 1 2 9\n", "not among its 4"),
    "index.ply": (ply(floor().but(faces=[[0, 1, -7]], uvs=None, normals=None)), "not among its 4"),
    "lines.obj": (obj(floor().at((0, 0.5), (1, 0.5))), "collapsed"),
    "elsewhere.obj": (obj(floor().at((1, 0), (2, 1))), "--udim"),
    "dot.obj": (obj(floor(0)), "in one place"),
    "short.ply": (ply(floor())[:-3], "cut short"),
    "huge.ply": (ply(floor()).replace(b"face 2", b"face 9999999999"), "cut short"),
    "short text.ply": (ply(floor(), binary=False)[:-8], "cut short"),
    "short.glb": (glb(*gltf_parts([floor()]))[:-9], "glTF"),
    "short.stl": (stl(ball())[:-9], ""),
    "text.fbx": ("not a model", "cannot read"),
    "pointer.glb": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "model.blend": ("BLENDER", ".obj, .fbx"),
    "draco.gltf": (_gltf_with(lambda d: d["meshes"][0]["primitives"][0].update(extensions=NO_DRACO)), "glTF"),
    "vast.gltf": (_gltf_with(lambda d: d["accessors"][0].update(count=10**12)), "past the limit"),
    "cycle.gltf": (_gltf_with(lambda d: d["nodes"][0].update(children=[0])), "two parents"),
    "far.gltf": (_gltf_with(lambda d: d["buffers"][0].update(uri="../a.bin")), "outside its folder"),
    "lost.gltf": (_gltf_with(lambda d: d["buffers"][0].update(uri="a.bin")), "'a.bin'"),
    "deep.gltf": ("[" * 100_000, "glTF"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BAD)
def test_a_bad_mesh_is_named_and_nothing_is_written(name, capsys, tmp_path):
    save(name, BAD[name][0])
    assert main(["mesh-maps", "bake", name, "--resolution", "8"]) == 1
    assert re.fullmatch(rf"error: {name}: .*{re.escape(BAD[name][1])}.*\n", capsys.readouterr().err)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_missing_or_far_away_high_mesh(tmp_path):
    with pytest.raises(BakeError, match=r"gone\.obj: No such file"):
        bake(floor(), tmp_path / "gone.obj")
    with pytest.raises(BakeError, match="not aligned"):
        bake(floor(), floor(1e-9))


def test_meshes_that_cannot_be_baked_are_passed_over_but_still_cast_shadows():
    maps = bake([floor(name="Floor"), floor(9, 0.1, name="Roof").but(uvs=None), floor(name="Far").at((3, 3), (4, 4))])
    assert {one.mesh for one in maps.baked.maps} == {"Floor"}
    assert "Roof gets no maps: it has no texture coordinates" in maps.warnings
    assert "Far gets no maps: all its UVs lie outside" in maps.warnings
    assert Maps(maps.baked, "Floor").ao.max() == 0


TEXT_STL = "solid Würfel\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0.5\nvertex 1.5 0 0\nvertex 0 1.25 0\n"
TEXT_STL += "endloop\nendfacet\nendsolid\n"
TEXT_PLY = "ply\nformat ascii 1.0\ncomment Würfel\nelement vertex 3\nproperty float x\nproperty float y\n"
TEXT_PLY += "property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
TEXT_PLY += "0 0 0.5\n1.5 0 0\n0 1.25 0\n3 0 1 2\n"


@pytest.mark.parametrize(("name", "text"), [("a.stl", TEXT_STL), ("a.ply", TEXT_PLY)], ids=["stl", "ply"])
def test_a_text_mesh_as_a_german_program_saves_it(name, text):
    data = re.sub(r"\.(?=[25])", ",", text).encode("latin-1")
    (mesh,) = read_meshes(save(name, data))
    assert mesh.points[mesh.triangles[0]].tolist() == [[0, 0, 0.5], [1.5, 0, 0], [0, 1.25, 0]]


def test_normals_of_zero_are_made_anew():
    plain = floor()
    assert_alike(bake(plain.but(normals=0 * plain.points), floor(z=0.01)), bake(plain, floor(z=0.01)))


def test_a_text_ply_may_have_blank_lines_and_spare_numbers():
    (mesh,) = read_meshes(save("a.ply", TEXT_PLY.replace("1.5 0 0\n", "1.5 0 0 9\n\n \n") + "\n"))
    assert mesh.points[mesh.triangles[0]].tolist() == [[0, 0, 0.5], [1.5, 0, 0], [0, 1.25, 0]]


@pytest.mark.parametrize("last_line", ["4 0 1 2", "3 0 1", "3", "-1 0 1 2", "nan 0 1 2"])
def test_a_text_ply_whose_face_lacks_corners_is_refused(last_line):
    with pytest.raises(BakeError, match="cut short"):
        read_meshes(save("a.ply", TEXT_PLY.replace("face 1", "face 2") + last_line))
