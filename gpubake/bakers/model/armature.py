"""Joins shapes, and the nodes that move them, into an *armature* for the bounds kernel, and makes that kernel's tasks.

A *shape* is some skinned vertices that get one AABB together, and a *node* is a bone or other element of a model's
tree. A *clip* is an animation, with three *tracks* of keys for each node that it moves. A *task* asks the kernel for
each shape's AABB over a clip's poses at some sample times.

The shapes may come from several model files, such as all the suits that a character can wear. Nodes that are sure to be
posed alike become one node of the armature, so that the kernel poses a common skeleton only once. Nodes that move no
shape are left out.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from gpubake.bakers.model.clips import Clip, has_previous_key
from gpubake.bakers.model.references import Motion
from gpubake.bakers.model.scene import Scene
from gpubake.bakers.model.skeleton import with_ancestors
from gpubake.formats.model_mesh import Float32Array
from gpubake.formats.ozz import CHANNEL_COUNT
from gpubake.kernels.bounds.layout import NO_PARENT, NO_TRACK
from gpubake.kernels.bounds.shape import BoundsShape
from gpubake.kernels.bounds.task import (
    BoundsTask,
    TaskPart,
    choose_sample_times,
    pack_armature,
    pack_clip,
    pack_sampling,
)

_EMPTY_CLIP = pack_clip(np.zeros(1, np.intp), np.zeros(0, np.float32), np.zeros(0, np.float32))


class SceneShape(NamedTuple):
    """A shape, and the scene whose nodes it refers to."""

    scene: Scene
    shape: BoundsShape


class _NodeIdentity(NamedTuple):
    """All that decides how a node is posed. Nodes that agree in it are merged."""

    parent: int  # in the armature
    name: str  # by which a clip finds the node
    rest_matrix: bytes  # empty if every clip replaces it anyway


def pack_model_clip(clip: Clip) -> TaskPart:
    """Pack a clip of a model file for the bounds kernel. The result serves every armature."""
    return pack_clip(clip.track_starts, clip.keys.times, clip.keys.values)


class Armature:
    """Shapes on the nodes of one or more models. A clip moves each node that has the name of a node of that clip."""

    def __init__(self, shapes: Sequence[SceneShape], always_moved: Collection[str] = ()) -> None:
        """`always_moved` may name the nodes that every clip to be played moves.

        Such nodes are merged even if their rest matrices differ, so the armature must then not be measured at rest.
        """
        self._always_moved = always_moved
        self._index_of_node: dict[_NodeIdentity, int] = {}
        self._rest_matrices: list[Float32Array] = []
        self._names_in_scenes = {name for scene, _ in shapes for name in scene.names}

        renumbered_shapes = []
        for scene, shape in shapes:
            renumbered_shapes.append(self._add_nodes(scene, shape))

        self._node_names = [node.name for node in self._index_of_node]
        parents = [node.parent for node in self._index_of_node]
        affine_matrices = np.array(self._rest_matrices)[:, :, :3]
        self._packed = pack_armature(parents, affine_matrices, renumbered_shapes)

    def _add_nodes(self, scene: Scene, shape: BoundsShape) -> BoundsShape:
        """Add those nodes of a shape that the armature lacks. Returns the shape with the armature's node numbers."""
        used_nodes = np.flatnonzero(np.bincount(shape.nodes)).tolist()
        new_indices = [0] * len(scene.names)  # for each node of the scene that is needed, its index in the armature
        for node in with_ancestors(scene.parents, used_nodes):
            name = scene.names[node]
            parent = scene.parents[node]
            rest_matrix = scene.local_matrices[node]
            identity = _NodeIdentity(
                NO_PARENT if parent == NO_PARENT else new_indices[parent],
                name,
                b"" if name in self._always_moved else rest_matrix.tobytes(),
            )
            if identity not in self._index_of_node:
                self._index_of_node[identity] = len(self._rest_matrices)
                self._rest_matrices.append(rest_matrix)
            new_indices[node] = self._index_of_node[identity]
        return shape._replace(nodes=np.take(new_indices, shape.nodes))

    def task_at_rest(self) -> BoundsTask:
        """The task that measures the shapes in the rest pose."""
        sampling = pack_sampling([NO_TRACK] * len(self._node_names), np.zeros(1, np.float32))
        return BoundsTask(self._packed, _EMPTY_CLIP, sampling)

    def task_in_motion(self, motion: Motion, packed_clip: TaskPart, overshoot: bool) -> BoundsTask:
        """The task that measures the shapes while a motion plays: a clip, with the model file that has it.

        `packed_clip` is that clip, from `pack_model_clip`. With `overshoot`, the poses are those that the 2026.08
        engine's baker takes for a reversed clip: it extrapolates past each key, where it should interpolate.
        """
        clip = motion.clip
        scene_names = motion.source.scene.names
        moved_names = [scene_names[node] for node in clip.nodes]
        first_track_by_name = {name: CHANNEL_COUNT * index for index, name in enumerate(moved_names)}
        first_tracks = [first_track_by_name.get(name, NO_TRACK) for name in self._node_names]

        # The keys of every node that the models have give samples, even if that node moves no shape.
        is_node_in_models = np.array([name in self._names_in_scenes for name in moved_names], bool)
        is_key_sampled = is_node_in_models[clip.keys.tracks // CHANNEL_COUNT]
        times = choose_sample_times(
            clip.keys.times[is_key_sampled], has_previous_key(clip)[is_key_sampled], clip.duration, overshoot
        )
        return BoundsTask(self._packed, packed_clip, pack_sampling(first_tracks, times), overshoot)
