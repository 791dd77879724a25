"""`LFOZZRIG`, schema 1: a *rig*, which is a model's skeleton, its clips, and which clip plays for what.

A *clip* is one animation. A *binding* names the clip that plays for one state and action of a character. Skeletons and
animations are in the formats of Ozz, the library ozz-animation. A rig is stored so:

    "LFOZZRIG", u16 schema, u16 flags (0)
    u64 the rig's signature, u64 the policy's signature
    u32 the number of clips, u32 the number of bindings
    two archives: the skeleton, and the remap of the model
    for each clip, sorted by source and name, two archives: its animation, and its remap
    for each binding, sorted: i32 state, i32 action, u32 index of the clip, u32 1 if it plays backwards and else 0

An *archive* is a manifest, and then an envelope that repeats the manifest and holds the payload:

    u64 signature, string source, string name, u64 the size of the envelope
    "LFOZZARC", u16 schema, u16 kind, u32 flags (0)
    u64 the rig's signature, u64 the archive's signature, u64 the policy's signature
    string Ozz's revision, string source, string name
    u64 the payload's size, u64 its FNV-1a hash, and the payload

The module `ozz` describes the payloads of a skeleton and an animation. A rig's skeleton has the joints of the model and
of all its clips together, and a *remap* says which of them one model or clip has:

    "LFOZZJRM", u16 schema, u16 flags (0), f32 duration
    u32 the rig's joints, u32 the source's joints, u32 key times
    a u32 for each joint of the source: its number in the rig
    a u8 for each joint of the rig: 1 if the source has it
    an f32 for each key time

A *signature* is a hash, never 0, of what something was made from; that of the *policy* stands for the way of
converting. A string is a u32 size and UTF-8 bytes. All numbers are little-endian, and times are in seconds.
"""

import struct
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from gpubake.formats.cursor import Cursor, require
from gpubake.formats.fnv import fnv
from gpubake.formats.ozz import OzzAnimation, Skeleton, read_animation, read_skeleton
from gpubake.formats.records import pack_text, read_text

REVISION = "6cbdc790123aa4731d82e255df187b3a8a808256"
"""The commit of ozz-animation 0.16.0, which every envelope names."""

MAX_BINDINGS = 0xFFFF

# The kinds of archive.
SKELETON = 1
ANIMATION = 2
REMAP = 3

# The names of archives. An animation has the name of its clip.
SKELETON_NAME = "CanonicalSkeleton"
MODEL_REMAP_NAME = "BaseJointRemap"  # the remap of the model
REMAP_SUFFIX = ":JointRemap"  # after a clip's name

_RIG_MAGIC = b"LFOZZRIG"
_ENVELOPE_MAGIC = b"LFOZZARC"
_REMAP_MAGIC = b"LFOZZJRM"
_SCHEMA = 1  # of all three
_NO_FLAGS = 0

_ENVELOPE_HEADER = struct.Struct("<8sHHI3Q")
_PAYLOAD_HEADER = struct.Struct("<QQ")


class ClipBinding(NamedTuple):
    """The clip that plays for a state and an action."""

    state: int
    action: int
    clip: int  # an index into `Rig.clips`
    backwards: bool


class RigArchive(NamedTuple):
    """One part of a rig, encoded, with what identifies it."""

    kind: int  # SKELETON, ANIMATION or REMAP
    signature: int
    source: str  # the path of the file that it was made from
    name: str
    payload: bytes


class JointRemap(NamedTuple):
    """Which of the rig's joints a model or a clip has."""

    duration: float  # of the clip, in seconds; 0 for a model
    joint_count: int  # how many the rig has
    targets: Sequence[int]  # for each joint of the model or clip, its number in the rig
    key_times: Sequence[float]  # the times of the clip's keys if the game must not interpolate them; else empty

    def encode_arrays(self) -> bytes:
        """Write the three arrays of the remap, without its header. A remap's signature is made from these."""
        is_present = bytearray(self.joint_count)
        for target in self.targets:
            is_present[target] = 1
        layout = f"<{len(self.targets)}I{self.joint_count}s{len(self.key_times)}f"
        return struct.pack(layout, *self.targets, is_present, *self.key_times)

    def encode(self) -> bytes:
        """Write the whole remap, as the payload of an archive."""
        counts = (self.joint_count, len(self.targets), len(self.key_times))
        return struct.pack("<8sHHf3I", _REMAP_MAGIC, _SCHEMA, _NO_FLAGS, self.duration, *counts) + self.encode_arrays()


class RigClip(NamedTuple):
    """One clip of a rig."""

    source: str  # the path of the file that it was made from
    animation: OzzAnimation
    remap: JointRemap


class Rig(NamedTuple):
    """The decoded content of a rig."""

    skeleton: Skeleton
    model_remap: JointRemap  # of the model
    clips: list[RigClip]
    bindings: list[ClipBinding]


class _RigSignatures(NamedTuple):
    """The two signatures of a rig's header, which each of its archives repeats."""

    rig: int
    policy: int


def encode_rig(
    rig_signature: int, policy_signature: int, archives: Sequence[RigArchive], bindings: Sequence[ClipBinding]
) -> bytes:
    """Write a rig. `archives` come in pairs, in the stored order: the skeleton or an animation, and then its remap."""
    signatures = _RigSignatures(rig_signature, policy_signature)
    clip_count = len(archives) // 2 - 1
    parts = [struct.pack("<8sHHQQII", _RIG_MAGIC, _SCHEMA, _NO_FLAGS, *signatures, clip_count, len(bindings))]
    parts += [_encode_archive(archive, signatures) for archive in archives]
    parts += [struct.pack("<iiII", *binding) for binding in sorted(bindings)]
    return b"".join(parts)


def _encode_archive(archive: RigArchive, signatures: _RigSignatures) -> bytes:
    """Write an archive's manifest and envelope."""
    source_and_name = pack_text(archive.source) + pack_text(archive.name)
    header = _ENVELOPE_HEADER.pack(
        _ENVELOPE_MAGIC, _SCHEMA, archive.kind, _NO_FLAGS, signatures.rig, archive.signature, signatures.policy
    )
    payload_header = _PAYLOAD_HEADER.pack(len(archive.payload), fnv(archive.payload))
    before_payload = header + pack_text(REVISION) + source_and_name + payload_header

    envelope_size = len(before_payload) + len(archive.payload)
    manifest = struct.pack("<Q", archive.signature) + source_and_name + struct.pack("<Q", envelope_size)
    return b"".join([manifest, before_payload, archive.payload])


def read_rig(data: bytes) -> Rig:
    """Read a rig, with all its animations. Raises `BakeError` if it is damaged, or if its parts do not fit together."""
    cursor = Cursor(data)
    cursor.read_schema_header(_RIG_MAGIC, _SCHEMA)
    header = cursor.read("QQII")
    signatures = _RigSignatures(*header[:2])
    clip_count, binding_count = header[2:]

    skeleton_archive = _read_archive(cursor, SKELETON, signatures)
    model_archive = _read_archive(cursor, REMAP, signatures)
    has_right_names = skeleton_archive.name == SKELETON_NAME and model_archive.name == MODEL_REMAP_NAME
    require(all(signatures) and has_right_names, "the rig has no skeleton")
    skeleton = read_skeleton(skeleton_archive.payload)
    joint_count = len(skeleton.names)

    clips = [_read_clip(cursor, signatures, joint_count) for _ in range(clip_count)]
    stored_bindings = [ClipBinding(*cursor.read("iiII")) for _ in range(binding_count)]
    cursor.expect_end()

    require(_is_ascending((clip.source, clip.animation.name) for clip in clips), "the clips are unsorted")
    _check_bindings(stored_bindings, clip_count)
    bindings = [binding._replace(backwards=bool(binding.backwards)) for binding in stored_bindings]
    model_remap = _read_remap(model_archive.payload, joint_count, duration=0)
    return Rig(skeleton, model_remap, clips, bindings)


def _read_archive(cursor: Cursor, kind: int, signatures: _RigSignatures) -> RigArchive:
    """Read an archive that must be of this kind. It is checked by writing it again, which covers every field."""
    start = cursor.offset
    [signature] = cursor.read("Q")
    source = read_text(cursor)
    name = read_text(cursor)
    [envelope_size] = cursor.read("Q")

    envelope = Cursor(cursor.take(envelope_size))
    strings_size = len(pack_text(REVISION) + pack_text(source) + pack_text(name))
    envelope.skip(_ENVELOPE_HEADER.size + strings_size + _PAYLOAD_HEADER.size)
    archive = RigArchive(kind, signature, source, name, payload=envelope.data[envelope.offset :])

    is_identified = signature and source and name
    is_intact = _encode_archive(archive, signatures) == cursor.data[start : cursor.offset]
    require(is_identified and is_intact, f"the archive {name!r} does not match its hash or its manifest")
    return archive


def _read_clip(cursor: Cursor, signatures: _RigSignatures, joint_count: int) -> RigClip:
    """Read the two archives of a clip, and check that they belong to each other and to the skeleton."""
    clip_archive = _read_archive(cursor, ANIMATION, signatures)
    remap_archive = _read_archive(cursor, REMAP, signatures)
    animation = read_animation(clip_archive.payload)

    remap_fits = remap_archive.source == clip_archive.source and remap_archive.name == clip_archive.name + REMAP_SUFFIX
    animation_fits = animation.name == clip_archive.name and animation.joint_count == joint_count
    require(remap_fits and animation_fits, f"the clip {clip_archive.name!r} is astray")

    remap = _read_remap(remap_archive.payload, joint_count, animation.duration)
    return RigClip(clip_archive.source, animation, remap)


def _read_remap(data: bytes, joint_count: int, duration: float) -> JointRemap:
    """Read a remap that must have this number of joints and this duration. It is checked by writing it again."""
    cursor = Cursor(data)
    cursor.read_schema_header(_REMAP_MAGIC, _SCHEMA)
    target_count, time_count = cursor.read("f3I")[2:]  # after the duration and the number of joints
    targets = cursor.read_array("<u4", target_count).tolist()
    cursor.skip(joint_count)
    key_times = cursor.read_array("<f4", time_count).tolist()
    remap = JointRemap(duration, joint_count, targets, key_times)

    has_valid_targets = len(set(targets)) == target_count and max(targets, default=0) < joint_count
    require(has_valid_targets and remap.encode() == data, "a joint remap does not fit its skeleton or its clip")
    if key_times:
        spans_clip = key_times[0] == 0 and key_times[-1] == duration
        fault = "the key times of a joint remap do not rise from its clip's start to its end"
        require(spans_clip and _is_ascending(key_times), fault)
    return remap


def _check_bindings(bindings: Sequence[ClipBinding], clip_count: int) -> None:
    """Require that bindings, as they were stored, are sorted and use every clip."""
    use_every_clip = {binding.clip for binding in bindings} == set(range(clip_count))
    have_known_flags = all(binding.backwards in (0, 1) for binding in bindings)
    are_sorted = _is_ascending((binding.state, binding.action) for binding in bindings)
    require(use_every_clip and have_known_flags and are_sorted, "the bindings are unsorted, or miss their clips")


def _is_ascending(values: Iterable[Any]) -> bool:
    """Whether each value is strictly greater than the one before it."""
    return all(earlier < later for earlier, later in pairwise(values))
