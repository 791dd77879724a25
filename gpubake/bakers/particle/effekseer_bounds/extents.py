"""How far what an instance draws reaches from its centre, before its scale."""

import math

import numpy as np

from gpubake.bakers.particle.effekseer_bounds.courses import accelerated, eased
from gpubake.bakers.particle.effekseer_bounds.lanes import ZERO, LaneDraws, Lanes, as_vector, length_of
from gpubake.bakers.particle.effekseer_bounds.meshes import EffectMeshes
from gpubake.formats.effekseer.fields import Values

_SPRITE, _RIBBON, _RING, _MODEL = 2, 3, 4, 5  # the remaining shape is the track


def shape_extent(draws: LaneDraws, node: Values, life: Lanes, ages: Lanes, meshes: EffectMeshes) -> Lanes:
    """The reach (ages, lanes) of a node that has a shape."""
    drawing = node["DrawingValues"]
    if node["Shape"] == _RING:
        edges = [length_of(_ring_edge(draws, drawing["Ring"], key, life, ages)) for key in ("Outer", "Inner")]
        return np.maximum(edges[0], edges[1])
    if node["Shape"] == _SPRITE:
        corners = drawing["Sprite"]["Corners"]
        extent = max(map(math.hypot, corners[::2], corners[1::2]))
    elif node["Shape"] == _RIBBON:
        extent = max(map(abs, drawing["Ribbon"]["Edges"]))
    elif node["Shape"] == _MODEL:
        distances = (length_of(frame.vertices[:, 0].T.astype(np.float64)) for frame in meshes.frames(drawing["Model"]))
        extent = max((float(np.fmax.reduce(each, initial=0.0)) for each in distances), default=0.0)
    else:
        extent = max(abs(drawing["Track"][f"TrackSize{place}_Fixed"]) for place in ("For", "Middle", "Back")) / 2
    return ZERO + extent


def _ring_edge(draws: LaneDraws, ring: Values, key: str, life: Lanes, ages: Lanes) -> Lanes:
    """The radius and the height of an edge, as (2, ages, lanes)."""
    if ring[key] == 0:
        return as_vector(ring[f"{key}_Fixed/Location"])
    if ring[key] == 1:
        return accelerated(draws, ring[f"{key}_PVA"], "Location")(ages)
    return eased(draws, ring[f"{key}_Easing"], life)(ages)
