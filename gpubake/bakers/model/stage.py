"""Puts models' nodes and skins into the form that the bounds kernel poses."""

from collections.abc import Collection, Sequence

import numpy as np

from gpubake.bakers.model.clips import Clip, has_previous_key
from gpubake.bakers.model.scene import Scene, Skin
from gpubake.bakers.model.skeleton import with_ancestors
from gpubake.bakers.model.sources import ModelSource
from gpubake.errors import BakeError
from gpubake.formats.model_mesh import Float32Array
from gpubake.geometry.distinct_rows import distinct_rows
from gpubake.kernels.bounds.batch import BoundsTask, StagePart, make_clip, make_sampling, make_stage, sample_times
from gpubake.kernels.bounds.shape import BoundsShape, Influences, envelopes, make_plain_shape, make_shape, rigid

FARTHEST = 1e15
"""That a vertex may lie from its bone."""

_NO_CLIP = make_clip(np.zeros(1, np.intp), np.zeros(0, np.float32), np.zeros(0, np.float32))


def transformed(matrices: Float32Array, points: Float32Array) -> Float32Array:
    """Matrices are indexed by column, then row: one for all points, or one for each."""
    x, y, z, shift = (matrices[..., column, :3] for column in range(4))
    with np.errstate(all="ignore"):
        moved: Float32Array = x * points[:, :1] + y * points[:, 1:2] + z * points[:, 2:] + shift
    if not abs(moved).max() < FARTHEST:
        raise BakeError(f"a vertex lies more than {FARTHEST:g} units away")
    return moved


def shown_nodes(source: ModelSource, hidden: Collection[str]) -> tuple[int, ...]:
    """Those whose meshes are not hidden; but all if that leaves none, so that there is still a size."""
    scene = source.scene
    shown = tuple(node for node in scene.skins if "" not in hidden and scene.names[node] not in hidden)
    return shown or tuple(scene.skins)


def _rigid_shape(node: int, skin: Skin, precise: bool) -> BoundsShape:
    """What most props are: one mesh on one bone, so nothing needs to be joined or weighed."""
    slots = np.zeros(len(skin.positions), np.intp)
    influences = rigid(slots + node, transformed(skin.bind_matrices[0], skin.positions))
    return make_plain_shape(influences if precise else envelopes(influences, slots))


def skin_shape(source: ModelSource, shown: Sequence[int], precise: bool, moving: bool) -> BoundsShape:
    """Of every vertex, or of a box for each skin slot. One that is `moving` is made for many samples."""
    skins = [source.scene.skins[node] for node in shown]
    bones = [source.node_by_name[bone] if bone else node for node in shown for bone in source.scene.skins[node].bones]
    if len(bones) == 1 and not moving and not skins[0].weights[:, 1:].any():
        return _rigid_shape(bones[0], skins[0], precise)
    firsts = np.cumsum([0, *(len(skin.bones) for skin in skins)])
    positions, weights = np.concatenate([s.positions for s in skins]), np.concatenate([s.weights for s in skins])
    slots = np.concatenate([skin.slots + first for skin, first in zip(skins, firsts, strict=False)])
    _, kept = distinct_rows(np.hstack([positions, weights, slots], dtype=np.float32).view(np.uint32))  # seams repeat
    rows, places = np.nonzero(weights.take(kept, 0))
    used = kept[rows] * weights.shape[1] + places
    slots, positions = slots.take(used), positions.take(kept[rows], 0)
    points = transformed(np.concatenate([skin.bind_matrices for skin in skins]).take(slots, 0), positions)
    influences = Influences(rows, np.take(bones, slots), points, weights.take(used))
    return (make_shape if moving else make_plain_shape)(influences if precise else envelopes(influences, slots))


def clip_part(clip: Clip) -> StagePart:
    return make_clip(clip.track_starts, clip.keys.times, clip.keys.values)


class BoundsStager:
    """Shapes on the nodes of one or more models. A clip moves every node that has the name of one of its own."""

    def __init__(self, shapes: Sequence[tuple[Scene, BoundsShape]], always_moved: Collection[str] = ()) -> None:
        """Models share the nodes that are sure to be posed alike, which for those `always_moved` takes just a name."""
        numbers: dict[tuple[int, str, bytes], int] = {}
        rests, placed = list[Float32Array](), []
        for scene, shape in shapes:
            own = {-1: -1}
            for node in with_ancestors(scene.parents, np.flatnonzero(np.bincount(shape.nodes)).tolist()):
                name, rest = scene.names[node], scene.local_matrices[node]
                key = own[scene.parents[node]], name, b"" if name in always_moved else rest.tobytes()
                own[node] = numbers.setdefault(key, len(numbers))
                rests += [rest] * (len(numbers) - len(rests))
            placed.append(shape._replace(nodes=np.take([own.get(n, 0) for n in range(len(scene.names))], shape.nodes)))
        self._names = [name for _, name, _ in numbers]
        self._watched = {name for scene, _ in shapes for name in scene.names}
        self._part = make_stage([key[0] for key in numbers], np.array(rests)[:, :, :3], placed)

    def at_rest(self) -> BoundsTask:
        return BoundsTask(self._part, _NO_CLIP, make_sampling([-1] * len(self._names), np.zeros(1, np.float32)))

    def moved_by(self, source: ModelSource, clip: Clip, part: StagePart, overshoot: bool) -> BoundsTask:
        """`part` is the `clip_part`. The keys of all the models' nodes are sampled, those without a shape too."""
        names = [source.scene.names[node] for node in clip.nodes]
        first_tracks = {name: 3 * joint for joint, name in enumerate(names)}
        watched = np.array([name in self._watched for name in names], bool)[clip.keys.tracks // 3]
        times = sample_times(clip.keys.times[watched], has_previous_key(clip)[watched], clip.duration, overshoot)
        return BoundsTask(
            self._part, part, make_sampling([first_tracks.get(n, -1) for n in self._names], times), overshoot
        )
