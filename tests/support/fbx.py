"""Writes text FBX 7.4 files, and makes characters to put in them."""

from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

_SECOND = 46_186_158_000
_CHANNELS = {"T": "Lcl Translation", "R": "Lcl Rotation", "S": "Lcl Scaling"}


@dataclass
class Node:
    name: str
    parent: str = ""
    move: tuple = (0, 0, 0)
    turn: tuple = (0, 0, 0)  # degrees
    scale: tuple = (1, 1, 1)
    points: object = None
    faces: object = None
    skin: dict = field(default_factory=dict)  # by bone, a weight for each point
    layers: dict = field(default_factory=dict)  # "UV", "Normal", "Color" and so on: a row for each point
    texture: str = ""
    extra: str = ""  # further properties

    def rigid(self):
        return replace(self, skin={})


@dataclass
class Take:
    name: str
    duration: float
    curves: dict  # by (node, "T" or "R" or "S"): times, and a row of three for each
    start: float = 0


def _array(name, values):
    values = np.ravel(values).tolist()
    return f"{name}: *{len(values)} {{\na: {','.join(map(str, values))}\n}}\n"


def rest_matrix(node):
    """As usual in mathematics: row, then column."""
    (cx, cy, cz), (sx, sy, sz) = np.cos(np.radians(node.turn)), np.sin(np.radians(node.turn))
    matrix = np.eye(4)
    about = [[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]], [[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]]
    matrix[:3, :3] = np.array(about[0]) @ about[1] @ [[1, 0, 0], [0, cx, -sx], [0, sx, cx]] * node.scale
    matrix[:3, 3] = node.move
    return matrix


def _geometry(node):
    corners = [c if at < len(face) - 1 else ~c for face in node.faces for at, c in enumerate(map(int, face))]
    text = _array("Vertices", node.points) + _array("PolygonVertexIndex", corners)
    for kind, rows in node.layers.items():
        text += f'LayerElement{kind}: 0 {{\nMappingInformationType: "ByVertice"\nReferenceInformationType: "Direct"\n'
        text += _array("UV" if kind == "UV" else f"{kind}s", rows) + "}\n"
    if "Tangent" in node.layers:  # only a layer ties them to the UVs
        elements = (f'LayerElement: {{\nType: "LayerElement{kind}"\nTypedIndex: 0\n}}\n' for kind in node.layers)
        text += f"Layer: 0 {{\n{''.join(elements)}}}\n"
    return text


def fbx(nodes, takes=()):
    objects, links, ids, numbers, world = [], [], {"": 0}, count(1000), {"": np.eye(4)}

    def add(kind, name, subtype, body="", to=None, slot=""):
        objects.append(f'{kind}: {(number := next(numbers))}, "{name}", "{subtype}" {{\n{body}}}\n')
        if to is not None:
            links.append(f'C: "OP",{number},{to},"{slot}"\n' if slot else f'C: "OO",{number},{to}\n')
        return number

    own = []
    for node in nodes:
        values = zip(_CHANNELS.values(), (node.move, node.turn, node.scale), strict=True)
        rows = "".join(f'P: "{name}", "{name}", "", "A",{",".join(map(str, row))}\n' for name, row in values)
        body = f'Properties70: {{\n{rows}P: "InheritType", "enum", "", "",1\n{node.extra}\n}}\n'
        own.append(
            add("Model", f"Model::{node.name}", "Mesh" if node.faces is not None else "Null", body, ids[node.parent])
        )
        ids[node.name], world[node.name] = own[-1], world[node.parent] @ rest_matrix(node)
    for number, node in zip(own, nodes, strict=True):
        if node.faces is None:
            continue
        mesh = add("Geometry", "Geometry::", "Mesh", _geometry(node), number)
        if node.texture:
            material = add("Material", "Material::skin", "", "", number)
            add("Texture", "Texture::skin", "", f'RelativeFilename: "{node.texture}"\n', material, "DiffuseColor")
        skin = node.skin and add("Deformer", "Deformer::", "Skin", "", mesh)
        for bone, weights in node.skin.items():
            used = np.flatnonzero(weights)
            body = _array("Indexes", used) + _array("Weights", np.take(weights, used))
            body += _array("Transform", (np.linalg.inv(world[bone]) @ world[node.name]).T)
            cluster = add("Deformer", "SubDeformer::", "Cluster", body + _array("TransformLink", world[bone].T), skin)
            links.append(f'C: "OO",{ids[bone]},{cluster}\n')
    for take in takes:
        ends = {"LocalStart": take.start, "LocalStop": take.start + take.duration}
        rows = "".join(f'P: "{name}", "KTime", "Time", "",{round(time * _SECOND)}\n' for name, time in ends.items())
        stack = add("AnimationStack", f"AnimStack::{take.name}", "", f"Properties70: {{\n{rows}}}\n")
        layer = add("AnimationLayer", "AnimLayer::", "", "", stack)
        for (name, channel), (times, values) in take.curves.items():
            group = add("AnimationCurveNode", f"AnimCurveNode::{channel}", "", "", ids[name], _CHANNELS[channel])
            links.append(f'C: "OO",{group},{layer}\n')
            body = _array("KeyTime", [round(time * _SECOND) for time in times])
            linear = (
                _array("KeyAttrFlags", [4])
                + _array("KeyAttrDataFloat", [0] * 4)
                + _array("KeyAttrRefCount", [len(times)])
            )
            for axis, column in zip("XYZ", np.transpose(values), strict=True):
                add(
                    "AnimationCurve",
                    "AnimCurve::",
                    "",
                    body + _array("KeyValueFloat", column) + linear,
                    group,
                    f"d|{axis}",
                )
    head = "; FBX 7.4.0 project file\nFBXHeaderExtension: {\nFBXVersion: 7400\n}\n"
    return f"{head}Objects: {{\n{''.join(objects)}}}\nConnections: {{\n{''.join(links)}}}\n".encode()


def box(name="Box", size=1.0, centre=(0, 0, 0), **more):
    points = (np.arange(8)[:, None] >> np.arange(3) & 1) * size - size / 2 + centre
    faces = [(0, 2, 3, 1), (4, 5, 7, 6), (0, 1, 5, 4), (2, 6, 7, 3), (0, 4, 6, 2), (1, 3, 7, 5)]
    return Node(name, points=points, faces=faces, **more)


def character(seed=0, vertices=200, bones=6, clips=2, keys=9):
    """A tube round each bone of a tree, blended with the bones above it, and clips of about a second."""
    random, sides = np.random.default_rng(seed), max(3, int((vertices / bones) ** 0.5))
    rings, parents = max(2, vertices // bones // sides), [max(-1, b - 1 - 3 * (b % 4 == 0)) for b in range(bones)]
    nodes, world, points, faces = [], [], [], []
    weights, (ring, side) = np.zeros((bones, bones, rings * sides)), np.divmod(np.arange(rings * sides), sides)
    for bone, parent in enumerate(parents):
        turn = tuple(random.uniform(-50, 50, 3).round(2))
        nodes.append(Node(f"Bone{bone}", f"Bone{parent}" if parent >= 0 else "", (0, 0.3, 0), turn))
        world.append((world[parent] if parent >= 0 else np.eye(4)) @ rest_matrix(nodes[-1]))
        radius, angle, along = random.uniform(0.06, 0.09, len(ring)), side * 2 * np.pi / sides, ring / (rings - 1)
        points.append(
            np.stack([radius * np.cos(angle), 0.3 * along, radius * np.sin(angle), 1 + 0 * ring]).T @ world[-1].T
        )
        a = np.arange((rings - 1) * sides)
        b = a // sides * sides + (a + 1) % sides
        faces += (np.stack([a, a + sides, b, b, a + sides, b + sides], 1).reshape(-1, 3) + bone * len(ring)).tolist()
        weights[bone, bone] = 0.5 + along
        weights[max(parent, 0), bone] += (0.5 - along).clip(0)
        weights[max(parents[max(parent, 0)], 0), bone] += (0.2 - along).clip(0)
    skin = {node.name: row.ravel().round(4) for node, row in zip(nodes, weights, strict=True)}
    takes = []
    for clip in range(clips):
        times = np.linspace(0, duration := 0.8 + 0.1 * (clip % 7), keys)

        def wave(size, times=times):
            return (size * np.sin(times[:, None] * random.uniform(2, 8, 3) + random.uniform(0, 6, 3))).round(3)

        curves = {(node.name, "R"): (times, wave(25) + node.turn) for node in nodes}
        takes.append(Take(f"Clip{clip}", duration, curves | {("Bone0", "T"): (times, wave(0.2))}))
    points = np.concatenate(points)[:, :3].round(5)
    normals = {"Normal": np.tile([0, 1, 0], (len(points), 1))}
    return [*nodes, Node("Body", points=points, faces=faces, skin=skin, layers=normals)], takes
