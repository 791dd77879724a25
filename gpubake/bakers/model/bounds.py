"""Models' boxes, at rest and over clips. Many descriptions' are measured in one launch, and none twice."""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from gpubake.bakers.model.references import Motion
from gpubake.bakers.model.sources import Memo, Source
from gpubake.bakers.model.stage import FARTHEST, Stage, clip_part, shown_nodes, skin_shape
from gpubake.errors import BakeError
from gpubake.formats.model_mesh import Floats
from gpubake.kernels.bounds.batch import Task, measure
from gpubake.kernels.bounds.shape import Shape
from gpubake.kernels.device import Device

_T = TypeVar("_T")
_OUTWARDS = np.array([-1, -1, -1, 1, 1, 1], np.float32)

Measuring = Generator[list[Task], list[Floats], _T]
"""Work that yields the tasks whose boxes it needs, and is sent them. A box is the least x, y, z and the greatest."""


def union(boxes: Floats) -> Floats:
    """Along the first axis."""
    joined: Floats = (boxes * _OUTWARDS).max(axis=0) * _OUTWARDS
    return joined


def guarded(boxes: Floats) -> Floats:
    """Each side grown by a thousandth of the largest coordinate, and by at least 0.01."""
    extents = abs(boxes).max(axis=-1, keepdims=True).astype(float)
    if not (extents < FARTHEST).all():
        raise BakeError(f"it has no bounds, as a vertex is moved more than {FARTHEST:g} units away")
    grown: Floats = boxes + np.maximum(extents * 0.001, 0.01).astype(np.float32) * _OUTWARDS
    return grown


class View(NamedTuple):
    """Some of a model's meshes, and how closely they are measured."""

    source: Source
    shown: tuple[int, ...]
    precise: bool


class Surveyor:
    """One serves a whole bake, and its threads."""

    def __init__(self, precise: bool, overshoots: bool) -> None:
        """With `overshoots`, a reversed clip's box also holds the poses that the 2026.08 baker takes for it."""
        self._precise, self._overshoots = precise, overshoots
        self._memo, self._boxes = Memo(), dict[Hashable, Floats]()

    def number_of(self, key: Hashable) -> object:
        """A short key in place of a long one."""
        return self._memo.get(key, object)

    def view(self, source: Source, hidden: Iterable[str], precise: bool = False) -> View:
        return View(source, shown_nodes(source, set(hidden)), precise or self._precise)

    def shape(self, view: View) -> Shape:
        return self._memo.get(view, partial(skin_shape, *view))

    def _tasks(self, stage: Stage, motion: Motion | None) -> list[Task]:
        if not motion:
            return [stage.at_rest()]
        part = self._memo.get((motion.source, motion.clip.name), partial(clip_part, motion.clip))
        ways = [False, True] if motion.backwards and self._overshoots else [False]
        return [stage.moved_by(motion.source, motion.clip, part, overshoot) for overshoot in ways]

    def survey(self, key: Hashable, stage: Callable[[], Stage], motions: Sequence[Motion | None]) -> Measuring[Floats]:
        """For each motion, or None for rest, a box for each shape. `key` stands for the stage, made only if needed."""
        keys = [(key, m and (m.source, m.clip.name, m.backwards and self._overshoots)) for m in motions]
        if wanted := {own: motion for own, motion in zip(keys, motions, strict=True) if own not in self._boxes}:
            groups = list(map(partial(self._tasks, stage()), wanted.values()))
            found = iter((yield [task for group in groups for task in group]))
            for own, group in zip(wanted, groups, strict=True):
                self._boxes[own] = union(np.array([next(found) for _ in group]))
        return np.array([self._boxes[own] for own in keys])

    def boxes(self, view: View, motions: Sequence[Motion]) -> Measuring[Floats]:
        """Guarded: one for each motion, or without any the one at rest."""
        found = yield from self.survey(view, lambda: Stage([(view.source.scene, self.shape(view))]), motions or [None])
        return guarded(found[:, 0])


def run_together(device: Device, work: Sequence[Measuring[_T]]) -> Iterator[tuple[int, _T | BakeError]]:
    """Each piece's number and result, as it ends. Whatever they ask for at one time goes into the same launches."""
    answers: dict[int, list[Floats] | None] = dict.fromkeys(range(len(work)))
    while answers:
        asked = {}
        for number, answer in answers.items():
            try:
                asked[number] = next(work[number]) if answer is None else work[number].send(answer)
            except StopIteration as end:
                yield number, end.value
            except BakeError as error:
                yield number, error
        found = measure(device, [task for tasks in asked.values() for task in tasks])
        answers = {number: [next(found) for _ in tasks] for number, tasks in asked.items()}
