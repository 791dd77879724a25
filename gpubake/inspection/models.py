"""Sums up the baked meshes of models, their descriptions, and their index for `gpubake inspect`.

A *description* is a `.fo3d` file, which names a model file and its animations. Its *rig* has the skeleton, the clips,
and the *bindings* that say which clip plays for each state and action of a character.

Each `summarize_` function takes a file's bytes, and raises `BakeError` if they are damaged. It imports its own reader,
so that inspecting a file loads no other.
"""

from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from gpubake.errors import BakeError
from gpubake.inspection.plain_data import Summary, SummaryRow

if TYPE_CHECKING:
    from gpubake.formats.model_index import ModelIndexEntry
    from gpubake.formats.model_mesh import ModelNode

# What a build of the engine can choose for its meshes. The usual choice comes first.
_INFLUENCE_COUNTS = (4, 1, 2, 3, 5, 6, 7, 8)  # bones for each vertex
_INDEX_SIZES = (2, 4)  # in bytes


class _ProbedModel(NamedTuple):
    """The nodes of a model, and the choices of the engine under which its file could be read."""

    nodes: list["ModelNode"]
    influences: int
    index_bytes: int


def _probe_model(data: bytes) -> _ProbedModel:
    """Read a mesh file by trial, since it does not state the size of its vertices and of its indices.

    If no sizes fit, the `BakeError` says what is wrong with the file under the usual ones.
    """
    from gpubake.formats.model_mesh import read_model_mesh

    errors = []
    for influences, index_bytes in product(_INFLUENCE_COUNTS, _INDEX_SIZES):
        try:
            return _ProbedModel(read_model_mesh(data, influences, index_bytes), influences, index_bytes)
        except BakeError as error:
            errors.append(error)
    raise errors[0]


def summarize_model_mesh(data: bytes) -> Summary:
    """List the nodes of a model's mesh file."""
    model = _probe_model(data)
    return {
        "kind": "model mesh",
        "influences": model.influences,
        "indexBits": 8 * model.index_bytes,
        "nodes": [_describe_node(node) for node in model.nodes],
    }


def _describe_node(node: "ModelNode") -> SummaryRow:
    row: SummaryRow = {"name": node.name, "parent": node.parent}
    if node.mesh is not None:
        row["vertices"] = len(node.mesh.vertices)
        row["triangles"] = len(node.mesh.indices) // 3
        row["bones"] = len(node.mesh.bones)
        row["texture"] = node.mesh.texture
    return row


def _fields_in_use(fields: list[tuple[str, Any]]) -> SummaryRow:
    """Named values as a dict, without those that are zero, empty or None, and without the format's reserved field."""
    return {name: value for name, value in fields if value and name != "reserved"}


def summarize_model_description(data: bytes) -> Summary:
    """List the fields that are set in a baked `.fo3d`, and its rig's joints, clips and bindings."""
    from dataclasses import asdict

    from gpubake.formats.model_info import read_model_info

    model = read_model_info(data)
    rig = model.rig
    joints = [
        {"name": name, "parent": parent} for name, parent in zip(rig.skeleton.names, rig.skeleton.parents, strict=True)
    ]
    clips = [
        {"file": source, "name": animation.name, "seconds": animation.duration, "keys": len(animation.keys.times)}
        for source, animation, _remap in rig.clips
    ]
    bindings = [
        {"state": binding.state, "action": binding.action, "clip": binding.clip, "reversed": binding.backwards}
        for binding in rig.bindings
    ]
    return {
        "kind": "model description",
        "schema": model.schema,
        **asdict(model.description, dict_factory=_fields_in_use),
        "joints": joints,
        "clips": clips,
        "bindings": bindings,
    }


def summarize_model_index(data: bytes) -> Summary:
    """List the models in a pack's index with their bounds, and then the animations of them all."""
    from gpubake.formats.model_index import read_model_index

    model_rows = []
    animation_rows = []
    for name, entry in read_model_index(data).items():
        model_rows.append({"name": name, "bounds": entry.bounds, "view": entry.view_bounds})
        animation_rows += _describe_animations(name, entry)
    return {"kind": "model index", "models": model_rows, "animations": animation_rows}


def _describe_animations(model_name: str, entry: "ModelIndexEntry") -> list[SummaryRow]:
    """A row for each pair of a state and an action for which a model has a duration, bounds, or both."""
    rows = []
    for state, action in sorted(entry.durations_ms.keys() | entry.animation_bounds.keys()):
        duration_ms = entry.durations_ms.get((state, action))
        bounds = entry.animation_bounds.get((state, action))
        measures = _fields_in_use([("ms", duration_ms), ("bounds", bounds)])
        rows.append({"model": model_name, "state": state, "action": action, **measures})
    return rows
