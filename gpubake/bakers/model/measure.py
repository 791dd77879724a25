"""Measures a description's model and its attachments, and refuses those whose size suggests the wrong units.

A *description* is a `.fo3d` file. It names a model file and its *motions*, the animations that the game can play on it.
Each of its *links* changes the model, or attaches a *child*: another model file or description. Its default link,
`root`, always applies. The *schema* is the version of the format that it is baked into.

A box is six float32: the least x, y and z, and then the greatest. All boxes here have been grown by a small margin.
The methods that return `Measuring[...]` are generators, and are called with `yield from`: they pause until the bounds
kernel has run, so that many descriptions can share one launch.
"""

from gpubake.bakers.model.bounds import BoundsMeasurer, Measuring
from gpubake.bakers.model.boxes import union
from gpubake.bakers.model.descriptions import DescriptionParser, is_description
from gpubake.bakers.model.link_bounds import Attachment, set_link_bounds
from gpubake.bakers.model.model_files import ModelFiles
from gpubake.bakers.model.references import ResolvedDescription, resolve_description
from gpubake.bakers.model.rules import ModelRules
from gpubake.errors import BakeError, within
from gpubake.formats.model_info import Link
from gpubake.formats.model_mesh import Float32Array

_SCHEMA_WITH_LINK_BOUNDS = 3


class DescriptionMeasurer:
    """Does the measuring for one job. `measurer` is the whole bake's, and remembers the boxes that jobs share."""

    def __init__(
        self, measurer: BoundsMeasurer, rules: ModelRules, files: ModelFiles, parser: DescriptionParser
    ) -> None:
        self._measurer = measurer
        self._rules = rules
        self._files = files
        self._parser = parser

    def measure_model(self, resolved: ResolvedDescription) -> Measuring[Float32Array]:
        """The model's box in each motion, (motions, 6); or without any motion its box at rest, (1, 6).

        Raises `BakeError` if the engine checks the extent of whole models, and this one is too large or too small.
        """
        boxes = yield from self._model_boxes(resolved)
        if self._rules.checks_model_extent:
            self._check_extent("the model", union(boxes))
        return boxes

    def measure_links(self, resolved: ResolvedDescription) -> Measuring[None]:
        """Fill in the `bounds` of each link that attaches geometry, if the schema stores them.

        Raises `BakeError` if an attached model file is too large or too small.
        """
        attachments = []
        for link in resolved.description.links:
            if not link.has_geometry:
                continue
            with within(link.place):
                if not is_description(link.child):
                    yield from self._check_file_extent(link.child)
                if self._rules.schema == _SCHEMA_WITH_LINK_BOUNDS:
                    attachment = yield from self._measure_attachment(link)
                    attachments.append(attachment)
        if attachments:
            yield from set_link_bounds(self._measurer, resolved.model, resolved.motions, attachments)

    def _model_boxes(self, resolved: ResolvedDescription) -> Measuring[Float32Array]:
        """The boxes of the meshes that a description's default link leaves visible."""
        meshes = self._measurer.visible_meshes(resolved.model, resolved.description.root.hidden)
        return self._measurer.measure_meshes(meshes, resolved.motions)

    def _measure_attachment(self, link: Link) -> Measuring[Attachment]:
        """Load what a link attaches, and measure it by itself, before the link moves it."""
        if is_description(link.child):
            with within(link.child):
                child = resolve_description(link.child, self._parser.parse_child(link.child), self._files)
                boxes = yield from self._model_boxes(child)
            default_link = child.description.root
            meshes = self._measurer.visible_meshes(child.model, default_link.hidden + link.hidden)
            return Attachment(link, default_link, meshes, union(boxes))

        source = self._files.model(link.child)
        if not source.mesh_names:
            raise BakeError(f"{link.child} has no mesh, and so no bounds")
        meshes = self._measurer.visible_meshes(source, link.hidden)
        [box_at_rest] = yield from self._measurer.measure_meshes(meshes, ())
        return Attachment(link, Link(), meshes, box_at_rest)

    def _check_file_extent(self, path: str) -> Measuring[None]:
        """Check the exact extent of all meshes of a model file at rest, if it has any."""
        source = self._files.model(path)
        if source.mesh_names:
            all_meshes = self._measurer.visible_meshes(source, (), force_precise=True)
            [box_at_rest] = yield from self._measurer.measure_meshes(all_meshes, ())
            self._check_extent(path, box_at_rest)

    def _check_extent(self, subject: str, box: Float32Array) -> None:
        """Raise `BakeError` if a box reaches too far from its origin, or not far enough.

        That reach, along the axis on which it is greatest, is the box's *extent*.
        """
        rules = self._rules
        extent = abs(box).max()
        if rules.min_extent <= extent <= rules.max_extent:
            return
        if extent > rules.max_extent:
            limit = f"Baking.ModelAttachmentMaxExtent is {rules.max_extent:g}"
        else:
            limit = f"Baking.ModelAttachmentMinExtent is {rules.min_extent:g}"
        raise BakeError(
            f"{subject} reaches {extent:g} units from its origin, and {limit}; "
            "export it in the units of the other models"
        )
