"""Matches low meshes with high meshes by their names, for `--match-names`, and quotes names in messages.

A name is a *stem* and then a *marker*, which says whether the mesh is a low or a high one. Meshes match if their stems
do. Letter case does not count, nor does the number that Blender gives a duplicate.

    name            stem    marker
    Lid_low         lid     low     also `lo` and `lp`
    lid_high.001    lid     high    also `hi` and `hp`
    lid_high_top    lid     high    after a marker, `_` or a digit may begin any text
    lid             lid
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.meshmaps.read.mesh import InputMesh

_HIGH_MARKERS = ("high", "hi", "hp")
_LOW_MARKERS = ("low", "lo", "lp")
_ANY_MARKER = "|".join(_HIGH_MARKERS + _LOW_MARKERS)

_MARKER_AT_END = re.compile(rf"(?P<stem>.*)_(?P<marker>{_ANY_MARKER})", re.DOTALL)
_FIRST_MARKER_INSIDE = re.compile(rf"(?P<stem>.*?)_(?P<marker>{_ANY_MARKER})[_\d].*", re.DOTALL)
_DUPLICATE_NUMBER = re.compile(r"\.\d{3}$")

_MAX_QUOTED_NAMES = 12


class ParsedMeshName(NamedTuple):
    """What a mesh's name says about the mesh."""

    stem: str  # in lower case
    is_high: bool  # False for a name without a marker


def parse_mesh_name(name: str) -> ParsedMeshName:
    """Split a name into its stem and its marker. Of several markers, one at the very end counts, or else the first."""
    name = _DUPLICATE_NUMBER.sub("", name.lower())
    match = _MARKER_AT_END.fullmatch(name) or _FIRST_MARKER_INSIDE.fullmatch(name)
    if not match:
        return ParsedMeshName(stem=name, is_high=False)
    return ParsedMeshName(match["stem"], is_high=match["marker"] in _HIGH_MARKERS)


def match_by_name(low_meshes: Sequence[InputMesh], high_meshes: Sequence[InputMesh]) -> dict[str, tuple[str, ...]]:
    """Map the name of each low mesh that has UVs to the names of the high meshes with the same stem.

    Raises `BakeError` if such a low mesh matches no high mesh.
    """
    high_names = [mesh.name for mesh in high_meshes]
    high_names_by_stem: dict[str, list[str]] = {}
    for name in high_names:
        high_names_by_stem.setdefault(parse_mesh_name(name).stem, []).append(name)

    stem_by_low_name = {mesh.name: parse_mesh_name(mesh.name).stem for mesh in low_meshes if mesh.uvs is not None}
    unmatched_names = [name for name, stem in stem_by_low_name.items() if stem not in high_names_by_stem]
    if unmatched_names:
        hint = f"the high meshes are {quote_names(high_names)}" if high_names else "no name ends in _high"
        raise BakeError(
            f"no high mesh matches {quote_names(unmatched_names)}, as body_high would match body_low; {hint}"
        )
    return {name: tuple(high_names_by_stem[stem]) for name, stem in stem_by_low_name.items()}


def quote_names(names: Collection[str]) -> str:
    """The names as a message lists them: `'Lid', 'Box'`. A long list is cut short, and ends in `and 30 more`."""
    text = ", ".join(repr(name) for name in list(names)[:_MAX_QUOTED_NAMES])
    if len(names) > _MAX_QUOTED_NAMES:
        text += f" and {len(names) - _MAX_QUOTED_NAMES:,} more"
    return text
