"""What a baked description adds to the bake's report and log. The report's keys are those of the engine's baker.

A *description* is a `.fo3d` file. It names a model file, and has *motions*: the animation clips to play for each state
and action of a character. A `SkeletonFit` says how the skeletons in the clips' files differ from the model's.
"""

import logging
from bisect import bisect
from collections import Counter
from collections.abc import Sequence

from gpubake.bakers.model.index_entry import IDLE_ACTION
from gpubake.bakers.model.references import Motion
from gpubake.bakers.model.skeleton import SkeletonFit
from gpubake.formats.model_mesh import Float32Array

_SIZE_BIN_EDGES = (1, 2, 3, 5, 10)  # in the model's units
_SIZE_BIN_NAMES = ("<1", "1-2", "2-3", "3-5", "5-10", "10+")


def description_counters(motions: Sequence[Motion], joint_count: int, fit: SkeletonFit) -> dict[str, int]:
    """One description's part of the report's counters."""
    # The engine's baker measures a clip once for each description, and counts any further use as a cache hit.
    clip_count = len({(motion.source.path, motion.anim.clip) for motion in motions})
    # A model's *view bounds* are the box that best shows it standing: that of an idle motion, if it has one.
    has_idle = any(motion.anim.action == IDLE_ACTION for motion in motions)
    return {
        "modelSections": 1,
        "modelBounds": 1,
        "animationEntries": len(motions),
        "animationBounds": len(motions),
        "boundsCalculations": clip_count,
        "boundsCacheHits": len(motions) - clip_count,
        "viewBoundsIdle": int(has_idle),
        "viewBoundsFallback": int(not has_idle),
        "canonicalJoints": joint_count,
        "contributedJoints": len(fit.added_joints),
        "restPoseDivergences": len(fit.divergences),
    }


def description_histograms(motion_boxes: Float32Array) -> dict[str, dict[str, int]]:
    """One description's part of the report's histogram of the longest sides of AABBs.

    `motion_boxes` is (motions, 6): the least x, y and z that the model reaches in each motion, and then the greatest.
    """
    longest_sides = (motion_boxes[:, 3:] - motion_boxes[:, :3]).max(axis=1)
    counts = Counter(bisect(_SIZE_BIN_EDGES, side) for side in longest_sides.tolist())
    return {"animationBoundsMaxExtent": {name: counts[index] for index, name in enumerate(_SIZE_BIN_NAMES)}}


def log_skeleton_fit(path: str, fit: SkeletonFit) -> None:
    """Log a note if the skeletons in the clip files of the description at `path` differ from its model's."""
    remarks = []
    if fit.added_joints:
        remarks.append(f"its clips add the joints {', '.join(fit.added_joints)}")
    if fit.divergences:
        joints = {divergence.joint for divergence in fit.divergences}
        files = {divergence.file for divergence in fit.divergences}
        worst = max(fit.divergences)
        remarks.append(
            f"rest poses differ (joints: {len(joints)}; files: {len(files)}), "
            f"most by {worst.difference:g} for {worst.joint} in {worst.file}"
        )
    if remarks:
        logging.getLogger("gpubake").info("note: %s: %s", path, "; ".join(remarks))
