"""Models' boxes, at rest and over clips. Many descriptions' are measured in one launch, and kept for the rest."""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from gpubake.bakers.model.memo import Memo
from gpubake.bakers.model.references import Motion
from gpubake.bakers.model.sources import ModelSource
from gpubake.bakers.model.stage import FARTHEST, BoundsStager, clip_part, shown_nodes, skin_shape
from gpubake.bakers.model.turns import in_turn
from gpubake.errors import BakeError
from gpubake.formats.model_mesh import Float32Array
from gpubake.kernels.bounds.batch import BoundsTask, measure
from gpubake.kernels.bounds.shape import BoundsShape
from gpubake.kernels.device import Device

_T = TypeVar("_T")
_OUTWARDS = np.array([-1, -1, -1, 1, 1, 1], np.float32)


class _BoundsRequest(NamedTuple):
    stage: Callable[[], BoundsStager]
    motions: dict[Hashable, Motion | None]  # by the keys of their boxes


Measuring = Generator[_BoundsRequest, None, _T]
"""Work that waits for boxes, in `BoundsMeasurer.run_together`. A box is the least x, y and z, and then the greatest."""


def union(boxes: Float32Array) -> Float32Array:
    """Along the first axis."""
    if len(boxes) == 1:
        only: Float32Array = boxes[0]
        return only
    joined: Float32Array = (boxes * _OUTWARDS).max(axis=0) * _OUTWARDS
    return joined


def guarded(boxes: Float32Array) -> Float32Array:
    """Each side grown by a thousandth of the largest coordinate, and by at least 0.01."""
    extents = abs(boxes).max(axis=-1, keepdims=True).astype(float)
    if not (extents < FARTHEST).all():
        raise BakeError(f"it has no bounds, as a vertex is moved more than {FARTHEST:g} units away")
    grown: Float32Array = boxes + np.maximum(extents * 0.001, 0.01).astype(np.float32) * _OUTWARDS
    return grown


class VisibleMeshes(NamedTuple):
    """Some of a model's meshes, and how closely they are measured."""

    source: ModelSource
    shown: tuple[int, ...]
    precise: bool


class BoundsMeasurer:
    """One serves a whole bake, and its threads."""

    def __init__(self, precise: bool, overshoots: bool) -> None:
        """With `overshoots`, a reversed clip's box also holds the poses that the 2026.08 baker takes for it."""
        self._precise, self._overshoots = precise, overshoots
        self._memo, self._boxes = Memo(), dict[Hashable, Float32Array]()

    def view(self, source: ModelSource, hidden: Iterable[str], precise: bool = False) -> VisibleMeshes:
        return VisibleMeshes(source, shown_nodes(source, set(hidden)), precise or self._precise)

    def shape(self, view: VisibleMeshes, moving: bool) -> BoundsShape:
        return self._memo.get(view, partial(skin_shape, *view, True)) if moving else skin_shape(*view, False)

    def _tasks(self, stage: BoundsStager, motion: Motion | None) -> list[BoundsTask]:
        if not motion:
            return [stage.at_rest()]
        part = self._memo.get((motion.source, motion.clip.name), partial(clip_part, motion.clip))
        ways = [False, True] if motion.is_reversed and self._overshoots else [False]
        return [stage.moved_by(motion.source, motion.clip, part, overshoot) for overshoot in ways]

    def survey(
        self, key: Hashable, stage: Callable[[], BoundsStager], motions: Sequence[Motion | None]
    ) -> Measuring[Float32Array]:
        """For each motion, or None for rest, a box for each shape. `key` stands for the stage, made only if needed."""
        key = self._memo.get((BoundsStager, key), object)  # it may be long
        keys = [(key, m and (m.source, m.clip.name, m.is_reversed and self._overshoots)) for m in motions]
        if not all(map(self._boxes.__contains__, keys)):
            yield _BoundsRequest(stage, dict(zip(keys, motions, strict=True)))
        return np.array([self._boxes[own] for own in keys])

    def boxes(self, view: VisibleMeshes, motions: Sequence[Motion]) -> Measuring[Float32Array]:
        """Guarded: one for each motion, or without any the one at rest."""

        def stage() -> BoundsStager:
            return BoundsStager([(view.source.scene, self.shape(view, moving=bool(motions)))])

        return guarded((yield from self.survey(view, stage, motions or [None]))[:, 0])

    def _plan(self, request: _BoundsRequest, tasks: dict[Hashable, list[BoundsTask]]) -> None:
        wanted = {key: m for key, m in request.motions.items() if key not in tasks and key not in self._boxes}
        if wanted:
            with in_turn(len(wanted)):
                tasks.update(zip(wanted, map(partial(self._tasks, request.stage()), wanted.values()), strict=True))

    def run_together(self, device: Device, work: Sequence[Measuring[_T]]) -> Iterator[tuple[int, _T | BakeError]]:
        """Each piece's number and result, as it ends. What they wait for at one time goes into the same launches."""
        running = dict(enumerate(work))
        while running:
            tasks: dict[Hashable, list[BoundsTask]] = {}
            for number, piece in list(running.items()):
                try:
                    request = next(piece)
                    try:
                        self._plan(request, tasks)
                    except BakeError as error:
                        piece.throw(error)  # for it to say where
                except (StopIteration, BakeError) as end:
                    del running[number]
                    yield number, end if isinstance(end, BakeError) else end.value
            found = measure(device, [task for group in tasks.values() for task in group])
            for key, group in tasks.items():
                self._boxes[key] = union(np.array([next(found) for _ in group]))
