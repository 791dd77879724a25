"""Turns the skins of a model's visible meshes into one *shape*: skinned vertices for the bounds kernel to measure.

A *skin* is a mesh's points and their weights. It has a *slot* for each bone that moves it. An *influence* is the part
that one bone has in placing one vertex: the vertex in that bone's space, and a weight.

A precise shape has every vertex. Otherwise it has only the corners of the *envelopes*, which are a box for each slot of
each skin, round the vertices that the slot moves. Those are far fewer points, and their box is never smaller.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from gpubake.bakers.model.boxes import transform_points
from gpubake.bakers.model.scene import Skin
from gpubake.bakers.model.sources import ModelSource
from gpubake.geometry.distinct_rows import distinct_rows
from gpubake.kernels.bounds.shape import (
    BoundsIndices,
    BoundsShape,
    Influences,
    envelope_corners,
    make_bvh_shape,
    make_plain_shape,
    rigid_influences,
)


class VisibleMeshes(NamedTuple):
    """Some of a model's meshes, and how closely they are measured. It is hashable, to serve as a cache's key."""

    source: ModelSource
    nodes: tuple[int, ...]  # those whose meshes count
    is_precise: bool  # every vertex is measured, and not just the envelopes


class _SlottedInfluences(NamedTuple):
    """The influences of some skins, and the slot that each came from."""

    influences: Influences
    slots: BoundsIndices  # (influences,): numbered through all the skins


def visible_nodes(source: ModelSource, hidden_names: Collection[str]) -> tuple[int, ...]:
    """The nodes whose meshes are not hidden. If all are hidden, then all count, so that the model still has a size.

    An empty name among `hidden_names` hides every mesh.
    """
    scene = source.scene
    hides_all = "" in hidden_names
    visible = tuple(node for node in scene.skins if not hides_all and scene.names[node] not in hidden_names)
    return visible or tuple(scene.skins)


def build_shape(meshes: VisibleMeshes, is_animated: bool) -> BoundsShape:
    """Build the shape of some meshes, on the nodes of their scene. If it `is_animated`, it gets a BVH for many poses.

    Raises `BakeError` if a vertex lies absurdly far from one of its bones.
    """
    source = meshes.source
    skins = [source.scene.skins[node] for node in meshes.nodes]
    slot_nodes = [
        source.node_by_name[bone] if bone else mesh_node  # a slot without a name follows the mesh's own node
        for mesh_node, skin in zip(meshes.nodes, skins, strict=True)
        for bone in skin.bones
    ]

    is_still_prop = not is_animated and len(slot_nodes) == 1 and not skins[0].weights[:, 1:].any()
    if is_still_prop:
        influences, slots = _influences_of_prop(skins[0], slot_nodes[0])
    else:
        influences, slots = _influences_of_skins(skins, slot_nodes)

    if not meshes.is_precise:
        influences = envelope_corners(influences, slots)
    return make_bvh_shape(influences) if is_animated else make_plain_shape(influences)


def _influences_of_prop(skin: Skin, node: int) -> _SlottedInfluences:
    """A shortcut for most props (still objects): one mesh follows one node, so nothing is joined or weighted."""
    slots = np.zeros(len(skin.positions), np.intp)
    points = transform_points(skin.bind_matrices[0], skin.positions)
    return _SlottedInfluences(rigid_influences(slots + node, points), slots)


def _influences_of_skins(skins: Sequence[Skin], slot_nodes: Sequence[int]) -> _SlottedInfluences:
    """Join some skins, and list each distinct vertex's influences. `slot_nodes` has the node of each of their slots."""
    # Positions are (points, 3). Weights and slots are (points, bones per vertex).
    first_slots = np.cumsum([0, *(len(skin.bones) for skin in skins[:-1])])
    positions = np.concatenate([skin.positions for skin in skins])
    weights = np.concatenate([skin.weights for skin in skins])
    slots = np.concatenate([skin.slots + first_slot for skin, first_slot in zip(skins, first_slots, strict=True)])
    bind_matrices = np.concatenate([skin.bind_matrices for skin in skins])

    # Points repeat along seams, and need to be measured only once.
    point_bits = np.hstack([positions, weights, slots], dtype=np.float32).view(np.uint32)
    distinct_points = distinct_rows(point_bits).first_rows

    # Each weight that is not 0 is an influence. `take` is much faster here than indexing.
    vertices, columns = np.nonzero(weights.take(distinct_points, 0))
    influence_points = distinct_points[vertices]
    flat_indices = influence_points * weights.shape[1] + columns
    influence_slots = slots.take(flat_indices)
    influences = Influences(
        vertices=vertices,
        nodes=np.take(slot_nodes, influence_slots),
        points=transform_points(bind_matrices.take(influence_slots, 0), positions.take(influence_points, 0)),
        weights=weights.take(flat_indices),
    )
    return _SlottedInfluences(influences, influence_slots)
