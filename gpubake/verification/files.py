"""Checks each file of an output tree, as closely as what made the file allows.

    a native output of `Image`          is compared with its source, frame by frame
    a native output of `RawCopy`        is compared with its source, byte by byte
    a handed-over output of `RawCopy`   is not looked into, since it may hold anything under any name
    an output of an added baker         is not either; an *added* baker is one that the engine profile does not list
    any other file                      is read strictly, as `gpubake inspect` reads it, if its format is known

Besides, every output that the journal records must be there, with the recorded digest.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gpubake.bakers.image.load import load_sprite
from gpubake.bakers.image.mesh_rules import MeshRules
from gpubake.bakers.reader import Reader
from gpubake.bakers.registry import BAKERS
from gpubake.errors import BakeError, within
from gpubake.files.stamps import FileStats, digest_of, read_file
from gpubake.formats.sprite import decode_sprite
from gpubake.inspection.summary import UnknownFormat, summarize
from gpubake.pipeline.output_tree.disk import NOT_A_FILE
from gpubake.pipeline.output_tree.journal import Record
from gpubake.pipeline.planning.resources import BakedResources
from gpubake.pipeline.staleness.finished_bake import FinishedBake
from gpubake.verification.sprite_comparison import check_sprite
from gpubake.workers.pool import map_batches

_PYTHON_SECONDS_PER_FILE = 0.0004


class FileFindings(NamedTuple):
    """What the check of some files has covered, and what it has found."""

    file_count: int
    decoded_count: int  # the faultless files that were read in their format
    frame_count: int  # the frames of faultless sprites, all compared with their sources
    faults: list[str]  # one for each faulty file, starting with its path


class _CheckDepth(NamedTuple):
    """How deeply one faultless file was looked into."""

    was_decoded: bool
    frame_count: int = 0  # the frames that were compared with their sources


def check_files(finished: FinishedBake, threads: int) -> FileFindings:
    """Check every file that is in the tree's pack folders or in its journal."""
    checker = _FileChecker(finished)
    paths = sorted({*finished.files, *finished.records})
    batches = map_batches(checker.check_batch, paths, threads, _PYTHON_SECONDS_PER_FILE * len(paths))
    return FileFindings(
        file_count=len(paths),
        decoded_count=sum(batch.decoded_count for batch in batches),
        frame_count=sum(batch.frame_count for batch in batches),
        faults=[fault for batch in batches for fault in batch.faults],
    )


class _FileChecker:
    """Checks files of one output tree, given by `<Pack>/<path>`. It never changes, so workers may share it."""

    def __init__(self, finished: FinishedBake) -> None:
        profile = finished.project.profile
        self._root = finished.root
        self._records = {path: record._replace(dependencies=()) for path, record in finished.records.items()}
        self._files = FileStats(finished.files)
        self._direction_count = profile.limits.direction_count
        self._bakers_with_known_formats = profile.baker_orders.keys() - {"RawCopy"}
        self._native_jobs = {step.path_of(job): (step, job) for step in finished.plan.steps for job in step.jobs}
        # A `Reader` needs views. Only sources are read here, so these are views of a tree without outputs.
        self._views = BakedResources(finished.plan, records={}, present=(), order=0).views
        self._mesh_rules = MeshRules(finished.project.settings.copy())

    def check_batch(self, paths: Sequence[str]) -> FileFindings:
        """Check some files. A fault in one of them does not stop the check of the others."""
        decoded_count = 0
        frame_count = 0
        faults = []
        for path in paths:
            try:
                depth = self._check_file(path)
            except BakeError as error:
                faults.append(f"{self._root / path}: {error}")
                continue
            if depth.was_decoded:
                decoded_count += 1
            frame_count += depth.frame_count
        return FileFindings(len(paths), decoded_count, frame_count, faults)

    def _check_file(self, path: str) -> _CheckDepth:
        """Check one file, and raise `BakeError` for its first fault."""
        record = self._records.get(path)
        data = self._read(path)

        # The content comes first, since its check can say what is wrong, and the digest only that something is.
        depth = self._check_content(path, record, data)
        if record and record.digest != digest_of(data):
            raise BakeError("is not what gpubake wrote")
        return depth

    def _read(self, path: str) -> bytes:
        """Read a file of the tree. Raises `BakeError` if it is missing or unreadable."""
        stat = self._files.get(path, NOT_A_FILE)
        if stat == NOT_A_FILE:
            raise BakeError("is missing, or is not a plain file")
        if stat.size == 0:
            return b""
        try:
            return read_file(f"{self._root}/{path}")
        except OSError as error:
            raise BakeError(f"cannot be read: {error.strerror}") from None

    def _check_content(self, path: str, record: Record | None, data: bytes) -> _CheckDepth:
        """Choose and make the check of a file's content, by the table at the top of this module."""
        bakers = set(record.bakers) if record else set()
        if path in self._native_jobs and bakers in ({"Image"}, {"RawCopy"}):
            return self._compare_with_source(path, data)
        if not bakers <= self._bakers_with_known_formats:
            return _CheckDepth(was_decoded=False)

        try:
            summarize(path, data)
        except UnknownFormat:
            # The engine's baker has formats that gpubake lacks, and a file without a record may be anybody's.
            is_by_gpubake = record is not None and record.is_native and record.baker in BAKERS
            if is_by_gpubake:
                raise
            return _CheckDepth(was_decoded=False)
        return _CheckDepth(was_decoded=True)

    def _compare_with_source(self, path: str, data: bytes) -> _CheckDepth:
        """Compare an output of `RawCopy` or of `Image` with its source. Raises `BakeError` if they disagree."""
        step, job = self._native_jobs[path]
        reader = Reader(step.pack, step.files, self._views)
        if step.baker_name == "RawCopy":
            if data != reader.read(job.source):
                raise BakeError("is not a copy of its source")
            return _CheckDepth(was_decoded=False)

        with within(f"its source {job.source}"):
            source = load_sprite(job.source, reader, self._direction_count)
        check_sprite(source, decode_sprite(data), self._mesh_rules.meshing_of(job.argument).settings.alpha_threshold)
        return _CheckDepth(was_decoded=True, frame_count=len(source.frames()))
