"""An FBX or OBJ file as the C library ufbx has parsed it, in a worker process.

Large arrays are bytes, copied from the library's memory, and `arrays.py` decodes them. This module must not import
NumPy: the model bakers start a worker process first, so that it gets ready while NumPy is being imported.

A *corner* is one vertex of one face, and a mesh numbers its corners face by face. A matrix is 12 doubles: the four
columns of a 3 x 4 affine transform, of which the last is the translation. An *id* is ufbx's number for an element
among those of its type.
"""

from typing import Any, NamedTuple

from gpubake.errors import BakeError

_FACE_BYTES = 8  # of a row of `FbxMesh.faces`


class FbxNode(NamedTuple):
    """One node of a file's tree, such as a bone or the holder of a mesh."""

    id: int
    name: str
    parent: int  # an index into `FbxScene.nodes`; -1 for the root
    mesh_id: int | None  # None unless it has a mesh with triangles
    texture: str  # the path of its mesh's diffuse texture, as the file has it; empty if there is none
    has_disabled_rotation: bool  # see `FbxScene.check_rotations`


class FbxAttribute(NamedTuple):
    """Something that each corner of a mesh has, such as a normal: a table of values, and an index into it for each."""

    width: int  # the number of components in a value
    values: bytes  # (values, width) float64
    indices: bytes  # (corners,) uint32


class FbxSkin(NamedTuple):
    """The binding of a mesh's positions to bones. A *slot* is an index into `bones`."""

    bones: list[str | None]  # the names of their nodes; None for a slot that is linked to no node
    bind_matrices: bytes  # for each slot, the matrix from the mesh's space to the bone's
    spans: bytes  # for each position, a `ufbx_skin_vertex`: its first entry in `influences`, and how many it has
    influences: bytes  # each a `ufbx_skin_weight`: a slot and a weight


class FbxTexture(NamedTuple):
    """A picture that a material uses."""

    path: str  # as the file has it
    content: bytes  # the picture's file, if it is embedded; else empty
    uv_set: str  # the name of the UV set that looks it up; may be empty
    uv_transform: list[float] | None  # a matrix that takes a UV to its place in the picture
    is_clamped: list[bool]  # along u and v; else it repeats


class FbxMaterial(NamedTuple):
    """A material's name and base colour. That of an OBJ has only a name, since the rest is in another file."""

    name: str
    color: list[float] | None  # red, green and blue, from 0 to 1
    texture: FbxTexture | None


class FbxMesh(NamedTuple):
    """A polygon mesh, which several nodes may share.

    If materials were asked for, each UV set after the first adds attributes with its number, such as "uv1".
    """

    attributes: dict[str, FbxAttribute]  # "position", and any of "normal", "tangent", "bitangent", "uv" and "color"
    uv_set_names: list[str]  # empty unless materials were asked for
    faces: bytes  # (faces, 2) uint32: each face's first corner, and its number of corners
    faces_by_material: bytes  # uint32: the faces' indices, grouped by material
    material_ids: list[int]
    face_materials: bytes  # (faces,) uint32: indices into `material_ids`; may be empty
    has_generated_normals: bool  # the file has none, so ufbx computed them. An OBJ that is all flat gets none
    has_shading: bool  # the file has normals, or says which edges are smooth
    skin: FbxSkin | None


class FbxScene(NamedTuple):
    """A file's nodes and meshes."""

    nodes: list[FbxNode]  # depth first: each node is followed by all that are below it
    matrices: bytes  # four for each node: node to parent, node to world, geometry to node, and geometry to world
    meshes: dict[int, FbxMesh]  # by id
    materials: dict[int, FbxMaterial]  # by id; empty unless they were asked for
    clip_count: int  # known even if the clips were not asked for
    metres_per_unit: float

    def face_count(self) -> int:
        """The number of faces in all meshes. A mesh that several nodes share counts once."""
        return sum(len(mesh.faces) for mesh in self.meshes.values()) // _FACE_BYTES

    def check_rotations(self) -> None:
        """Raise `BakeError` if a node has a rotation setting that the file disables, but ufbx would apply."""
        for node in self.nodes:
            if node.has_disabled_rotation:
                raise BakeError(
                    f"the node {node.name!r} has a rotation order, or a pre- or post-rotation, that RotationActive or "
                    "RotationSpaceForLimitOnly switches off; gpubake would apply it, so reset it or switch it on"
                )


class FbxClip(NamedTuple):
    """One animation (a "take" in FBX), whose curves ufbx has turned into keys that can be interpolated linearly.

    Each moved node has three tracks of keys: translation, rotation and scale, in that order.
    """

    name: str
    start: float  # of its playback range, in seconds
    duration: float  # in seconds; 0 if the take has no range
    node_ids: list[int]  # of the nodes that it moves
    key_counts: list[int]  # for each track
    vector_keys: bytes  # of the translation and scale tracks, in order; each a `ufbx_baked_vec3`: seconds, x, y, z
    quaternion_keys: bytes  # of the rotation tracks; each a `ufbx_baked_quat`: seconds, x, y, z, w


class FbxFile(NamedTuple):
    """All that was read from one file. Its scene is usable even if its clips could not be read."""

    scene: FbxScene
    clips: list[FbxClip]  # empty if they were not asked for, or could not be read
    clips_failure: str | None  # why they could not be read


def scene_from_reply(fields: dict[str, Any]) -> FbxScene:
    """Turn a scene as the worker sends it, with a dict in place of each record, into records. Changes `fields`."""
    fields["nodes"] = [FbxNode(**node) for node in fields["nodes"]]
    fields["meshes"] = {mesh_id: _mesh_from_reply(mesh) for mesh_id, mesh in fields["meshes"].items()}
    fields["materials"] = {number: _material_from_reply(one) for number, one in fields["materials"].items()}
    return FbxScene(**fields)


def _material_from_reply(fields: dict[str, Any]) -> FbxMaterial:
    if fields["texture"] is not None:
        fields["texture"] = FbxTexture(**fields["texture"])
    return FbxMaterial(**fields)


def _mesh_from_reply(fields: dict[str, Any]) -> FbxMesh:
    fields["attributes"] = {name: FbxAttribute(**attribute) for name, attribute in fields["attributes"].items()}
    if fields["skin"] is not None:
        fields["skin"] = FbxSkin(**fields["skin"])
    return FbxMesh(**fields)
