"""Bakes descriptions: from the text of a `.fo3d` to its `LFMODINF` and its entry in the index."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.model.batching import Choice, DrawnModel, check_batches
from gpubake.bakers.model.bounds import BoundsMeasurer, Measuring, union
from gpubake.bakers.model.entry import durations_of, make_entry, measurements
from gpubake.bakers.model.links import Attachment, bound_links
from gpubake.bakers.model.memo import Memo
from gpubake.bakers.model.references import (
    ModelFiles,
    Motion,
    check_references,
    find_model,
    find_motions,
    is_description,
)
from gpubake.bakers.model.rig import build_rig
from gpubake.bakers.model.rules import ModelRules
from gpubake.bakers.model.skeleton import SkeletonFit, join_skeletons
from gpubake.bakers.model.sources import ModelSource, ModelSources
from gpubake.bakers.model.turns import in_turn
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError, within
from gpubake.formats.fo3d import EnumNames, parse_fo3d
from gpubake.formats.model_index import encode_entry
from gpubake.formats.model_info import Description, Link, encode_model_info
from gpubake.formats.model_mesh import Float32Array
from gpubake.kernels.device import Device
from gpubake.metadata.enums import CLIENT_METADATA, EnumSources

_AT_ONCE = 32  # descriptions whose bounds share launches


class _Opened(NamedTuple):
    description: Description
    model: ModelSource
    motions: list[Motion]


def _open(path: str, description: Description, files: ModelFiles) -> _Opened:
    model = find_model(description, files)
    return _Opened(description, model, find_motions(path, description, model, files))


def _report_fit(path: str, joints: int, fit: SkeletonFit) -> dict[str, int]:
    said = [f"its clips add the joints {', '.join(fit.added)}"] if fit.added else []
    if fit.diverging:
        gap, joint, file = max(fit.diverging)
        names, files = ({row[column] for row in fit.diverging} for column in (1, 2))
        said.append(
            f"rest poses differ (joints: {len(names)}; files: {len(files)}), most by {gap:g} for {joint} in {file}"
        )
    if said:
        logging.getLogger("gpubake").info("note: %s: %s", path, "; ".join(said))
    return {"canonicalJoints": joints, "contributedJoints": len(fit.added), "restPoseDivergences": len(fit.diverging)}


class Describer:
    """One serves a whole bake, and its threads."""

    def __init__(self, rules: ModelRules, sources: ModelSources, enums: EnumSources) -> None:
        self._rules, self._sources, self._enums = rules, sources, enums
        self._surveyor, self._archives = BoundsMeasurer(rules.precise, rules.overshoots), Memo()
        self._children: dict[tuple[str, EnumNames], tuple[Description, dict[str, bytes]]] = {}

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        for first in range(0, len(work), _AT_ONCE):
            group = work[first : first + _AT_ONCE]
            for number, result in self._surveyor.run_together(device, [self._bake(*pair) for pair in group]):
                yield Failed(group[number][0], str(result)) if isinstance(result, BakeError) else result

    def _parse(self, path: str, read: Callable[[str], bytes], names: EnumNames) -> Description:
        limits = self._rules.limits
        return parse_fo3d(path, read, names, limits.model_layers_count, limits.model_max_textures)

    def _parse_child(self, path: str, files: ModelFiles, names: EnumNames) -> Description:
        """Shared, so not to be changed. Every job reads its texts, to note them, and as its pack may have others."""
        if known := self._children.get((path, names)):
            with suppress(BakeError):  # the parser will say where
                if all(files.read(file) == text for file, text in known[1].items()):
                    return known[0]
        texts: dict[str, bytes] = {}
        description = self._parse(path, lambda file: texts.setdefault(file, files.read(file)), names)
        self._children[path, names] = description, texts
        return description

    def _boxes(self, opened: _Opened) -> Measuring[Float32Array]:
        return self._surveyor.boxes(self._surveyor.view(opened.model, opened.description.root.hidden), opened.motions)

    def _check_extent(self, what: str, box: Float32Array) -> None:
        extent, (least, most) = abs(box).max(), self._rules.extents
        if not least <= extent <= most:
            limit = f"MaxExtent is {most:g}" if extent > most else f"MinExtent is {least:g}"
            raise BakeError(
                f"{what} reaches {extent:g} units from its origin, and Baking.ModelAttachment{limit}; "
                "export it in the units of the other models"
            )

    def _child(self, link: Link, files: ModelFiles, names: EnumNames) -> Measuring[Attachment]:
        surveyor = self._surveyor
        if is_description(link.child):
            with within(link.child):
                opened = _open(link.child, self._parse_child(link.child, files, names), files)
                root, box = opened.description.root, union((yield from self._boxes(opened)))
            return Attachment(link, root, surveyor.view(opened.model, root.hidden + link.hidden), box)
        if not (source := files.model(link.child)).drawn:
            raise BakeError(f"{link.child} has no mesh, and so no bounds")
        view = surveyor.view(source, link.hidden)
        return Attachment(link, Link(), view, (yield from surveyor.boxes(view, ()))[0])

    def _part(self, link: Link, files: ModelFiles, names: EnumNames) -> DrawnModel:
        if not is_description(link.child):
            return DrawnModel(files.model(link.child), [link])
        with within(link.place), within(link.child):
            description = self._parse_child(link.child, files, names)
            return DrawnModel(find_model(description, files), [description.root, link])

    def _check_batches(self, opened: _Opened, files: ModelFiles, names: EnumNames) -> None:
        limits = self._rules.limits
        if limits.render_32bit_index:
            return
        choices: dict[tuple[int, int], Choice] = {}  # by layer and value
        for link in opened.description.links:
            choice = choices.setdefault((link.layer, link.value), Choice([], [], link.place))
            if link.has_geometry:
                choice.children.append(self._part(link, files, names))
            elif not link.child:
                choice.changes.append(link)
        layers: dict[int, list[Choice]] = {}
        for (layer, _), choice in choices.items():
            layers.setdefault(layer, []).append(choice)
        count_vertices = cache(partial(files.vertex_counts, limits=limits))
        check_batches(
            DrawnModel(opened.model, [opened.description.root]), layers, limits.model_max_bones, count_vertices
        )

    def _attach(self, opened: _Opened, files: ModelFiles, names: EnumNames) -> Measuring[None]:
        children = []
        for link in (link for link in opened.description.links if link.has_geometry):
            with within(link.place):
                if not is_description(link.child) and (source := files.model(link.child)).drawn:
                    [box] = yield from self._surveyor.boxes(self._surveyor.view(source, (), precise=True), ())
                    self._check_extent(link.child, box)
                if self._rules.schema == 3:
                    children.append((yield from self._child(link, files, names)))
        if children:
            yield from bound_links(self._surveyor, opened.model, opened.motions, children)

    def _bake(self, job: Job, reader: Reader) -> Measuring[Baked]:
        path, files = job.source, ModelFiles(reader, self._sources, self._rules.has_small_atlas)
        names = self._enums.enums(reader.read_resource(CLIENT_METADATA))
        description, model, motions = opened = _open(path, self._parse(path, files.read, names), files)
        check_references(description, model, files)
        self._check_batches(opened, files, names)
        durations = durations_of(description, motions)
        named = dict(sorted({(m.source.path, m.clip.name): (m.source, m.clip) for m in motions}.items()))
        joints, fit = join_skeletons(model, named.values())

        boxes = yield from self._boxes(opened)
        if self._rules.checks_models:
            self._check_extent("the model", union(boxes))
        yield from self._attach(opened, files, names)

        numbers = {key: number for number, key in enumerate(named)}
        bindings = [(*m.pair, numbers[m.source.path, m.clip.name], m.backwards) for m in motions]
        with in_turn(max((len(motion.clip.keys.times) for motion in motions), default=0)):
            rig = build_rig(path, model, joints, list(named.values()), bindings, description.nearest, self._archives)
        entry = encode_entry(path, make_entry(durations, motions, boxes))
        counters, histograms = measurements(motions, boxes)
        counters |= _report_fit(path, len(joints.paths), fit)
        return Baked(job, encode_model_info(description, rig, self._rules.schema), counters, histograms, entry)
