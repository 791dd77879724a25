"""Refuses a description whose meshes the game would merge into more vertices than its indices can number.

The game draws a model and all that is attached to it in as few batches as it can. A mesh joins the first batch that has
its effect, has room for its bones, and has its textures in the same atlas. Nothing there counts the vertices, so past
65,536 the indices of a 16-bit engine wrap round. Which textures share an atlas is not known here, so all are taken to.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpubake.bakers.model.sources import ModelSource
from gpubake.errors import BakeError
from gpubake.formats.model_info import Link

MOST_VERTICES = 0x10000


class DrawnModel(NamedTuple):
    """A model file as it is drawn."""

    source: ModelSource
    links: Sequence[Link]  # that hide its meshes or set their effects; the later wins


class Choice(NamedTuple):
    """What one value of one layer does."""

    changes: list[Link]  # of the model itself
    children: list[DrawnModel]
    place: str

    def corners(self) -> int:
        return sum(child.source.all_corners for child in self.children)


@dataclass
class _DrawBatch:
    effect: str
    bones: int = 0
    vertices: int = 0


def _drawn(part: DrawnModel) -> Iterator[tuple[int, str]]:
    """The node of each mesh that is shown, with its effect. That is empty for the default, and for a parent's."""
    hidden = {name for link in part.links for name in link.hidden}
    effects = [effect for link in part.links for effect in link.effects]
    for node in part.source.scene.skins:
        name = part.source.scene.names[node]
        if name not in hidden and "" not in hidden:
            effect = next((file for file, mesh in reversed(effects) if mesh in ("", name)), "")
            yield node, "" if effect.startswith("Parent") else effect


def _largest_batch(
    parts: Sequence[DrawnModel], most_bones: int, count_vertices: Callable[[ModelSource], dict[int, int]]
) -> int:
    batches: list[_DrawBatch] = []
    for part in parts:
        for node, effect in _drawn(part):
            bones = len(part.source.scene.skins[node].bones)
            batch = next((b for b in batches if b.effect == effect and b.bones + bones <= most_bones), None)
            if batch is None:
                batches.append(batch := _DrawBatch(effect))
            batch.bones += bones
            batch.vertices += count_vertices(part.source)[node]
    return max((batch.vertices for batch in batches), default=0)


def _outfits(layers: dict[int, list[Choice]]) -> Iterator[list[Choice]]:
    """Not every combination is tried: only the bare model, each value by itself, and the largest of every layer."""
    yield []
    yield from ([choice] for choices in layers.values() for choice in choices)
    largest = {layer: max(layers[layer], key=Choice.corners) for layer in sorted(layers)}
    links = [link for choice in largest.values() for link in choice.changes]
    links += (link for choice in largest.values() for child in choice.children for link in child.links)
    disabled = {layer for link in links for layer in link.disabled_layers}
    yield [choice for layer, choice in largest.items() if layer not in disabled]


def check_batches(
    model: DrawnModel,
    layers: dict[int, list[Choice]],
    most_bones: int,
    count_vertices: Callable[[ModelSource], dict[int, int]],
) -> None:
    """`count_vertices` gives those of each of a file's baked meshes, by node. It is called only for large models."""
    for outfit in _outfits(layers):
        if model.source.all_corners + sum(choice.corners() for choice in outfit) <= MOST_VERTICES:
            continue
        changed = model._replace(links=[*model.links, *(link for choice in outfit for link in choice.changes)])
        parts = [changed, *(child for choice in outfit for child in choice.children)]
        vertices = _largest_batch(parts, most_bones, count_vertices)
        if vertices > MOST_VERTICES:
            worn = f" with what is attached in {', '.join(choice.place for choice in outfit)}" if outfit else ""
            raise BakeError(
                f"the game would merge the meshes of {model.source.path}{worn} into {vertices:,} vertices, past the "
                f"{MOST_VERTICES:,} of an engine without FO_RENDER_32BIT_INDEX; reduce them, or vary their effects"
            )
