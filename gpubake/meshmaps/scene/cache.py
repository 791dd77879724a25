"""Keeps the slow results of preparing a high mesh from one bake to the next, for a user who is trying settings."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_T = TypeVar("_T")


class SceneCache:
    """The latest result of each step. It serves bakes of the same meshes only, and one thread at a time."""

    def __init__(self) -> None:
        self._inputs_and_result_by_step: dict[str, tuple[Hashable, Any]] = {}

    def get(self, step: str, compute: Callable[[], _T], inputs: Hashable = None) -> _T:
        """The result of `compute`. It is called only if the step is new, or `inputs` differ from the last time.

        `inputs` is all that decides the result besides the meshes.
        """
        kept = self._inputs_and_result_by_step.get(step)
        if kept is None or kept[0] != inputs:
            kept = (inputs, compute())
            self._inputs_and_result_by_step[step] = kept
        result: _T = kept[1]
        return result
