"""Gets models' boxes from the bounds kernel, with few launches, and remembers them for the rest of the bake.

The kernel poses an *armature*, which is one or more *shapes* (sets of skinned vertices) with the tree of nodes that
moves them, and finds an AABB for each shape. A *task* asks for that at rest, or over all the poses of a *motion*: a
*clip* (an animation in a model file), played forwards or reversed.

A launch for each model's `.fo3d` would be too small to be worth its cost. So the code that needs boxes is written as
generators, of the type `Measuring`, which call each other with `yield from`. Where a box is not yet known, the
generator yields a request, and pauses. `BoundsMeasurer.run_together` drives many such generators:

    1. It runs each one until that pauses or ends.
    2. It measures what all of them have requested, and stores the boxes.
    3. It starts again at 1, and each generator finds its boxes in the store.

A box is six float32: the least x, y and z, and then the greatest. Its *margin* is a little padding on every side.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from gpubake.bakers.model.armature import Armature, SceneShape, pack_model_clip
from gpubake.bakers.model.boxes import union, with_margin
from gpubake.bakers.model.memo import Memo
from gpubake.bakers.model.references import Motion
from gpubake.bakers.model.shapes import VisibleMeshes, build_shape, visible_nodes
from gpubake.bakers.model.sources import ModelSource
from gpubake.bakers.model.turns import in_turn
from gpubake.errors import BakeError
from gpubake.formats.model_mesh import Float32Array
from gpubake.kernels.bounds.batch import measure
from gpubake.kernels.bounds.task import BoundsTask
from gpubake.kernels.device import Device

_T = TypeVar("_T")

_BoxesKey = Hashable
"""Stands for one armature in one motion, or at rest."""

_PlannedTasks = dict[_BoxesKey, list[BoundsTask]]
"""What is to be measured next. The boxes of a key are the union of those of its tasks."""


class _BoundsRequest(NamedTuple):
    """The boxes that a paused generator waits for."""

    build_armature: Callable[[], Armature]
    motions: dict[_BoxesKey, Motion | None]  # None stands for the rest pose


Measuring = Generator[_BoundsRequest, None, _T]
"""A generator that may pause for boxes, and in the end returns a `_T`. `BoundsMeasurer.run_together` runs it."""


class BoundsMeasurer:
    """Measures boxes for all threads of a bake, and keeps them. Two threads may happen to measure the same box."""

    def __init__(self, is_precise: bool, overshoots_reversed: bool) -> None:
        """With `is_precise`, every vertex of every model is measured, and not just a box for each bone.

        With `overshoots_reversed`, a reversed clip's box also holds the *overshoot*: poses beyond the clip's keyframes,
        which the 2026.08 engine's baker samples for such a clip.
        """
        self._is_precise = is_precise
        self._overshoots_reversed = overshoots_reversed
        self._animated_shapes = Memo()
        self._packed_clips = Memo()
        self._armature_tokens = Memo()
        self._boxes: dict[_BoxesKey, Float32Array] = {}  # each is (shapes, 6), without a margin

    # For the generators

    def visible_meshes(
        self, source: ModelSource, hidden_names: Iterable[str], force_precise: bool = False
    ) -> VisibleMeshes:
        """The meshes of a model that are not hidden, to be measured as closely as the bake's settings say."""
        return VisibleMeshes(source, visible_nodes(source, set(hidden_names)), force_precise or self._is_precise)

    def shape_of(self, meshes: VisibleMeshes, is_animated: bool) -> SceneShape:
        """The shape of some meshes. An animated one is costly to build and may meet other clips, so it is kept."""
        build = partial(build_shape, meshes, is_animated)
        shape = self._animated_shapes.get(meshes, build) if is_animated else build()
        return SceneShape(meshes.source.scene, shape)

    def measure_meshes(self, meshes: VisibleMeshes, motions: Sequence[Motion]) -> Measuring[Float32Array]:
        """The box round some meshes in each motion, (motions, 6); or without any motion their box at rest, (1, 6).

        The boxes have their margin. Raises `BakeError` if a vertex is absurdly far away.
        """

        def build_armature() -> Armature:
            return Armature([self.shape_of(meshes, is_animated=bool(motions))])

        boxes = yield from self.measure_armature(meshes, build_armature, motions or [None])
        return with_margin(boxes[:, 0])

    def measure_armature(
        self, armature_key: Hashable, build_armature: Callable[[], Armature], motions: Sequence[Motion | None]
    ) -> Measuring[Float32Array]:
        """The box round each shape of an armature in each motion, (motions, shapes, 6), without a margin.

        The motion None stands for the rest pose. Armatures with equal keys must have the same shapes, since
        `build_armature` is called only if some box is not yet known.
        """
        token = self._armature_tokens.get(armature_key, object)  # the key may be long, and a bare object hashes quickly
        keys = [self._boxes_key(token, motion) for motion in motions]
        if not all(key in self._boxes for key in keys):
            yield _BoundsRequest(build_armature, dict(zip(keys, motions, strict=True)))
        return np.array([self._boxes[key] for key in keys])

    def _boxes_key(self, armature_token: object, motion: Motion | None) -> _BoxesKey:
        """Make a key that is equal for all motions which give an armature the same poses."""
        if motion is None:
            return armature_token
        return armature_token, motion.source, motion.clip.name, self._needs_overshoot(motion)

    def _needs_overshoot(self, motion: Motion) -> bool:
        return self._overshoots_reversed and motion.is_reversed

    # Driving the generators

    def run_together(self, device: Device, generators: Iterable[Measuring[_T]]) -> Iterator[_T]:
        """Run some generators to their ends, and yield the result of each as it ends. They share their launches.

        If the armature that a generator asks for cannot be built, the `BakeError` is raised inside that generator.
        """
        running = list(generators)
        while running:
            planned: _PlannedTasks = {}
            paused = []
            for generator in running:
                try:
                    self._resume(generator, planned)
                except StopIteration as end:
                    yield end.value
                else:
                    paused.append(generator)
            self._measure_planned(device, planned)
            running = paused

    def _resume(self, generator: Measuring[object], planned: _PlannedTasks) -> None:
        """Run a generator until it pauses, and add what it asks for to `planned`. Raises `StopIteration` if it ends."""
        request = next(generator)
        try:
            self._plan(request, planned)
        except BakeError as error:
            generator.throw(error)  # on its way out, the generator adds the place of the fault

    def _plan(self, request: _BoundsRequest, planned: _PlannedTasks) -> None:
        """Add the tasks of a request to `planned`, but for boxes that are known or planned already."""
        missing_keys = [key for key in request.motions if key not in planned and key not in self._boxes]
        if not missing_keys:
            return
        with in_turn(len(missing_keys)):  # for small work, threads take turns and do not fight over the GIL
            armature = request.build_armature()
            for key in missing_keys:
                planned[key] = self._make_tasks(armature, request.motions[key])

    def _make_tasks(self, armature: Armature, motion: Motion | None) -> list[BoundsTask]:
        """The tasks whose boxes together hold an armature in a motion, or for None at rest."""
        if motion is None:
            return [armature.task_at_rest()]
        packed_clip = self._packed_clips.get((motion.source, motion.clip.name), partial(pack_model_clip, motion.clip))
        tasks = [armature.task_in_motion(motion, packed_clip, overshoot=False)]
        if self._needs_overshoot(motion):
            tasks.append(armature.task_in_motion(motion, packed_clip, overshoot=True))
        return tasks

    def _measure_planned(self, device: Device, planned: _PlannedTasks) -> None:
        """Run the kernel for all planned tasks, and store their boxes."""
        results = measure(device, [task for tasks in planned.values() for task in tasks])
        for key, tasks in planned.items():
            self._boxes[key] = union(np.array(list(islice(results, len(tasks)))))
