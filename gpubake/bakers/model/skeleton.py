"""Builds the one skeleton that a model and all of its clips share.

A model file is a tree of *nodes*, and a *clip* is an animation that moves some of them. A clip may lie in another file
than the model. The skeleton is for Ozz, the library with which the game plays animations.

Its joints are the model's nodes, and any further nodes that the clips move, with their ancestors. Nodes of different
files are the same joint if they have the same name, and must then have the same ancestors. Only the roots may differ in
name: any file's root stands for the model's. The joints are sorted by their paths from the root, so each is followed by
all that are below it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpubake.bakers.model.references import ClipInFile
from gpubake.bakers.model.rest_pose import rest_transforms
from gpubake.bakers.model.scene import Scene
from gpubake.bakers.model.sources import ModelSource
from gpubake.errors import BakeError, within
from gpubake.formats.model_mesh import MAX_NODES, Float32Array
from gpubake.formats.ozz import IDENTITY, Skeleton

JointPath = tuple[str, ...]
"""The names from the root down to a joint, both included."""

_ROOT = 0
_NO_PARENT = -1
_REST_TOLERANCE = 1e-4  # for each element of a matrix: absolute up to a size of 1, and relative above


class Joints(NamedTuple):
    """The shared skeleton, and the ways to find a joint in it. A joint is known by its index."""

    skeleton: Skeleton
    paths: list[JointPath]
    by_name: dict[str, int]
    of_model_nodes: list[int]  # the joint of each of the model's nodes


class RestDivergence(NamedTuple):
    """A joint that rests differently in a file of clips than in the first file that has it. Larger ones sort last."""

    difference: float  # the largest between two elements of the matrices
    joint: str
    file: str


class SkeletonFit(NamedTuple):
    """The differences between a model's skeleton and those of its clips' files that are allowed, but worth a note."""

    added_joints: list[str]  # those that only the clips have
    divergences: list[RestDivergence]


class _JointAsFirstSeen(NamedTuple):
    path: JointPath
    rest_matrix: Float32Array  # (4, 4), to its parent


def with_ancestors(parents: list[int], nodes: Iterable[int]) -> list[int]:
    """Some nodes of a tree and all that are above them, each once and sorted. `parents` has -1 for the root."""
    found: set[int] = set()
    for node in nodes:
        while node != _NO_PARENT and node not in found:
            found.add(node)
            node = parents[node]
    return sorted(found)


def join_skeletons(model: ModelSource, clips: Iterable[ClipInFile]) -> tuple[Joints, SkeletonFit]:
    """Build the skeleton for a model and its clips, and say how the clips' files differ from the model.

    Raises `BakeError` if the files disagree about a joint's ancestors, if there are too many joints, or if a node of
    the model rests in a way that Ozz cannot hold.
    """
    model_paths = _node_paths(model.scene)
    known_joints = {
        path[-1]: _JointAsFirstSeen(path, matrix)
        for path, matrix in zip(model_paths, model.scene.local_matrices, strict=True)
    }

    divergences = []
    for source, moved_nodes in _moved_nodes_by_file(clips).items():
        if source is model:
            continue
        if _ROOT in moved_nodes and source.scene.names[_ROOT] != model.scene.names[_ROOT]:
            raise BakeError(f"{source.path} moves its root, which has another name than that of {model.path}")
        nodes = with_ancestors(source.scene.parents, moved_nodes)
        joints_of_nodes = _add_joints(known_joints, source, nodes, root_path=model_paths[_ROOT])
        divergences += _find_divergences(source, nodes, joints_of_nodes)

    added_joints = [name for name in known_joints if name not in model.node_by_name]
    paths = sorted(joint.path for joint in known_joints.values())
    return _make_joints(model, paths), SkeletonFit(added_joints, divergences)


def _node_paths(scene: Scene) -> list[JointPath]:
    paths: list[JointPath] = []
    for name, parent in zip(scene.names, scene.parents, strict=True):
        paths.append((name,) if parent == _NO_PARENT else (*paths[parent], name))
    return paths


def _moved_nodes_by_file(clips: Iterable[ClipInFile]) -> dict[ModelSource, set[int]]:
    moved_nodes: dict[ModelSource, set[int]] = {}
    for source, clip in clips:
        moved_nodes.setdefault(source, set()).update(clip.nodes)
    return moved_nodes


def _add_joints(
    known_joints: dict[str, _JointAsFirstSeen], source: ModelSource, nodes: list[int], root_path: JointPath
) -> list[_JointAsFirstSeen]:
    """The joint for each of these nodes of a file of clips. Those that are new are added to `known_joints`."""
    paths_in_file = _node_paths(source.scene)
    joints = []
    for node in nodes:
        path = root_path + paths_in_file[node][1:]
        name = path[-1]
        if name not in known_joints:
            known_joints[name] = _JointAsFirstSeen(path, source.scene.local_matrices[node])
        joint = known_joints[name]
        if joint.path != path:
            raise BakeError(
                f"{source.path} has the joint {name!r} under {_spell_ancestors(path)}, "
                f"and the model under {_spell_ancestors(joint.path)}"
            )
        joints.append(joint)
    return joints


def _spell_ancestors(path: JointPath) -> str:
    return "/".join(path[1:-1]) or "the root"


def _find_divergences(source: ModelSource, nodes: list[int], joints: list[_JointAsFirstSeen]) -> list[RestDivergence]:
    """Compare the rest matrices of some nodes of a file of clips with those of their joints."""
    expected = np.reshape([joint.rest_matrix for joint in joints], (-1, 16))
    actual = source.scene.local_matrices[nodes].reshape(-1, 16)
    differences = abs(actual - expected)
    tolerances = _REST_TOLERANCE * np.maximum(abs(actual), abs(expected)).clip(min=1)
    return [
        RestDivergence(float(differences[row].max()), source.scene.names[nodes[row]], source.path)
        for row in np.flatnonzero((differences > tolerances).any(axis=1))
    ]


def _make_joints(model: ModelSource, paths: list[JointPath]) -> Joints:
    """Number the joints with these sorted paths. A joint rests as in the model, or at the identity if it is added."""
    if len(paths) > MAX_NODES:
        raise BakeError(f"the model and its clips have {len(paths):,} joints, past the limit of {MAX_NODES:,}")
    names = [path[-1] for path in paths]
    joint_by_name = {name: joint for joint, name in enumerate(names)}
    parents = [_NO_PARENT, *(joint_by_name[path[-2]] for path in paths[1:])]
    model_joints = [joint_by_name[name] for name in model.scene.names]

    rest = IDENTITY[None].repeat(len(paths), axis=0)
    with within(model.path):
        rest[model_joints] = rest_transforms(model.scene)
    return Joints(Skeleton(names, parents, rest), paths, joint_by_name, model_joints)
