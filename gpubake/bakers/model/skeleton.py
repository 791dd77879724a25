"""The one skeleton that a model and all of its clips share, and how well they fit it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpubake.bakers.model.clips import Clip
from gpubake.bakers.model.scene import Scene
from gpubake.bakers.model.sources import ModelSource
from gpubake.errors import BakeError, within
from gpubake.formats.model_mesh import MAX_NODES, Float32Array
from gpubake.formats.ozz import IDENTITY, ROTATION, SCALE, TRANSLATION, Skeleton, normalized

Path = tuple[str, ...]
"""The names from the root down to a joint."""

_TOLERANCE = 1e-4


class Joints(NamedTuple):
    skeleton: Skeleton
    paths: list[Path]
    numbers: dict[str, int]  # by name
    base: list[int]  # the joint of each of the model's nodes


class SkeletonFit(NamedTuple):
    """What differs between a model and its clips' files, and is allowed to."""

    added: list[str]  # the joints that only clips have
    diverging: list[tuple[float, str, str]]  # how far a rest matrix is from the first one seen; the joint; the file


def paths_of(scene: Scene) -> list[Path]:
    paths: list[Path] = []
    for name, parent in zip(scene.names, scene.parents, strict=True):
        paths.append((*paths[parent], name) if parent >= 0 else (name,))
    return paths


def with_ancestors(parents: list[int], nodes: Iterable[int]) -> list[int]:
    """In their order."""
    found = {-1}
    for node in nodes:
        while node not in found:
            found.add(node)
            node = parents[node]
    return sorted(found)[1:]


def _quaternions(axes: Float32Array) -> Float32Array:
    """Each from the row of 4 q q^T that has the largest diagonal (Shepperd, 1978)."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = axes.transpose(1, 2, 0)
    products = np.array([
        [xx + yy + zz + 1, yz - zy, zx - xz, xy - yx],
        [yz - zy, xx - yy - zz + 1, xy + yx, zx + xz],
        [zx - xz, xy + yx, yy - xx - zz + 1, yz + zy],
        [xy - yx, zx + xz, yz + zy, zz - xx - yy + 1],
    ]).transpose(2, 0, 1)  # fmt: skip
    rows, best = np.arange(len(axes)), products.diagonal(axis1=1, axis2=2).argmax(axis=1)
    largest = np.sqrt(products[rows, best, best]) / 2
    found = products[rows, best] * (0.25 / largest)[:, None]
    found[rows, best] = largest
    found = normalized(np.roll(found, -1, axis=1))
    return np.where(found[:, 3:] < 0, -found, found)


@lru_cache(16)  # many models have the same few nodes
def _decompose(names: tuple[str, ...], matrices: bytes) -> Float32Array:
    """Each node's rest matrix as a transform. A mirrored one gets a negative scale along x."""
    local, rest = np.frombuffer(matrices, np.float32).reshape(-1, 4, 4), np.zeros((len(names), 3, 4), np.float32)
    with np.errstate(all="ignore"):
        x, y, z = (local[:, :3, :3] ** 2).transpose(2, 0, 1)
        scales = np.sqrt(x + y + z)
        axes = local[:, :3, :3] / scales[:, :, None]
        skew = abs((axes * np.roll(axes, 1, axis=1)).sum(axis=2)).max(axis=1)
    flat = ~((scales > np.finfo(np.float32).eps) & (scales < np.inf)).all(axis=1)
    for fault, wrong in (("has a scale of zero", flat), ("is sheared", skew > _TOLERANCE)):
        if wrong.any():
            raise BakeError(f"the node {names[wrong.argmax()]!r} {fault} at rest")
    mirrored = np.linalg.det(axes) < 0
    scales[mirrored, 0] *= -1
    axes[mirrored, 0] *= -1
    rest[:, TRANSLATION, :3], rest[:, ROTATION], rest[:, SCALE, :3] = local[:, 3, :3], _quaternions(axes), scales
    return rest


def join_skeletons(model: ModelSource, clips: Iterable[tuple[ModelSource, Clip]]) -> tuple[Joints, SkeletonFit]:
    """The model's nodes, and those that the clips move with their ancestors. Any file's root stands for the model's."""
    base, moved = paths_of(model.scene), dict[ModelSource, set[int]]()
    known, fit = (
        {path[-1]: (path, rest) for path, rest in zip(base, model.scene.local, strict=True)},
        SkeletonFit([], []),
    )
    for source, clip in clips:
        moved.setdefault(source, set()).update(clip.nodes)
    moved.pop(model, None)
    for source, nodes in moved.items():
        if 0 in nodes and source.scene.names[0] != base[0][0]:
            raise BakeError(f"{source.path} moves its root, which has another name than that of {model.path}")
        own, chosen, firsts = paths_of(source.scene), with_ancestors(source.scene.parents, nodes), []
        for node in chosen:
            path = base[0] + own[node][1:]
            fit.added.extend([path[-1]] * (path[-1] not in known))
            first, rest = known.setdefault(path[-1], (path, source.scene.local[node]))
            if first != path:
                here, before = ("/".join(names[1:-1]) or "the root" for names in (path, first))
                raise BakeError(f"{source.path} has the joint {path[-1]!r} under {here}, and the model under {before}")
            firsts.append(rest)
        before_rests, rests = np.reshape(firsts, (-1, 16)), source.scene.local[chosen].reshape(-1, 16)
        gaps = abs(rests - before_rests)
        for at in np.flatnonzero((gaps > _TOLERANCE * np.maximum(abs(rests), abs(before_rests)).clip(1)).any(axis=1)):
            fit.diverging.append((float(gaps[at].max()), source.scene.names[chosen[at]], source.path))
    if len(paths := sorted(path for path, _ in known.values())) > MAX_NODES:
        raise BakeError(f"the model and its clips have {len(paths):,} joints, past the limit of {MAX_NODES:,}")
    numbers = {path[-1]: number for number, path in enumerate(paths)}
    targets, rest = [numbers[path[-1]] for path in base], IDENTITY[None].repeat(len(paths), 0)
    with within(model.path):
        rest[targets] = _decompose(tuple(model.scene.names), model.scene.local.tobytes())
    skeleton = Skeleton(list(numbers), [-1, *(numbers[path[-2]] for path in paths[1:])], rest)
    return Joints(skeleton, paths, numbers, targets), fit
