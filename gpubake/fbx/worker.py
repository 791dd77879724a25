"""A program that reads FBX and OBJ files with ufbx, and sends back plain data. It imports nothing of gpubake.

The `ufbx` module hands out objects that it does not own, and crashes when they are dropped or a scene is freed. So
every object is kept, no scene is ever freed, and the process ends without cleaning up.

Its arguments are the folder that holds `ufbx`, and one of its ways with a bad index. A request is a file's bytes,
whether it is OBJ, whether its clips are wanted, and a time limit. The answers are the scene and then, if wanted, the
clips; a string is a reason for failing.
"""

import ctypes
import faulthandler
import marshal
import os
import signal
import struct
import sys
from array import array
from collections.abc import Callable
from functools import partial
from typing import Any

_ATTRIBUTES = {"position": 3, "normal": 3, "tangent": 3, "bitangent": 3, "uv": 2, "color": 4}
_BAKED_NODE = struct.Struct("I12x6N")  # its node's number; the address and count of each kind of key
_VECTOR_KEY, _QUATERNION_KEY = 40, 48  # bytes: doubles for the time and the value, and flags

_kept: list[Any] = []


def _own(thing: Any) -> Any:
    _kept.append(thing)
    return thing


def _get(thing: Any, name: str) -> Any:
    return _own(getattr(thing, name))


def _each(thing: Any, name: str) -> list[Any]:
    items = _get(thing, name)
    return [_own(items[at]) for at in range(len(items))]


def _memory(thing: Any, name: str, item_size: int) -> bytes:
    """A list's items as ufbx holds them. Through Python, one by one, they take longer than parsing the file."""
    items = _get(thing, name)
    address, count = (ctypes.c_size_t * 2).from_address(id(items) + type(items).__basicsize__ - 16)  # its last fields
    if count != len(items):
        raise TypeError("this is not the version of the ufbx module that gpubake is written for")
    return ctypes.string_at(address, count * item_size) if count else b""


def _matrix(thing: Any, name: str) -> list[float]:
    return [number for column in _get(thing, name) for number in column]


def _mesh(mesh: Any) -> dict[str, Any]:
    attributes = {name: _get(mesh, f"vertex_{name}") for name in _ATTRIBUTES}
    result: dict[str, Any] = {
        name: (_memory(attribute, "values", 8 * _ATTRIBUTES[name]), _memory(attribute, "indices", 4))
        for name, attribute in attributes.items()
        if attribute.exists
    }
    result["faces"] = _memory(mesh, "faces", 8)
    result["order"] = b"".join(_memory(part, "face_indices", 4) for part in _each(mesh, "material_parts"))
    result["materials"] = [m.typed_id for m in _each(mesh, "materials")], _memory(mesh, "face_material", 4)
    result["generated_normals"] = mesh.generated_normals
    result["has_shading"] = not mesh.generated_normals or any(
        len(_get(mesh, name)) for name in ("face_smoothing", "edge_smoothing")
    )
    for skin in _each(mesh, "skin_deformers")[:1]:
        clusters = _each(skin, "clusters")
        bones = [bone and bone.name for bone in (_get(cluster, "bone_node") for cluster in clusters)]
        offsets = array("d", [number for cluster in clusters for number in _matrix(cluster, "geometry_to_bone")])
        result["skin"] = bones, offsets.tobytes(), _memory(skin, "vertices", 16), _memory(skin, "weights", 16)
    return result


def _texture(ufbx: Any, node: Any) -> str:
    slots = [slot for material in _each(node, "materials")[:1] for slot in _each(material, "textures")]
    textures = [_get(slot, "texture") for slot in slots if slot.material_prop == "DiffuseColor"]
    return next((t.filename for t in reversed(textures) if t and _get(t, "type") == ufbx.TextureType.FILE), "")


def _has_idle_rotation(ufbx: Any, node: Any) -> bool:
    """Whether it has a rotation order or pre- or post-rotation that is switched off. This ufbx would apply it."""
    find, props = ufbx.find_int, _get(node, "props")
    if find(props, "RotationActive", 1) and not find(props, "RotationSpaceForLimitOnly", 0):
        return False
    turns = [_own(ufbx.find_prop(props, name)) for name in ("PreRotation", "PostRotation")]
    return (
        any(turn and any(_get(turn, "value_vec4")[:3]) for turn in turns)
        or _get(node, "rotation_order") != ufbx.RotationOrder.XYZ
    )


def _scene(ufbx: Any, scene: Any) -> tuple[Any, ...]:
    """The nodes, each followed by those below it; four matrices for each; the meshes; and the number of clips."""
    nodes, matrices, meshes, pending = list[Any](), array("d"), {}, [(_get(scene, "root_node"), -1)]
    while pending:
        node, parent = pending.pop()
        if (mesh := _get(node, "mesh")) and mesh.num_triangles and mesh.typed_id not in meshes:
            meshes[mesh.typed_id] = _mesh(mesh) | {"metres": _get(scene, "settings").unit_meters}
        shown = (mesh.typed_id, _texture(ufbx, node)) if mesh and mesh.num_triangles else (-1, "")
        pending += [(child, len(nodes)) for child in reversed(_each(node, "children"))]
        nodes.append((node.name, parent, node.typed_id, *shown, _has_idle_rotation(ufbx, node)))
        for name in ("node_to_parent", "node_to_world", "geometry_to_node", "geometry_to_world"):
            matrices.extend(_matrix(node, name))
    return nodes, matrices.tobytes(), meshes, len(_get(scene, "anim_stacks"))


def _clips(ufbx: Any, scene: Any) -> list[tuple[Any, ...]]:
    """For each: its name, its start and duration, its nodes, each track's count of keys, and both kinds of keys."""
    clips = []
    for stack in _each(scene, "anim_stacks"):
        baked = _own(ufbx.bake_anim(scene, _get(stack, "anim"), trim_start_time=True))
        rows = list(_BAKED_NODE.iter_unpack(_memory(baked, "nodes", _BAKED_NODE.size)))
        vectors = [ctypes.string_at(row[at], row[at + 1] * _VECTOR_KEY) for row in rows for at in (1, 5)]
        quaternions = [ctypes.string_at(row[3], row[4] * _QUATERNION_KEY) for row in rows]
        nodes, counts = [row[0] for row in rows], [count for row in rows for count in row[2::2]]
        span = baked.playback_time_begin, baked.playback_duration
        clips.append((stack.name, span, nodes, counts, b"".join(vectors), b"".join(quaternions)))
    return clips


def _answer(ufbx: Any, work: Callable[[], Any]) -> Any:
    try:
        return work()
    except (ufbx.UfbxError, MemoryError) as error:
        return str(error) or "it needs more memory than there is"


def _send(answer: Any) -> None:
    data = marshal.dumps(answer)
    sys.stdout.buffer.writelines([len(data).to_bytes(8, "little"), data])
    sys.stdout.buffer.flush()


def _end_after(seconds: float) -> None:
    """Or with 0, never. Neither way needs the GIL, but `faulthandler` starts a thread each time, which is slow."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _serve(ufbx: Any, bad_indices: str) -> None:
    options = dict.fromkeys(
        (
            "ignore_embedded",
            "clean_skin_weights",
            "generate_missing_normals",
            "normalize_normals",
            "normalize_tangents",
        ),
        True,
    )
    options["index_error_handling"] = ufbx.IndexErrorHandling[bad_indices]
    while head := sys.stdin.buffer.read(16):
        size, is_obj, wants_clips, seconds = struct.unpack("<Q??2xf", head)
        data = sys.stdin.buffer.read(size)
        _end_after(seconds)
        kind = ufbx.FileFormat.OBJ if is_obj else ufbx.FileFormat.UNKNOWN
        scene = _own(_answer(ufbx, partial(ufbx.load_memory, data, file_format=kind, **options)))
        _send(scene if isinstance(scene, str) else _answer(ufbx, partial(_scene, ufbx, scene)))
        if wants_clips:
            _send(scene if isinstance(scene, str) else _answer(ufbx, partial(_clips, ufbx, scene)))
        _end_after(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its input does
    if sys.platform != "win32":  # the parent may have passed it on ignored or blocked
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    sys.path.append(sys.argv[1])
    _serve(__import__("ufbx"), sys.argv[2])
    os._exit(0)
