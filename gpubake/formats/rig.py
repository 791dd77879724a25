"""`LFOZZRIG`, schema 1: a skeleton and its clips, as Ozz archives and joint remaps in `LFOZZARC` envelopes."""

import struct
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from gpubake.formats.cursor import Cursor, require
from gpubake.formats.fnv import fnv
from gpubake.formats.ozz import OzzAnimation, Skeleton, read_animation, read_skeleton
from gpubake.formats.records import pack_text, read_text

REVISION = "6cbdc790123aa4731d82e255df187b3a8a808256"
"""The commit of ozz-animation 0.16.0."""

MAX_BINDINGS = 0xFFFF
SKELETON, ANIMATION, REMAP = 1, 2, 3
SKELETON_NAME, BASE_NAME, REMAP_SUFFIX = "CanonicalSkeleton", "BaseJointRemap", ":JointRemap"

_RIG, _ENVELOPE, _REMAP = b"LFOZZRIG", b"LFOZZARC", b"LFOZZJRM"

Binding = tuple[int, int, int, bool]
"""A state, an action, the number of its clip, and whether that plays backwards."""


class RigArchive(NamedTuple):
    kind: int
    signature: int  # of what it was made from
    source: str
    name: str
    payload: bytes


class Remap(NamedTuple):
    """Which of the rig's joints a model or a clip has."""

    duration: float
    joints: int
    targets: Sequence[int]  # for each joint of the source
    nearest: Sequence[float]  # the times of the keys, if they are not interpolated

    def body(self) -> bytes:
        present = bytearray(self.joints)
        for target in self.targets:
            present[target] = 1
        layout = f"<{len(self.targets)}I{self.joints}s{len(self.nearest)}f"
        return struct.pack(layout, *self.targets, present, *self.nearest)

    def encode(self) -> bytes:
        counts = self.joints, len(self.targets), len(self.nearest)
        return struct.pack("<8sHHf3I", _REMAP, 1, 0, self.duration, *counts) + self.body()


class Rig(NamedTuple):
    skeleton: Skeleton
    base: Remap
    clips: list[tuple[str, OzzAnimation, Remap]]  # each with its source file
    bindings: list[Binding]


def _envelope(archive: RigArchive, rig: int, policy: int) -> bytes:
    """With the manifest that comes before it, and repeats its identity."""
    kind, signature, source, name, payload = archive
    identity = pack_text(source) + pack_text(name)
    head = struct.pack("<8sHHI3Q", _ENVELOPE, 1, kind, 0, rig, signature, policy) + pack_text(REVISION) + identity
    head += struct.pack("<QQ", len(payload), fnv(payload))
    return b"".join(
        [struct.pack("<Q", signature), identity, struct.pack("<Q", len(head) + len(payload)), head, payload]
    )


def encode_rig(rig: int, policy: int, archives: Sequence[RigArchive], bindings: Sequence[Binding]) -> bytes:
    """`rig` and `policy` are signatures. The archives are in pairs: the skeleton or a clip, and then its remap."""
    head = struct.pack("<8sHHQQII", _RIG, 1, 0, rig, policy, len(archives) // 2 - 1, len(bindings))
    tail = (struct.pack("<iiII", *binding) for binding in sorted(bindings))
    return b"".join([head, *(_envelope(archive, rig, policy) for archive in archives), *tail])


def _read_archive(cursor: Cursor, kind: int, rig: int, policy: int) -> RigArchive:
    start, [signature], source, name = cursor.at, cursor.read("Q"), read_text(cursor), read_text(cursor)
    inner = Cursor(cursor.take(cursor.read("Q")[0]))
    inner.skip(40 + len(pack_text(REVISION) + pack_text(source) + pack_text(name)) + 16)
    archive = RigArchive(kind, signature, source, name, inner.data[inner.at :])
    sound = signature and source and name and _envelope(archive, rig, policy) == cursor.data[start : cursor.at]
    require(sound, f"the archive {name!r} does not match its hash or its manifest")
    return archive


def _read_remap(data: bytes, joints: int, duration: float) -> Remap:
    cursor = Cursor(data)
    cursor.header(_REMAP, 1)
    _, _, sources, times = cursor.read("f3I")
    targets = cursor.array("<u4", sources).tolist()
    cursor.skip(joints)
    remap = Remap(duration, joints, targets, nearest := cursor.array("<f4", times).tolist())
    sound = len(set(targets)) == sources and max(targets, default=0) < joints and remap.encode() == data
    require(sound, "a joint remap does not fit its skeleton or its clip")
    rising = not nearest or (nearest[0] == 0 and nearest[-1] == duration and all(a < b for a, b in pairwise(nearest)))
    require(rising, "the key times of a joint remap do not rise from its clip's start to its end")
    return remap


def read_rig(data: bytes) -> Rig:
    cursor = Cursor(data)
    cursor.header(_RIG, 1)
    rig, policy, clip_count, binding_count = cursor.read("QQII")
    joints, base = (_read_archive(cursor, kind, rig, policy) for kind in (SKELETON, REMAP))
    require(rig and policy and (joints.name, base.name) == (SKELETON_NAME, BASE_NAME), "the rig has no skeleton")
    skeleton, clips = read_skeleton(joints.payload), []
    count = len(skeleton.names)
    for _ in range(clip_count):
        clip, remap = (_read_archive(cursor, kind, rig, policy) for kind in (ANIMATION, REMAP))
        animation = read_animation(clip.payload)
        paired = (remap.source, remap.name) == (clip.source, clip.name + REMAP_SUFFIX)
        require(
            paired and (animation.name, animation.joints) == (clip.name, count), f"the clip {clip.name!r} is astray"
        )
        clips.append((clip.source, animation, _read_remap(remap.payload, count, animation.duration)))
    rows = [cursor.read("iiII") for _ in range(binding_count)]
    cursor.finish()
    require(all(a < b for a, b in pairwise((source, clip.name) for source, clip, _ in clips)), "the clips are unsorted")
    bound = {row[2] for row in rows} == set(range(clip_count)) and all(row[3] < 2 for row in rows)
    require(bound and all(a[:2] < b[:2] for a, b in pairwise(rows)), "the bindings are unsorted, or miss their clips")
    bindings = [(state, action, clip, bool(flags)) for state, action, clip, flags in rows]
    return Rig(skeleton, _read_remap(base.payload, count, 0), clips, bindings)
