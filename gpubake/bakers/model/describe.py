"""The work of the ModelInfo baker: from the text of a `.fo3d` to its binary form and its entry in the index.

A `.fo3d` is a *description*. It names a model file; its *motions*, each a *clip* (an animation in a model file) that
plays for one state and action of a character; and its *links*, which attach *children* to the model or change it. The
binary form, `LFMODINF`, adds AABBs and a *rig*: the skeleton and the clips, as the game's animation library reads them.

Each job is a generator, which pauses whenever it needs boxes from the bounds kernel. The jobs of a group run one after
another until all have paused or ended, and then one launch serves them all.
"""

from collections.abc import Iterator, Sequence

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.model.bounds import BoundsMeasurer, Measuring
from gpubake.bakers.model.checks import check_references
from gpubake.bakers.model.descriptions import ChildCache, DescriptionParser
from gpubake.bakers.model.draw_calls import check_draw_calls
from gpubake.bakers.model.index_entry import find_durations, make_index_entry
from gpubake.bakers.model.measure import DescriptionMeasurer
from gpubake.bakers.model.memo import Memo
from gpubake.bakers.model.model_files import ModelFiles
from gpubake.bakers.model.references import distinct_clips, resolve_description
from gpubake.bakers.model.report import description_counters, description_histograms, log_skeleton_fit
from gpubake.bakers.model.rig import build_rig
from gpubake.bakers.model.rules import ModelRules
from gpubake.bakers.model.skeleton import join_skeletons
from gpubake.bakers.model.sources import ModelSources
from gpubake.bakers.model.turns import in_turn
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.model_index import encode_entry
from gpubake.formats.model_info import encode_model_info
from gpubake.kernels.device import Device
from gpubake.metadata.enums import CLIENT_METADATA, EnumLoader

_JOBS_PER_GROUP = 32


class Describer:
    """Bakes descriptions. One serves all threads of a bake, and keeps the boxes, clips and children that jobs share."""

    def __init__(self, rules: ModelRules, sources: ModelSources, enums: EnumLoader) -> None:
        self._rules = rules
        self._sources = sources
        self._enums = enums
        self._measurer = BoundsMeasurer(rules.precise_bounds, rules.overshoots_reversed)
        self._clip_archives = Memo()
        self._children: ChildCache = {}

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Yield one result for each job, as it ends. The bounds kernel runs on `device`."""
        for start in range(0, len(work), _JOBS_PER_GROUP):
            group = work[start : start + _JOBS_PER_GROUP]
            generators = [self._bake_or_fail(job, reader) for job, reader in group]
            yield from self._measurer.run_together(device, generators)

    def _bake_or_fail(self, job: Job, reader: Reader) -> Measuring[Baked | Failed]:
        """Bake one description, and turn its fault into a result, so that the other jobs of its group go on."""
        try:
            return (yield from self._bake(job, reader))
        except BakeError as error:
            return Failed(job, str(error))

    def _bake(self, job: Job, reader: Reader) -> Measuring[Baked]:
        """Bake one description. Raises `BakeError` at its first fault."""
        path = job.source
        rules = self._rules
        files = ModelFiles(reader, self._sources, rules)
        enums = self._enums.enums(reader.read_common_resource(CLIENT_METADATA))
        parser = DescriptionParser(files, enums, rules.limits, self._children)

        # Load and check all that it names.
        description = parser.parse(path)
        resolved = resolve_description(path, description, files)
        motions = resolved.motions
        check_references(description, resolved.model, files)
        check_draw_calls(resolved, files, parser, rules.limits)
        durations = find_durations(description, motions)
        clips = distinct_clips(motions)
        joints, fit = join_skeletons(resolved.model, clips)

        # Measure it. This is where the job pauses.
        measurer = DescriptionMeasurer(self._measurer, rules, files, parser)
        boxes = yield from measurer.measure_model(resolved)
        yield from measurer.measure_links(resolved)

        # Encode it.
        most_keys = max((len(motion.clip.keys.times) for motion in motions), default=0)
        with in_turn(most_keys):  # if the arrays are small, threads take turns and do not fight over the GIL
            rig = build_rig(resolved, joints, clips, self._clip_archives)
        entry = encode_entry(path, make_index_entry(durations, motions, boxes))
        content = encode_model_info(description, rig, rules.schema)

        log_skeleton_fit(path, fit)
        counters = description_counters(motions, len(joints.paths), fit)
        histograms = description_histograms(boxes[: len(motions)])  # a box at rest does not count
        return Baked(job, content, counters, histograms, entry)
