"""The program that parses FBX and OBJ files with the library ufbx, and sends back plain data. `parsers.py` runs it.

    worker.py <the folder that holds ufbx> <a member of ufbx.IndexErrorHandling>

It answers requests until its standard input ends. Numbers are little-endian.

    request   u64 size, bool is OBJ, bool wants clips, bool wants materials, an unused byte, f32 time limit in
              seconds; the file's bytes
    reply     u64 size; a dict in `marshal` format, either {"content": ...} or {"failure": <why>}

A request gets one reply for the scene and then, if wanted, one for the list of *clips*, which are its animations.
In the content, each `Fbx...` class of `records.py` is a dict with that class's fields: the program imports nothing of
gpubake, so that it starts quickly.

The `ufbx` module hands out objects that it does not own, and crashes when they are dropped or a scene is freed. So
every such object goes through `_keep`, no scene is ever freed, and the process ends without cleaning up.
"""

import ctypes
import faulthandler
import marshal
import os
import signal
import struct
import sys
from array import array
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

# `parsers.py` has its own copy of these two.
_REQUEST_HEADER = struct.Struct("<Q???xf")
_REPLY_HEADER_BYTES = 8

# The sizes of ufbx's C types. `arrays.py` gives their layouts.
_DOUBLE_BYTES = 8
_INDEX_BYTES = 4
_FACE_BYTES = 8
_SKIN_VERTEX_BYTES = 16
_SKIN_WEIGHT_BYTES = 16
_VECTOR_KEY_BYTES = 40
_QUATERNION_KEY_BYTES = 48

_ATTRIBUTE_WIDTHS = {"position": 3, "normal": 3, "tangent": 3, "bitangent": 3, "uv": 2, "color": 4}
_NODE_MATRICES = ("node_to_parent", "node_to_world", "geometry_to_node", "geometry_to_world")

_CListHeader = ctypes.c_size_t * 2  # the address of a list's items, and their number
_C_LIST_HEADER_BYTES = ctypes.sizeof(_CListHeader)


class _UfbxBakedNode(NamedTuple):
    """The fields of a C `ufbx_baked_node` that `_BAKED_NODE_LAYOUT` reads: where a moved node's keys lie."""

    node_id: int
    translations_address: int
    translation_count: int
    rotations_address: int
    rotation_count: int
    scales_address: int
    scale_count: int


_BAKED_NODE_LAYOUT = struct.Struct("I12x6N")  # the 12 bytes between the id and the three lists are not needed

_never_dropped: list[Any] = []


def _keep(ufbx_object: Any) -> Any:
    """Hold an object until the process ends, and return it."""
    _never_dropped.append(ufbx_object)
    return ufbx_object


def _field(owner: Any, name: str) -> Any:
    """The safe form of `owner.name`, for a field that is not a plain number or string."""
    return _keep(getattr(owner, name))


def _items(owner: Any, name: str) -> list[Any]:
    """The safe form of `list(owner.name)`."""
    items = _field(owner, name)
    return [_keep(items[index]) for index in range(len(items))]


def _raw_items(owner: Any, name: str, item_bytes: int) -> bytes:
    """A copy of the C array behind the list `owner.name`.

    Fetching the items one by one through Python takes longer than parsing the file. The array's address and length are
    the last fields of the list's Python object, which is why gpubake pins the version of the module.
    """
    items = _field(owner, name)
    object_end = id(items) + type(items).__basicsize__
    address, count = _CListHeader.from_address(object_end - _C_LIST_HEADER_BYTES)
    if count != len(items):
        raise TypeError("this is not the version of the ufbx module that gpubake is written for")
    return ctypes.string_at(address, count * item_bytes) if count else b""


def _matrix(owner: Any, name: str) -> list[float]:
    """The 12 numbers of the matrix `owner.name`, column by column."""
    return [number for column in _field(owner, name) for number in column]


def _export_attributes(owner: Any, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """By name, the fields of an `FbxAttribute` for each of the named attributes that a mesh or a UV set has."""
    attributes = {}
    for name in names:
        attribute = _field(owner, f"vertex_{name}")
        if attribute.exists:
            width = _ATTRIBUTE_WIDTHS[name]
            attributes[name] = {
                "width": width,
                "values": _raw_items(attribute, "values", _DOUBLE_BYTES * width),
                "indices": _raw_items(attribute, "indices", _INDEX_BYTES),
            }
    return attributes


def _export_further_uv_sets(mesh: Any) -> dict[str, dict[str, Any]]:
    """The attributes of a mesh's UV sets after the first, each with its set's number: "uv1", "tangent1" and so on."""
    attributes = {}
    for number, uv_set in enumerate(_items(mesh, "uv_sets")[1:], start=1):
        for name, fields in _export_attributes(uv_set, ("uv", "tangent", "bitangent")).items():
            attributes[f"{name}{number}"] = fields
    return attributes


def _export_texture(ufbx: Any, texture: Any) -> dict[str, Any]:
    """The fields of an `FbxTexture`."""
    return {
        "path": texture.relative_filename or texture.filename,
        "content": bytes(texture.content),
        "uv_set": texture.uv_set,
        "uv_transform": _matrix(texture, "uv_to_texture") if texture.has_uv_transform else None,
        "is_clamped": [_field(texture, name) == ufbx.WrapMode.CLAMP for name in ("wrap_u", "wrap_v")],
    }


def _export_material(ufbx: Any, material: Any) -> dict[str, Any]:
    """The fields of an `FbxMaterial`. Of a layered texture, only the first picture counts."""
    base_color = _field(_field(material, "pbr"), "base_color")
    texture = _field(base_color, "texture")
    pictures = _items(texture, "file_textures") if texture else []
    return {
        "name": material.name,
        "color": list(_field(base_color, "value_vec4"))[:3] if base_color.has_value else None,
        "texture": _export_texture(ufbx, pictures[0]) if pictures else None,
    }


def _export_skin(skin: Any) -> dict[str, Any]:
    """The fields of an `FbxSkin`. A *cluster* is FBX's word for one bone of a skin, with its bind matrix."""
    bones = []
    bind_matrices = array("d")
    for cluster in _items(skin, "clusters"):
        bone = _field(cluster, "bone_node")
        bones.append(bone.name if bone else None)
        bind_matrices.extend(_matrix(cluster, "geometry_to_bone"))
    return {
        "bones": bones,
        "bind_matrices": bind_matrices.tobytes(),
        "spans": _raw_items(skin, "vertices", _SKIN_VERTEX_BYTES),
        "influences": _raw_items(skin, "weights", _SKIN_WEIGHT_BYTES),
    }


def _has_smoothing(mesh: Any) -> bool:
    return any(len(_field(mesh, name)) for name in ("face_smoothing", "edge_smoothing"))


def _export_mesh(mesh: Any, wants_materials: bool) -> dict[str, Any]:
    """The fields of an `FbxMesh`. Of several skins, only the first counts."""
    material_parts = _items(mesh, "material_parts")
    skins = _items(mesh, "skin_deformers")
    attributes = _export_attributes(mesh, _ATTRIBUTE_WIDTHS)
    return {
        "attributes": attributes | _export_further_uv_sets(mesh) if wants_materials else attributes,
        "uv_set_names": [uv_set.name for uv_set in _items(mesh, "uv_sets")] if wants_materials else [],
        "faces": _raw_items(mesh, "faces", _FACE_BYTES),
        "faces_by_material": b"".join(_raw_items(part, "face_indices", _INDEX_BYTES) for part in material_parts),
        "material_ids": [material.typed_id for material in _items(mesh, "materials")],
        "face_materials": _raw_items(mesh, "face_material", _INDEX_BYTES),
        "has_generated_normals": mesh.generated_normals,
        "has_shading": "normal" in attributes and (not mesh.generated_normals or _has_smoothing(mesh)),
        "skin": _export_skin(skins[0]) if skins else None,
    }


def _diffuse_texture(ufbx: Any, node: Any) -> str:
    """The path of the last image file that is bound to the diffuse colour of a node's first material, or else ""."""
    materials = _items(node, "materials")
    if not materials:
        return ""
    for binding in reversed(_items(materials[0], "textures")):
        if binding.material_prop != "DiffuseColor":
            continue
        texture = _field(binding, "texture")
        if texture and _field(texture, "type") == ufbx.TextureType.FILE:
            path: str = texture.filename
            return path
    return ""


def _has_disabled_rotation(ufbx: Any, node: Any) -> bool:
    """Whether a node has a rotation order, a pre-rotation or a post-rotation that the file switches off."""
    properties = _field(node, "props")
    is_active = ufbx.find_int(properties, "RotationActive", 1)
    if is_active and not ufbx.find_int(properties, "RotationSpaceForLimitOnly", 0):
        return False

    for name in ("PreRotation", "PostRotation"):
        rotation = _keep(ufbx.find_prop(properties, name))
        if rotation and any(_field(rotation, "value_vec4")[:3]):
            return True
    return bool(_field(node, "rotation_order") != ufbx.RotationOrder.XYZ)


def _export_scene(ufbx: Any, scene: Any, wants_materials: bool) -> dict[str, Any]:
    """The fields of an `FbxScene`."""
    nodes: list[dict[str, Any]] = []
    matrices = array("d")
    meshes = {}

    pending = [(_field(scene, "root_node"), -1)]  # a stack of nodes, each with the index of its parent
    while pending:
        node, parent = pending.pop()
        index = len(nodes)
        pending += [(child, index) for child in reversed(_items(node, "children"))]

        mesh = _field(node, "mesh")
        has_triangles = bool(mesh and mesh.num_triangles)
        if has_triangles and mesh.typed_id not in meshes:
            meshes[mesh.typed_id] = _export_mesh(mesh, wants_materials)
        nodes.append(
            {
                "id": node.typed_id,
                "name": node.name,
                "parent": parent,
                "mesh_id": mesh.typed_id if has_triangles else None,
                "texture": _diffuse_texture(ufbx, node) if has_triangles else "",
                "has_disabled_rotation": _has_disabled_rotation(ufbx, node),
            }
        )
        for name in _NODE_MATRICES:
            matrices.extend(_matrix(node, name))

    materials = _items(scene, "materials") if wants_materials else []
    return {
        "materials": {material.typed_id: _export_material(ufbx, material) for material in materials},
        "nodes": nodes,
        "matrices": matrices.tobytes(),
        "meshes": meshes,
        "clip_count": len(_field(scene, "anim_stacks")),
        "metres_per_unit": _field(scene, "settings").unit_meters,
    }


def _export_clip(ufbx: Any, scene: Any, stack: Any) -> dict[str, Any]:
    """The fields of the `FbxClip` for one of a scene's animation stacks.

    ufbx *bakes* the stack, which in its terms is to resample the curves into keys of translation, rotation and scale.
    """
    baked = _keep(ufbx.bake_anim(scene, _field(stack, "anim"), trim_start_time=True))
    raw_nodes = _raw_items(baked, "nodes", _BAKED_NODE_LAYOUT.size)

    node_ids = []
    key_counts = []
    vector_keys = []
    quaternion_keys = []
    for node in map(_UfbxBakedNode._make, _BAKED_NODE_LAYOUT.iter_unpack(raw_nodes)):
        node_ids.append(node.node_id)
        key_counts += [node.translation_count, node.rotation_count, node.scale_count]
        vector_keys.append(ctypes.string_at(node.translations_address, node.translation_count * _VECTOR_KEY_BYTES))
        vector_keys.append(ctypes.string_at(node.scales_address, node.scale_count * _VECTOR_KEY_BYTES))
        quaternion_keys.append(ctypes.string_at(node.rotations_address, node.rotation_count * _QUATERNION_KEY_BYTES))

    return {
        "name": stack.name,
        "start": baked.playback_time_begin,
        "duration": baked.playback_duration,
        "node_ids": node_ids,
        "key_counts": key_counts,
        "vector_keys": b"".join(vector_keys),
        "quaternion_keys": b"".join(quaternion_keys),
    }


def _export_clips(ufbx: Any, scene: Any) -> list[dict[str, Any]]:
    return [_export_clip(ufbx, scene, stack) for stack in _items(scene, "anim_stacks")]


def _send(reply: dict[str, Any]) -> None:
    data = marshal.dumps(reply)
    sys.stdout.buffer.writelines([len(data).to_bytes(_REPLY_HEADER_BYTES, "little"), data])
    sys.stdout.buffer.flush()


def _failure_reply(error: Exception) -> dict[str, Any]:
    return {"failure": str(error) or "it needs more memory than there is"}  # a MemoryError has no text


def _may_have_smoothing(obj: bytes) -> bool:
    """Whether an OBJ file may have an `s` statement, without which all its faces are flat."""
    offset = obj.find(b"s")  # few lines have the letter at all
    while offset >= 0:
        is_inside_word = obj[max(offset - 1, 0) : offset].isalnum() or obj[offset + 1 : offset + 2].isalnum()
        if not is_inside_word:
            return True
        offset = obj.find(b"s", offset + 1)
    return False


def _answer_request(
    ufbx: Any, options: dict[str, Any], data: bytes, is_obj: bool, wants_clips: bool, wants_materials: bool
) -> None:
    """Parse one file, and send its replies. The scene's goes first, so that a crash in the clips does not lose it."""
    exporters: list[Any] = [partial(_export_scene, wants_materials=wants_materials)]
    if wants_clips:
        exporters.append(_export_clips)
    options = options | {
        "file_format": ufbx.FileFormat.OBJ if is_obj else ufbx.FileFormat.UNKNOWN,
        "ignore_embedded": not wants_materials,
        # To generate normals ufbx sorts all edges, which takes longer than parsing. Flat ones need none of that.
        "generate_missing_normals": not is_obj or _may_have_smoothing(data),
    }
    try:
        scene = _keep(ufbx.load_memory(data, **options))
    except (ufbx.UfbxError, MemoryError) as error:
        for _ in exporters:
            _send(_failure_reply(error))
        return

    for export in exporters:
        try:
            reply = {"content": export(ufbx, scene)}
        except (ufbx.UfbxError, MemoryError) as error:
            reply = _failure_reply(error)
        _send(reply)


def _set_time_limit(seconds: float) -> None:
    """End this process after so many seconds. With 0, cancel the limit.

    Both ways work while ufbx holds the GIL. Only Windows, which has no SIGALRM, uses `faulthandler`: that starts a
    thread each time, which is slow.
    """
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _serve(ufbx: Any, index_handling: str) -> None:
    """Answer requests until standard input ends."""
    options = {
        "clean_skin_weights": True,
        "normalize_normals": True,
        "normalize_tangents": True,
        "index_error_handling": ufbx.IndexErrorHandling[index_handling],
    }
    while header := sys.stdin.buffer.read(_REQUEST_HEADER.size):
        size, is_obj, wants_clips, wants_materials, time_limit = _REQUEST_HEADER.unpack(header)
        data = sys.stdin.buffer.read(size)
        _set_time_limit(time_limit)
        _answer_request(ufbx, options, data, is_obj, wants_clips, wants_materials)
        _set_time_limit(0)


def _main(ufbx_folder: str, index_handling: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent, whose end closes our input
    if sys.platform != "win32":  # the time limit needs SIGALRM, which may have been inherited ignored or blocked
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])

    sys.path.append(ufbx_folder)
    _serve(__import__("ufbx"), index_handling)
    os._exit(0)  # a normal exit would drop the kept objects, and crash


if __name__ == "__main__":
    _main(*sys.argv[1:])
