"""Turns a skeleton and its clips into a rig's archives, each with a signature of what it was made from."""

import struct
from collections.abc import Sequence
from functools import partial

import numpy as np

from gpubake.bakers.model.clips import Clip, smooth_keys, stepped_keys
from gpubake.bakers.model.memo import Memo
from gpubake.bakers.model.skeleton import Joints, Path
from gpubake.bakers.model.sources import ModelSource
from gpubake.errors import BakeError, within
from gpubake.formats import ozz, rig
from gpubake.formats.fnv import fnv
from gpubake.formats.rig import Binding, Remap, RigArchive

_POLICIES = {False: 0xADE4E65EC6802279, True: 0xADE4E55EC68020C6}
"""The engine's signatures for its way of converting, by whether keys are left uninterpolated."""

_COUNT = struct.Struct("<Q").pack


def _text(text: str) -> bytes:
    return _COUNT(len(data := text.encode())) + data


def _path(path: Path) -> bytes:
    return _COUNT(len(path)) + b"".join(map(_text, path))


def _sign(subject: str, *parts: bytes) -> int:
    return fnv(b"".join([_text(f"LF {subject} v1"), *parts])) or 1


def _remap_archive(remap: Remap, source: str, name: str) -> RigArchive:
    counts = struct.pack("<fI3Q", remap.duration, remap.joints, len(remap.targets), remap.joints, len(remap.nearest))
    return RigArchive(rig.REMAP, _sign("ozz joint remap", counts, remap.body()), source, name, remap.encode())


def _key_bytes(keys: ozz.Keys) -> bytes:
    """For each track its number of keys, and then each key's time and value."""
    words, kept = np.zeros((len(keys.times), 7), np.uint32), np.ones((len(keys.times), 7), bool)
    words[:, 0] = np.bincount(keys.tracks)[keys.tracks]
    words[:, 2], words[:, 3:] = keys.times.view(np.uint32), keys.values.view(np.uint32)
    kept[:, 0] = kept[:, 1] = keys.times == 0
    kept[:, 6] = keys.tracks % 3 == ozz.ROTATION
    return words[kept].tobytes()


def _clip_archives(joints: Joints, source: ModelSource, clip: Clip, nearest: bool) -> tuple[RigArchive, RigArchive]:
    """A joint that the clip does not move holds its rest pose."""
    names, rest = source.scene.names, joints.skeleton.rest
    own, times = stepped_keys(clip, names) if nearest else (smooth_keys(clip, names), [])
    remap = Remap(clip.duration, len(rest), [joints.numbers[names[node]] for node in clip.nodes], times)
    still = np.array(sorted(set(range(len(rest))).difference(remap.targets)), np.intp)
    tracks = (3 * np.array(remap.targets, np.intp)[:, None] + np.arange(3)).ravel()
    keys = ozz.Keys.joined(own._replace(tracks=tracks[own.tracks]), ozz.Keys.held(still, rest[still], clip.duration))
    payload = ozz.encode_animation(ozz.OzzAnimation(clip.name, clip.duration, len(rest), keys))
    remapped = _remap_archive(remap, source.path, clip.name + rig.REMAP_SUFFIX)
    head = _text(clip.name) + struct.pack("<fQ", clip.duration, len(rest))
    signature = _sign("cropped ozz animation source", head, _key_bytes(keys), _COUNT(remapped.signature))
    return RigArchive(rig.ANIMATION, signature, source.path, clip.name, payload), remapped


def build_rig(
    name: str, model: ModelSource, joints: Joints, clips: Sequence[tuple[ModelSource, Clip]],
    bindings: Sequence[Binding], nearest: bool, memo: Memo,
) -> bytes:  # fmt: skip
    """`name` is the description's. `clips` are sorted by file and name."""
    skeleton, paths, in_model = joints.skeleton, list(map(_path, joints.paths)), set(joints.base)
    if clips and (far := abs(skeleton.rest).max(axis=(1, 2)) > ozz.MAX_VALUE).any():
        raise BakeError(
            f"the joint {skeleton.names[far.argmax()]!r} rests past the {ozz.MAX_VALUE:,} that Ozz can hold"
        )
    rows = (
        path + struct.pack("<h40s?", parent, rest.tobytes(), number in in_model)
        for number, (path, parent, rest) in enumerate(
            zip(paths, skeleton.parents, skeleton.rest[:, ozz.STORED], strict=True)
        )
    )
    signature = _sign("canonical ozz rig", _COUNT(len(paths)), *rows)
    base = _remap_archive(Remap(0, len(paths), joints.base, ()), model.path, rig.BASE_NAME)
    nodes = (paths[joint] + matrix.tobytes() for joint, matrix in zip(joints.base, model.scene.local, strict=True))
    made_from = _sign("ozz base source", _text(model.path), _COUNT(len(joints.base)), *nodes, _COUNT(base.signature))
    archives = [RigArchive(rig.SKELETON, made_from, name, rig.SKELETON_NAME, ozz.encode_skeleton(skeleton)), base]
    for source, clip in clips:
        with within(f"the clip {clip.name!r} of {source.path}"):
            key = signature, source, clip.name, nearest
            archives += memo.get(key, partial(_clip_archives, joints, source, clip, nearest))
    return rig.encode_rig(signature, _POLICIES[nearest], archives, bindings)
