"""Refuses a description whose meshes the game would merge into more vertices than its indices can number.

The game draws a model and all that is attached to it in as few draw calls as it can. A mesh joins the first call that
has its effect, has room for its bones, and has its textures in the same atlas. Nothing there counts the vertices, so
past 65,536 the indices of a 16-bit engine wrap round. Which textures share an atlas is not known here, so all are taken
to share one.

A *description* is a `.fo3d` file, which names a model and what can be attached to it. The game gives each numbered
*layer*, such as the weapon, a *value*. A *link* applies while one layer has one value: it attaches a *child*, or
changes the model. The `root` link always applies. One choice of values is called an *outfit* here.

An *effect* is a mesh's shader. A *corner* is one vertex of one face, before equal vertices are merged.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from gpubake.bakers.model.checks import is_inherited
from gpubake.bakers.model.descriptions import DescriptionParser, is_description
from gpubake.bakers.model.model_files import ModelFiles
from gpubake.bakers.model.references import ResolvedDescription, find_model
from gpubake.bakers.model.sources import ModelSource
from gpubake.errors import BakeError, within
from gpubake.formats.model_info import Description, Link
from gpubake.project.profile import EngineLimits

_MAX_VERTICES = 0x10000
_ALL_MESHES = ""  # in a link, in place of a mesh's name
_DEFAULT_EFFECT = ""


class _DrawnModel(NamedTuple):
    """A model file, with the links that hide its meshes or set their effects. A later link overrides an earlier."""

    source: ModelSource
    links: Sequence[Link]


class _LayerValue(NamedTuple):
    """What one value of one layer does."""

    place: str  # of its first line, for messages
    changes: list[Link]  # to the model itself
    children: list[_DrawnModel]

    def corner_count(self) -> int:
        """An upper bound on the number of vertices that the value attaches."""
        return sum(child.source.corner_count for child in self.children)


@dataclass
class _DrawCall:
    effect: str
    bone_count: int = 0
    vertex_count: int = 0


def check_draw_calls(
    resolved: ResolvedDescription, files: ModelFiles, parser: DescriptionParser, limits: EngineLimits
) -> None:
    """Raise `BakeError` if one of the outfits that are tried would have a draw call with too many vertices."""
    if limits.render_32bit_index:
        return
    model = resolved.model
    layers = _read_layers(resolved.description, files, parser)
    vertex_counts = cache(files.vertex_counts)

    for outfit in _outfits_to_try(layers):
        corner_count = model.corner_count + sum(value.corner_count() for value in outfit)
        if corner_count <= _MAX_VERTICES:
            continue  # it fits whatever is merged, so the baked meshes need not be read

        changes = [link for value in outfit for link in value.changes]
        children = [child for value in outfit for child in value.children]
        drawn_models = [_DrawnModel(model, [resolved.description.root, *changes]), *children]
        calls = _merge_into_calls(drawn_models, limits.model_max_bones, vertex_counts)
        vertex_count = max((call.vertex_count for call in calls), default=0)
        if vertex_count > _MAX_VERTICES:
            attached = f" with what is attached in {', '.join(value.place for value in outfit)}" if outfit else ""
            raise BakeError(
                f"the game would merge the meshes of {model.path}{attached} into {vertex_count:,} vertices, past the "
                f"{_MAX_VERTICES:,} of an engine without FO_RENDER_32BIT_INDEX; reduce them, or vary their effects"
            )


def _read_layers(
    description: Description, files: ModelFiles, parser: DescriptionParser
) -> dict[int, list[_LayerValue]]:
    """Group a description's links into the values of each layer, and load what they attach."""
    layers: dict[int, list[_LayerValue]] = {}
    values: dict[tuple[int, int], _LayerValue] = {}  # by the numbers of the layer and the value
    for link in description.links:
        key = (link.layer, link.value)
        if key not in values:
            values[key] = _LayerValue(link.place, changes=[], children=[])
            layers.setdefault(link.layer, []).append(values[key])

        if link.has_geometry:
            values[key].children.append(_load_child(link, files, parser))
        elif not link.child:
            values[key].changes.append(link)
    return layers


def _load_child(link: Link, files: ModelFiles, parser: DescriptionParser) -> _DrawnModel:
    if not is_description(link.child):
        return _DrawnModel(files.model(link.child), [link])
    with within(link.place), within(link.child):
        description = parser.parse_child(link.child)
        return _DrawnModel(find_model(description, files), [description.root, link])


def _outfits_to_try(layers: dict[int, list[_LayerValue]]) -> Iterator[list[_LayerValue]]:
    """The bare model, each value by itself, and the largest values of all layers together.

    Trying every combination would take exponential time.
    """
    yield []
    for values in layers.values():
        for value in values:
            yield [value]

    largest_values = {layer: max(layers[layer], key=_LayerValue.corner_count) for layer in sorted(layers)}
    links: list[Link] = []
    for value in largest_values.values():
        links += value.changes
        links += (link for child in value.children for link in child.links)
    disabled_layers = {layer for link in links for layer in link.disabled_layers}
    yield [value for layer, value in largest_values.items() if layer not in disabled_layers]


def _shown_meshes(model: _DrawnModel) -> Iterator[tuple[int, str]]:
    """The node and the effect of each mesh that is not hidden. An inherited effect is taken to be the default."""
    hidden_names = {name for link in model.links for name in link.hidden}
    if _ALL_MESHES in hidden_names:
        return
    effects = [effect for link in model.links for effect in link.effects]

    scene = model.source.scene
    for node in scene.skins:
        name = scene.names[node]
        if name not in hidden_names:
            latest_first = (row.file for row in reversed(effects) if row.mesh in (name, _ALL_MESHES))
            effect = next(latest_first, _DEFAULT_EFFECT)
            yield node, _DEFAULT_EFFECT if is_inherited(effect) else effect


def _merge_into_calls(
    models: Sequence[_DrawnModel], max_bones: int, vertex_counts: Callable[[ModelSource], dict[int, int]]
) -> list[_DrawCall]:
    """Merge meshes as the game does. `vertex_counts` gives the size of each baked mesh of a file, by node."""
    calls: list[_DrawCall] = []
    for model in models:
        for node, effect in _shown_meshes(model):
            bone_count = len(model.source.scene.skins[node].bones)
            fitting = (call for call in calls if call.effect == effect and call.bone_count + bone_count <= max_bones)
            call = next(fitting, None)
            if call is None:
                call = _DrawCall(effect)
                calls.append(call)
            call.bone_count += bone_count
            call.vertex_count += vertex_counts(model.source)[node]
    return calls
