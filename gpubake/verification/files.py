"""Checks the files of a tree, each by what made it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gpubake.bakers.image.facts import MeshSettings
from gpubake.bakers.image.load import load_sprite
from gpubake.bakers.reader import Reader
from gpubake.bakers.registry import BAKERS
from gpubake.errors import BakeError, within
from gpubake.files.stamps import digest_of, read_file
from gpubake.formats.sprite import Frame, decode_sprite
from gpubake.inspection.summary import UnknownKind, summarize
from gpubake.pipeline.output_tree.disk import NOT_A_FILE
from gpubake.pipeline.planning.resources import BakedResources
from gpubake.pipeline.staleness.finished_bake import FinishedBake
from gpubake.verification.sprites import check_cover, check_sprite


class Checker:
    def __init__(self, finished: FinishedBake) -> None:
        self._finished, self._profile = finished, finished.project.profile
        self._jobs = {f"{step.pack}/{job.output}": (step, job) for step in finished.plan.steps for job in step.jobs}
        self._views = BakedResources(finished.plan, {}, (), 0).views
        self._threshold = MeshSettings.read(finished.project.settings.copy()).threshold
        self.paths = sorted({*finished.files, *finished.records})

    def warm_up(self) -> None:
        check_cover(frame := Frame(np.zeros((1, 1, 4), np.uint8)), frame, 0)

    def _compare_with_source(self, path: str, data: bytes) -> Counter[str]:
        step, job = self._jobs[path]
        reader = Reader(step.pack, step.files, self._views)
        if step.baker_name == "RawCopy":
            if data != reader.read(job.source):
                raise BakeError("is not a copy of its source")
            return Counter()
        with within(f"its source {job.source}"):
            source = load_sprite(job.source, reader, self._profile.limits.direction_count)
        return Counter(decoded=1, frames=check_sprite(source, decode_sprite(data), self._threshold))

    def _look_into(self, path: str, data: bytes) -> Counter[str]:
        record = self._finished.records.get(path)
        bakers = set(record.baker.split()) if record else set()
        if path in self._jobs and bakers in ({"Image"}, {"RawCopy"}):
            return self._compare_with_source(path, data)
        if bakers <= self._profile.baker_orders.keys() - {"RawCopy"}:  # others may write anything under any name
            with suppress(*() if record and record.recipe and record.baker in BAKERS else [UnknownKind]):
                summarize(path, data)
                return Counter(decoded=1)
        return Counter()

    def _check(self, path: str) -> Counter[str]:
        if (stat := self._finished.files.get(path, NOT_A_FILE)) is NOT_A_FILE:
            raise BakeError("is missing, or is not a plain file")
        try:
            data = read_file(f"{self._finished.root}/{path}") if stat[0] else b""
        except OSError as error:
            raise BakeError(f"cannot be read: {error.strerror}") from None
        counts = self._look_into(path, data)
        if (record := self._finished.records.get(path)) and record.digest != digest_of(data):
            raise BakeError("is not what gpubake wrote")
        return counts

    def check(self, paths: Sequence[str]) -> tuple[Counter[str], list[str]]:
        counts, faults = Counter[str](), []
        for path in paths:
            try:
                counts.update(self._check(path))
            except BakeError as error:
                faults.append(f"{self._finished.root / path}: {error}")
        return counts, faults
