"""The bounds of a whole effect: the extremes of every drawn node's sampled instances."""

from collections.abc import Callable, Iterator

import numpy as np

from gpubake.bakers.particle.effekseer_bounds.cohort import InstanceCohort
from gpubake.bakers.particle.effekseer_bounds.extents import shape_extent
from gpubake.bakers.particle.effekseer_bounds.lanes import LANE_COUNT, Lanes
from gpubake.bakers.particle.effekseer_bounds.meshes import EffectMeshes
from gpubake.bakers.particle.effekseer_bounds.refusal import unmeasurable
from gpubake.errors import within
from gpubake.formats.effekseer.fields import Values
from gpubake.formats.particle_bounds import ParticleBounds

_MAX_DEPTH = 19  # the runtime has twenty generations of instances, of which the root is the first
_LARGEST = 1e38  # what is further out has overflowed in the runtime, and is not drawn
_RUNNER_UP = 6

# (8, lanes): both ends of a life, and six parts between them that differ from lane to lane.
_STAGGER = np.arange(LANE_COUNT) * 0.6180339887498949 % 1.0
_PARTS_OF_LIFE = np.clip((np.arange(-1, 7)[:, None] + _STAGGER) / 6, 0.0, 1.0)


def measure_effect(effect: Values, read_dependency: Callable[[str], bytes | None]) -> ParticleBounds:
    """Bounds that hold what nearly any run of an effect draws in its first 600 frames. They are always the same.

    `read_dependency` gives the bytes of a path in the `Models` table, or None if that file is missing. Raises
    `BakeError`, naming the node, for a missing or damaged model and for motion that is not covered.
    """
    meshes = EffectMeshes(effect["Models"], read_dependency)
    with np.errstate(all="ignore"):
        reaches = list(_reaches_below(effect["Root"], None, meshes, 1))
    if not reaches:
        return ParticleBounds()
    furthest = np.minimum(np.max(reaches, axis=0), 2 * _LARGEST)
    return ParticleBounds.round_outwards((-furthest[:3]).tolist(), furthest[3:6].tolist(), float(furthest[6]))


def _reaches_below(holder: Values, parent: InstanceCohort | None, meshes: EffectMeshes, depth: int) -> Iterator[Lanes]:
    """Yield the `_reach` of each node below one that draws anything."""
    for node in holder["Children"]:
        with within(f"node {node.get('Name', 'Node')!r}"):
            if depth > _MAX_DEPTH:
                raise unmeasurable(f"a place {depth} levels below the root")
            cohort = InstanceCohort(node, parent, meshes)
            if node["IsRendered"] and node["Shape"]:
                reach = _reach(node, cohort, meshes)
                if reach is not None:
                    yield reach
            yield from _reaches_below(node, cohort, meshes, depth + 1)


def _reach(node: Values, cohort: InstanceCohort, meshes: EffectMeshes) -> Lanes | None:
    """(7,): how far a node's instances go along -X, -Y, -Z, X, Y and Z, and their radius. None if none is drawn."""
    last_age = cohort.spans.last_age(is_drawn=True)
    ages = np.rint(_PARTS_OF_LIFE * np.maximum(last_age, 0.0))
    pose = cohort.pose(ages, needs_axes=False)
    samples = np.empty((7, *ages.shape))
    samples[:3] = -pose.position
    samples[3:6] = pose.position
    samples[6] = shape_extent(cohort.draws, node, cohort.life, ages, meshes) * np.abs(pose.scale).max(axis=0)
    is_drawn = cohort.spans.exists & (last_age >= 0) & (samples.max(axis=0) < _LARGEST)
    if not is_drawn.all():
        samples = np.where(is_drawn, samples, -np.inf)
    by_lane = samples.max(axis=1)[:, is_drawn.any(axis=0)]
    if not by_lane.size:
        return None
    # Where the furthest lanes disagree, an unsampled instance may go further still. The margin follows that gap.
    by_lane.sort(axis=1)
    best = by_lane[:, -1]
    reach: Lanes = best + (best - by_lane[:, -min(_RUNNER_UP, by_lane.shape[1])]) / 2
    return reach
