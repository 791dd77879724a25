"""Meshes for mesh maps, their files, and the pictures that come back."""

import base64
import json
import struct
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import gpubake


@dataclass
class Shape:
    points: np.ndarray
    faces: object  # rows of vertices
    uvs: np.ndarray = None  # by vertex
    normals: np.ndarray = None
    name: str = "Thing"
    material: str = ""

    def but(self, **changes):
        return replace(self, **changes)

    def moved(self, *by):
        return self.but(points=self.points + by)

    def scaled(self, factor):
        return self.but(points=self.points * factor)

    def flipped(self):
        return self.but(faces=np.fliplr(self.faces), normals=None if self.normals is None else -self.normals)

    def at(self, low, high):
        """With its chart in that part of the atlas."""
        return self.but(uvs=np.add(low, self.uvs * np.subtract(high, low)))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def sheet(place, across=1, up=None, normal=None, **more):
    """`place(u, v)` gives x, y and z. The chart fills the atlas."""
    up = up or across
    u, v = (part.ravel() for part in np.meshgrid(np.linspace(0, 1, across + 1), np.linspace(0, 1, up + 1)))
    first = (np.arange(up)[:, None] * (across + 1) + np.arange(across)).reshape(-1, 1, 1)
    faces = (first + np.array([[0, 1, across + 2], [0, across + 2, across + 1]])).reshape(-1, 3)
    points, normals = (make and np.column_stack(np.broadcast_arrays(*make(u, v), u)[:3]) for make in (place, normal))
    return Shape(points.round(12) + 0.0, faces, np.column_stack([u, v]), normals, **more)


def floor(half=1.0, z=0.0, cuts=1, **more):
    return sheet(lambda u, v: (half * (2 * u - 1), half * (2 * v - 1), z), cuts, normal=lambda *_: (0, 0, 1), **more)


def ball(radius=1.0, cuts=48, band=1.0, **more):
    def normal(u, v):
        turn, tilt = 2 * np.pi * u, np.pi * band * (v - 0.5)
        return np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)

    return sheet(normal, cuts, cuts // 2, normal, **more).scaled(radius)


def cube(half=1.0, **more):
    """With hard edges, and a chart for each side."""
    sides = []
    for number in range(6):
        side = floor(half, half)
        turn = np.roll(np.eye(3), number, axis=1) * [[1], [(-1) ** (number // 3)], [(-1) ** (number // 3)]]
        corner = np.array([number % 3 / 3, number // 3 / 2])
        sides.append(side.but(points=side.points @ turn, normals=side.normals @ turn).at(corner + 0.05, corner + 0.28))
    return joined(*sides).but(**more)


def block(low, high, **more):
    """A box between two corners, laid out like `cube`."""
    shape = cube(0.5, **more)
    return shape.but(points=(shape.points + 0.5) * np.subtract(high, low) + low)


def smoothed(shape):
    """With one normal at each place, as "shade smooth" leaves it."""
    _, place = np.unique(shape.points.round(9), axis=0, return_inverse=True)
    sums = np.zeros_like(shape.points)
    np.add.at(sums, place, shape.normals)
    return shape.but(normals=unit(sums[place]))


def joined(*shapes):
    firsts = np.cumsum([0, *(len(shape.points) for shape in shapes)])
    faces = np.vstack([shape.faces + first for shape, first in zip(shapes, firsts, strict=False)])
    parts = {name: np.vstack([getattr(shape, name) for shape in shapes]) for name in ("points", "uvs", "normals")}
    return Shape(faces=faces, **parts)


def obj(*shapes):
    lines, firsts = [], np.ones(3, int)
    for shape in shapes:
        lines += [f"o {shape.name}"] * bool(shape.name) + [f"usemtl {shape.material}"] * bool(shape.material)
        parts = shape.points, shape.uvs, shape.normals
        for word, rows in zip(("v", "vt", "vn"), parts, strict=True):
            lines += [" ".join([word, *map(repr, row)]) for row in ([] if rows is None else rows.tolist())]
        for face in shape.faces:
            corners = (
                "/".join(str(at + f) * (p is not None) for f, p in zip(firsts, parts, strict=True)) for at in face
            )
            lines.append(" ".join(["f", *(corner.rstrip("/") for corner in corners)]))
        firsts += [0 if rows is None else len(rows) for rows in parts]
    return "\n".join(lines) + "\n"


def gltf_parts(shapes, tangents=None):
    """A document with a node for each shape, and its buffer."""
    document, data = {"asset": {"version": "2.0"}, "bufferViews": [], "accessors": [], "meshes": []}, bytearray()

    def add(rows, kind="<f4"):
        rows = np.asarray(rows, kind)
        document["bufferViews"].append({"buffer": 0, "byteOffset": len(data), "byteLength": rows.nbytes})
        accessor = {"bufferView": len(document["accessors"]), "componentType": 5126 if kind == "<f4" else 5125}
        document["accessors"].append(
            accessor | {"count": len(rows), "type": f"VEC{rows.shape[1]}" if rows.ndim > 1 else "SCALAR"}
        )
        data.extend(rows.tobytes())
        return accessor["bufferView"]

    for shape in shapes:
        uvs = None if shape.uvs is None else (0, 1) + shape.uvs * (1, -1)
        given = {"POSITION": shape.points, "NORMAL": shape.normals, "TEXCOORD_0": uvs, "TANGENT": tangents}
        attributes = {name: add(rows) for name, rows in given.items() if rows is not None}
        document["meshes"].append(
            {"primitives": [{"attributes": attributes, "indices": add(np.ravel(shape.faces), "<u4")}]}
        )
    document["nodes"] = [{"name": shape.name, "mesh": number} for number, shape in enumerate(shapes)]
    return document | {"scenes": [{"nodes": list(range(len(shapes)))}], "buffers": [{"byteLength": len(data)}]}, bytes(
        data
    )


def gltf(document, data):
    uri = f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"
    return json.dumps(document | {"buffers": [{"byteLength": len(data), "uri": uri}]})


def glb(document, data):
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def ply(shape, binary=True):
    given = {"x y z": shape.points, "nx ny nz": shape.normals, "s t": shape.uvs}
    given = {names: rows for names, rows in given.items() if rows is not None}
    head = [f"ply\nformat {'binary_little_endian' if binary else 'ascii'} 1.0\nelement vertex {len(shape.points)}"]
    head += [f"property float {name}" for names in given for name in names.split()]
    head += [f"element face {len(shape.faces)}\nproperty list uchar int vertex_indices\nend_header\n"]
    rows, faces = np.hstack(list(given.values())).astype("<f4"), [[len(face), *map(int, face)] for face in shape.faces]
    if binary:
        return "\n".join(head).encode() + rows.tobytes() + b"".join(struct.pack(f"<B{f[0]}i", *f) for f in faces)
    return "\n".join(head) + "".join(" ".join(map(str, row)) + "\n" for row in rows.tolist() + faces)


def stl(shape):
    records = np.zeros(len(shape.faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    records["corners"] = shape.points[shape.faces]
    return bytes(80) + struct.pack("<I", len(records)) + records.tobytes()


def pixels(png):
    """RGBA as stored, with v = 0 in the first row. Pillow would drop the low bytes of 16 bits."""
    width, height, bits = struct.unpack_from(">IIB", png, 16)
    rows = np.frombuffer(zlib.decompress(png[41:-16]), np.uint8).reshape(height, -1)
    assert (rows[:, 0] == 2).all()
    return rows[:, 1:].cumsum(axis=0, dtype=np.uint8).view(f">u{bits // 8}").reshape(height, width, 4)[::-1]


class Maps:
    """One set of a bake. An attribute is that map's values at every texel, in its own units."""

    def __init__(self, baked, mesh=None, tile=0):
        self.baked, self.warnings = baked, "\n".join(baked.warnings)
        self.files = {one.usage: one for one in baked.maps if mesh in (None, one.mesh) and one.tile == tile}

    def stored(self, usage):
        return pixels(self.files[usage].png)[..., :3].astype(int)

    def scale(self, usage):
        return self.files[usage].scale

    @property
    def covered(self):
        """Or padded."""
        return self.stored("id").any(axis=2)

    def __getattr__(self, usage):
        values = self.stored(usage) / (2**self.baked.settings.bits - 1)
        if usage in ("height", "curvature"):
            return (2 * values[..., 0] - 1) * self.scale(usage)
        if usage == "thickness":
            return values[..., 0] * self.files[usage].depth
        return values if usage in ("position", "color") else values[..., 0] if usage == "ao" else 2 * values - 1


def save(name, content):
    """Shapes become an OBJ file. A path, or a tuple of paths, is left as it is."""
    if content is None or isinstance(content, Path | tuple):
        return content
    if not isinstance(content, str | bytes):
        content = obj(*(content if isinstance(content, list) else [content]))
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def bake(low, high=None, cage=None, **options):
    """In the working folder; small, in 16 bits and without padding, unless `options` say otherwise."""
    options = {"resolution": 32, "bits": 16, "gutter": 0, "background": "plain", **options}
    fields = gpubake.MeshMapSettings.__dataclass_fields__
    settings = gpubake.MeshMapSettings(**{name: options.pop(name) for name in list(options) if name in fields})
    files = save("low.obj", low), save("high.obj", high)
    return Maps(gpubake.bake_mesh_maps(*files, settings, cage=save("cage.obj", cage), device="cpu", **options))


def centres(side):
    """u and v of each texel."""
    return np.meshgrid(*[(np.arange(side) + 0.5) / side] * 2)


def diagonal(*shapes):
    return np.linalg.norm(np.ptp(np.vstack([shape.points for shape in shapes]), axis=0))


def hills(cuts=60, height=0.06, **more):
    """A high mesh for `floor`, whose slopes differ along x and y. Near its middle it rises by `height`."""
    return sheet(lambda u, v: (2 * u - 1, 2 * v - 1, height * np.sin(15 * u) ** 2 * np.sin(8 * v) ** 2), cuts, **more)
