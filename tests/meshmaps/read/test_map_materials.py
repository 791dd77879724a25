"""Colours, textures, UV sets, instances and compression, as each format of mesh has them."""

import base64
import io
import re

import DracoPy
import meshopt
import numpy as np
import pytest
from PIL import Image
from pytest import approx

from gpubake import BakeError
from gpubake.meshmaps.read.model_file import read_meshes
from tests.support.fbx import Node, fbx
from tests.support.surfaces import bake, ball, centres, floor, glb, gltf, gltf_parts, obj, ply, save

QUARTERS = np.array([[(255, 0, 0), (0, 200, 0)], [(0, 0, 90), (250, 128, 7)]], np.uint8)  # the top row first


def picture(format_name="PNG"):
    file = io.BytesIO()
    Image.fromarray(QUARTERS.repeat(8, axis=0).repeat(8, axis=1)).save(file, format_name)
    return file.getvalue()


def quarters(high, usage="color", **options):
    """The map's colours in the middle of each quarter, laid out like `QUARTERS`."""
    return bake(floor(), high, maps=usage, bits=8, **options).stored(usage)[np.ix_([24, 8], [8, 24])]


class Document:
    """A glTF of one shape, to add to."""

    def __init__(self, shape):
        self.json, self.data = gltf_parts([shape])
        self.primitive = self.json["meshes"][0]["primitives"][0]

    def view(self, data):
        self.json["bufferViews"].append({"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data)})
        self.data += data + bytes(-len(data) % 4)
        return len(self.json["bufferViews"]) - 1

    def accessor(self, rows):
        rows = np.array(rows, "<f4")
        shape = {"componentType": 5126, "count": len(rows), "type": f"VEC{rows.shape[1]}"}
        self.json["accessors"].append({"bufferView": self.view(rows.tobytes()), **shape})
        return len(self.json["accessors"]) - 1

    def material(self, **fields):
        self.primitive["material"] = 0
        self.json |= {
            "materials": [fields],
            "textures": [{"source": 0}],
            "images": [{"bufferView": self.view(picture())}],
        }

    def save(self):
        return save("a.glb", glb(self.json, self.data))


def transformed(**transform):
    return {"index": 0, "extensions": {"KHR_texture_transform": transform}}


def layout(path, **options):
    return bake(path, maps="position", **options).position[..., :2]


WHOLE = np.stack(centres(32), axis=2)


@pytest.mark.parametrize(
    ("written", "saved"),
    [("wood.png", "wood.png"), ("..\\maps\\old wood.tga", "../maps/old wood.tga"),
     ("C:\\Users\\ann\\wood.png", "textures/wood.png"), ("-bm 1.0 -clamp on wood.bmp", "wood.bmp")],
)  # fmt: skip
def test_an_objs_texture_is_found_where_people_keep_it(written, saved):
    save(f"model/{saved}", picture(saved[-3:].upper()))
    save("model/my wood.mtl", f"\ufeffnewmtl Wood\r\n\tKd 0,5 0,5 0,5\r\n\tmap_Kd {written}\r\n")
    high = save("model/a.obj", "mtllib my wood.mtl\n" + obj(floor(material="Wood")))
    assert (quarters(high) == QUARTERS).all()
    assert (quarters(high, "id", ids="material-color") == 128).all()


def test_a_texture_that_is_missing_or_damaged_is_named_only_if_it_is_needed():
    save("a.mtl", "newmtl Wood\nmap_Kd wood.png\nnewmtl Unused\nmap_Kd gone.png\n")
    high = save("a.obj", "mtllib a.mtl\n" + obj(floor(material="Wood")))
    assert bake(floor(), high).warnings == ""
    for content, cause in ((None, "is missing"), (picture()[:60], "is damaged")):
        save("wood.png", content)
        with pytest.raises(BakeError, match=rf"a\.obj: .*'wood\.png': {cause}"):
            quarters(high)


def test_an_mtl_can_scale_and_shift_its_texture():
    save("wood.png", picture())
    save("a.mtl", "newmtl Wood\nmap_Kd -s -1 1 1 -o 0 0.5 0 wood.png\n")
    assert (quarters(save("a.obj", "mtllib a.mtl\n" + obj(floor(material="Wood")))) == QUARTERS[::-1, ::-1]).all()


@pytest.mark.parametrize("kind", ["obj", "obj to 255", "ply", "ply faces", "gltf"])
def test_vertex_colours_come_back_as_they_were_painted(kind):
    shape, color = floor(), np.array([250, 128, 7])
    if kind.startswith("obj"):
        words = " ".join(map(str, color if "255" in kind else color / 255))
        high = "".join(f"{line} {words}\n" if line[:2] == "v " else f"{line}\n" for line in obj(shape).splitlines())
    elif kind.startswith("ply"):
        head, body = ply(shape, binary=False).split("end_header\n")
        declared = "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
        head = head + declared if "faces" in kind else head.replace("element face", f"{declared}element face")
        lines = [line + " 250 128 7" * ((at >= 4) == ("faces" in kind)) for at, line in enumerate(body.splitlines())]
        high = save("a.ply", f"{head}end_header\n" + "\n".join(lines) + "\n")
    else:
        document = Document(shape)
        document.primitive["attributes"]["COLOR_0"] = document.accessor([(0.955973, 0.215861, 0.002125, 1)] * 4)
        high = document.save()
    assert (quarters(high) == color).all()
    assert (quarters(high, "id", ids="vertex-color") == color).all()


def test_a_scans_texture_is_named_in_its_ply():
    save("scan.png", picture())
    text = ply(floor(), binary=False).replace("element vertex", "comment TextureFile scan.png\nelement vertex")
    assert (quarters(save("a.ply", text)) == QUARTERS).all()


@pytest.mark.parametrize("place", ["buffer", "uri", "file"])
def test_a_gltfs_factor_tints_its_texture_in_linear_light(place):
    document = Document(floor())
    document.material(pbrMetallicRoughness={"baseColorTexture": {"index": 0}, "baseColorFactor": [0.5, 1, 1, 1]})
    uris = {"uri": "data:image/png;base64," + base64.b64encode(picture()).decode(), "file": "my%20wood.png"}
    if place in uris:
        save("my wood.png", picture())
        document.json["images"] = [{"uri": uris[place]}]
    colors = quarters(document.save())
    assert (colors[..., 1:] == QUARTERS[..., 1:]).all()
    assert colors[0, 0, 0] == 188


@pytest.mark.parametrize(("wrap", "columns"), [(10497, [0, 1]), (33071, [1, 1]), (33648, [1, 0])])
def test_a_texture_repeats_clamps_or_mirrors(wrap, columns):
    document = Document(floor())
    document.material(pbrMetallicRoughness={"baseColorTexture": transformed(offset=[1, 0])})
    document.json |= {"samplers": [{"wrapS": wrap}], "textures": [{"source": 0, "sampler": 0}]}
    assert (quarters(document.save()) == QUARTERS[:, columns]).all()


def test_the_layout_follows_a_rotated_texture():
    document = Document(floor())
    document.material(normalTexture=transformed(rotation=np.pi / 2))
    assert layout(document.save()) == approx(np.stack([WHOLE[..., 1], 1 - WHOLE[..., 0]], axis=2), abs=1e-4)


def test_a_texture_that_tiles_is_no_layout():
    document = Document(floor())
    document.primitive["attributes"]["TEXCOORD_1"] = document.accessor(floor().uvs)
    document.material(normalTexture=transformed(scale=[8, 8]))
    assert layout(document.save()) == approx(WHOLE, abs=1e-4)
    document.json["materials"][0]["occlusionTexture"] = {"index": 0, "texCoord": 1}
    assert layout(document.save()) == approx(WHOLE[::-1], abs=1e-4)
    assert layout(document.save(), uv_set=0) == approx(WHOLE, abs=1e-4)
    with pytest.raises(BakeError, match="no low mesh with the UV set 2"):
        layout(document.save(), uv_set=2)


def test_instances_are_placed_and_mirrored_and_their_number_has_a_limit():
    document = Document(floor(0.5))
    parts = {"TRANSLATION": [(-2, 0, 0), (2, 0, 0)], "SCALE": [(1, 1, 1), (-2, 1, 1)]}
    attributes = {name: document.accessor(rows) for name, rows in parts.items()}
    document.json["nodes"][0] |= {
        "scale": [1, 3, 1],
        "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}},
    }
    [mesh] = read_meshes(document.save())
    a, b, c = mesh.points[mesh.triangles.T]
    assert (mesh.points.min(axis=0).tolist(), mesh.points.max(axis=0).tolist()) == ([-2.5, -1.5, 0], [3, 1.5, 0])
    assert (np.cross(b - a, c - a)[:, 2] > 0).all()
    document.json["accessors"][-1]["count"] = 10**6
    with pytest.raises(BakeError, match="1,000,000 copies"):
        read_meshes(document.save())


def test_draco_gives_the_maps_of_the_plain_file():
    shape = ball(cuts=12, band=0.8)
    document = Document(shape)
    expected = bake(document.save())
    uvs = (0, 1) + shape.uvs * (1, -1)
    data = DracoPy.encode(shape.points, shape.faces, quantization_bits=20, tex_coord=uvs, normals=shape.normals)
    by_type = {one["attribute_type"]: one["unique_id"] for one in DracoPy.decode(data).attributes}
    ids = {"POSITION": by_type[0], "NORMAL": by_type[1], "TEXCOORD_0": by_type[3]}
    document.primitive["extensions"] = {
        "KHR_draco_mesh_compression": {"bufferView": document.view(data), "attributes": ids}
    }
    for accessor in document.json["accessors"]:
        del accessor["bufferView"]
    assert bake(document.save()).world == approx(expected.world, abs=1e-3)


@pytest.mark.parametrize("extension", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_meshopt_gives_the_maps_of_the_plain_file(extension):
    document = Document(ball(cuts=12, band=0.8))
    expected, plain = bake(document.save()), document.data
    document.data = b""
    document.json["buffers"].append({"byteLength": len(plain)})
    for view, accessor in zip(document.json["bufferViews"], document.json["accessors"], strict=True):
        raw, count = plain[view["byteOffset"] :][: view["byteLength"]], accessor["count"]
        mode = "INDICES" if accessor["type"] == "SCALAR" else "ATTRIBUTES"
        rows = np.frombuffer(raw, np.uint32) if mode == "INDICES" else np.frombuffer(raw, np.uint8).reshape(count, -1)
        packed = bytes(meshopt.encode_gltf_buffer(rows, mode))
        place = {"buffer": 0, "byteOffset": len(document.data), "byteLength": len(packed)}
        view |= {
            "buffer": 1,
            "extensions": {extension: {**place, "byteStride": len(raw) // count, "count": count, "mode": mode}},
        }
        document.data += packed
    assert bake(document.save()).baked.maps == expected.baked.maps


@pytest.mark.parametrize(("mode", "indices"), [(5, [2, 0, 3, 1]), (6, [0, 1, 3, 2])], ids=["strip", "fan"])
def test_strips_fans_and_sparse_accessors(mode, indices):
    document = Document(floor().but(faces=indices))
    document.primitive["mode"] = mode
    document.json["accessors"][0]["sparse"] = {
        "count": 1,
        "indices": {"bufferView": document.view(b"\3"), "componentType": 5121},
        "values": {"bufferView": document.view(np.array([1, 1, 5], "<f4").tobytes())},
    }
    [mesh] = read_meshes(save("a.gltf", gltf(document.json, document.data)))
    a, b, c = mesh.points[mesh.triangles.T]
    assert np.cross(b - a, c - a)[:, 2].tolist() == [4, 4]
    assert mesh.points[:, 2].tolist() == [0, 0, 0, 5]


def test_uvs_that_gltfpack_shrank_need_a_texture_to_tell_their_size():
    document = Document(floor())
    words = np.array([(u * 4095, (1 - v) * 4095) for u, v in floor().uvs], "<u2")
    shape = {"componentType": 5123, "normalized": True, "count": 4, "type": "VEC2"}
    document.json["accessors"].append({"bufferView": document.view(words.tobytes()), **shape})
    document.primitive["attributes"]["TEXCOORD_0"] = len(document.json["accessors"]) - 1
    with pytest.raises(BakeError, match=r"a\.glb: its UV set 0 was shrunk.*-vtf"):
        layout(document.save())
    assert bake(floor(), document.save()).warnings == ""  # a high mesh needs no UVs

    document.material(normalTexture=transformed(scale=[65535 / 4095] * 2))
    assert layout(document.save()) == approx(WHOLE, abs=1e-3)


def fbx_floor(texture):
    """A text FBX of the floor, whose second UV set is the first one mirrored."""
    shape = floor()
    text = fbx(
        [Node("Floor", points=shape.points, faces=shape.faces, layers={"UV": shape.uvs}, texture=texture)]
    ).decode()
    first_set = re.search(r"LayerElementUV: 0 \{.*?\}\n\}\n", text, re.DOTALL)[0]
    mirrored = ",".join(f"{1 - u},{v}" for u, v in shape.uvs)
    second_set = re.sub(r"a: .*", f"a: {mirrored}", first_set).replace("UV: 0 {", 'UV: 1 {\nName: "Mirrored"')
    all_one_material = 'LayerElementMaterial: 0 {\nMappingInformationType: "AllSame"\nMaterials: *1 {\na: 0\n}\n}\n'
    return text.replace(first_set, first_set + second_set + all_one_material)


def test_an_fbx_has_further_uv_sets():
    path = save("a.fbx", fbx_floor(""))
    assert layout(path) == approx(WHOLE, abs=1e-3)
    assert layout(path, uv_set=1) == approx(WHOLE[:, ::-1], abs=1e-3)


def test_an_fbxs_texture_is_found_and_follows_its_own_uv_set():
    save("a.fbm/wood.png", picture())
    text = fbx_floor("D:/art/wood.png")
    assert (quarters(save("a.fbx", text)) == QUARTERS).all()

    on_second_set = text.replace(
        "RelativeF", 'Properties70: {\nP: "UVSet", "KString", "", "", "Mirrored"\n}\nRelativeF'
    )
    assert (quarters(save("a.fbx", on_second_set)) == QUARTERS[:, ::-1]).all()
