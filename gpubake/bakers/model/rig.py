"""Turns a description's skeleton and clips into the archives of its rig.

A *description* is a `.fo3d` file. It names a model file, and has *motions*: the animation clips to play for each state
and action of a character. Its *rig* has them in the formats of Ozz, the engine's animation library. The rig's *joints*
are the model's nodes and any others that the clips move. A *remap* gives the joint of each node of the model or a clip.
An *archive* is one named part of the rig:

    the skeleton, and a remap from the model's nodes to its joints
    for each clip, an Ozz animation of all joints, and a remap from the clip's nodes to those joints

Each archive has a *signature*: the 64-bit FNV hash of a label and of what the archive was made from. What is hashed,
and in which order, follows the engine's baker. In it, numbers are little-endian, a count is a u64, and a text is the
count of its UTF-8 bytes followed by those bytes.
"""

import struct
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gpubake.bakers.model.clip_keys import smooth_keys, stepped_keys
from gpubake.bakers.model.clips import Clip
from gpubake.bakers.model.memo import Memo
from gpubake.bakers.model.references import ClipInFile, Motion, ResolvedDescription
from gpubake.bakers.model.skeleton import JointPath, Joints
from gpubake.bakers.model.sources import ModelSource
from gpubake.errors import BakeError, within
from gpubake.formats import ozz, rig
from gpubake.formats.fnv import fnv
from gpubake.formats.model_mesh import Float32Array
from gpubake.formats.rig import ClipBinding, JointRemap, RigArchive

# The engine's signatures for its two ways of converting clips: without and with `DisableAnimationInterpolation`.
_SMOOTH_POLICY = 0xADE4E65EC6802279
_STEPPED_POLICY = 0xADE4E55EC68020C6

_pack_count = struct.Struct("<Q").pack


class _ArchivePair(NamedTuple):
    """The skeleton or one clip, and its remap."""

    content: RigArchive
    remap: RigArchive


def build_rig(resolved: ResolvedDescription, joints: Joints, clips: Sequence[ClipInFile], clip_cache: Memo) -> bytes:
    """Encode a description's rig. Raises `BakeError` if Ozz cannot hold one of its clips.

    resolved:   the description, with the model and the clips that it names.
    clips:      the distinct clips of its motions, sorted by file and name.
    clip_cache: keeps the clips' archives for other descriptions that have the same skeleton.
    """
    if clips:
        _check_rest_pose(joints.skeleton)
    is_stepped = resolved.description.nearest  # the game shows the nearest key, and does not interpolate
    packed_paths = [_pack_path(path) for path in joints.paths]
    rig_signature = _sign_joints(joints, packed_paths)

    archives = list(_skeleton_archives(resolved, joints, packed_paths))
    for source, clip in clips:
        with within(f"the clip {clip.name!r} of {source.path}"):
            key = (rig_signature, source, clip.name, is_stepped)
            archives += clip_cache.get(key, partial(_clip_archives, joints, source, clip, is_stepped))

    policy = _STEPPED_POLICY if is_stepped else _SMOOTH_POLICY
    return rig.encode_rig(rig_signature, policy, archives, _bind_motions(resolved.motions, clips))


def _check_rest_pose(skeleton: ozz.Skeleton) -> None:
    """Raise `BakeError` if a joint's rest pose does not fit in a key, as it must for a clip that leaves it still."""
    is_too_far = abs(skeleton.rest).max(axis=(1, 2)) > ozz.MAX_KEY_VALUE
    if is_too_far.any():
        name = skeleton.names[is_too_far.argmax()]
        raise BakeError(f"the joint {name!r} rests past the {ozz.MAX_KEY_VALUE:,} that Ozz can hold")


def _bind_motions(motions: Sequence[Motion], clips: Sequence[ClipInFile]) -> list[ClipBinding]:
    """Bind each motion's state and action to its clip, which is given by its index in `clips`."""
    clip_indices = {(source.path, clip.name): index for index, (source, clip) in enumerate(clips)}
    return [
        ClipBinding(
            state=motion.anim.state,
            action=motion.anim.action,
            clip=clip_indices[motion.source.path, motion.clip.name],
            backwards=motion.is_reversed,
        )
        for motion in motions
    ]


def _skeleton_archives(resolved: ResolvedDescription, joints: Joints, packed_paths: Sequence[bytes]) -> _ArchivePair:
    """The archives of the skeleton, and of the remap from the model's nodes. `packed_paths` has each joint's path."""
    model = resolved.model
    remap = JointRemap(0, len(joints.paths), joints.of_model_nodes, ())  # it has no duration, and no keys
    remap_archive = _remap_archive(remap, model.path, rig.MODEL_REMAP_NAME)

    nodes = [
        packed_paths[joint] + matrix.tobytes()
        for joint, matrix in zip(joints.of_model_nodes, model.scene.local_matrices, strict=True)
    ]
    signature = _sign(
        "ozz base source", _pack_text(model.path), _pack_count(len(nodes)), *nodes, _pack_count(remap_archive.signature)
    )
    payload = ozz.encode_skeleton(joints.skeleton)
    return _ArchivePair(RigArchive(rig.SKELETON, signature, resolved.path, rig.SKELETON_NAME, payload), remap_archive)


def _clip_archives(joints: Joints, source: ModelSource, clip: Clip, is_stepped: bool) -> _ArchivePair:
    """The archives of one clip of `source`, and of its remap."""
    node_names = source.scene.names
    if is_stepped:
        clip_keys, step_times = stepped_keys(clip, node_names)
    else:
        clip_keys = smooth_keys(clip, node_names)
        step_times = []

    joint_count = len(joints.paths)
    moved_joints = [joints.by_name[node_names[node]] for node in clip.nodes]
    remap = JointRemap(clip.duration, joint_count, moved_joints, step_times)
    remap_archive = _remap_archive(remap, source.path, clip.name + rig.REMAP_SUFFIX)

    keys = _keys_for_all_joints(clip_keys, moved_joints, joints.skeleton.rest, clip.duration)
    payload = ozz.encode_animation(ozz.OzzAnimation(clip.name, clip.duration, joint_count, keys))
    signature = _sign(
        "cropped ozz animation source",
        _pack_text(clip.name),
        struct.pack("<fQ", clip.duration, joint_count),
        _pack_keys(keys),
        _pack_count(remap_archive.signature),
    )
    return _ArchivePair(RigArchive(rig.ANIMATION, signature, source.path, clip.name, payload), remap_archive)


def _keys_for_all_joints(
    clip_keys: ozz.Keys, moved_joints: Sequence[int], rest_poses: Float32Array, duration: float
) -> ozz.Keys:
    """Move a clip's keys to the tracks of the rig's joints. A joint that the clip does not move holds its rest pose.

    moved_joints: the joint of each of the clip's nodes.
    rest_poses:   (joints, 3, 4): each joint's translation, rotation and scale, relative to its parent.

    Those three are the tracks `3 * j` to `3 * j + 2` of the joint or node `j`.
    """
    rig_track_of = (3 * np.array(moved_joints, np.intp)[:, None] + np.arange(3)).ravel()
    moving_keys = clip_keys._replace(tracks=rig_track_of[clip_keys.tracks])

    still_joints = np.array(sorted(set(range(len(rest_poses))).difference(moved_joints)), np.intp)
    still_keys = ozz.Keys.of_still_joints(still_joints, rest_poses[still_joints], duration)
    return ozz.Keys.joined(moving_keys, still_keys)


def _remap_archive(remap: JointRemap, source_path: str, name: str) -> RigArchive:
    header = struct.pack("<fI", remap.duration, remap.joint_count)
    array_lengths = struct.pack("<3Q", len(remap.targets), remap.joint_count, len(remap.key_times))
    signature = _sign("ozz joint remap", header, array_lengths, remap.encode_arrays())
    return RigArchive(rig.REMAP, signature, source_path, name, remap.encode())


def _sign(label: str, *parts: bytes) -> int:
    """The signature of some bytes. It is never 0, which is no valid signature."""
    return fnv(b"".join([_pack_text(f"LF {label} v1"), *parts])) or 1


def _sign_joints(joints: Joints, packed_paths: Sequence[bytes]) -> int:
    """The signature of the whole rig: of each joint's path, parent and rest pose, and whether the model has it.

    A joint's path is the names from the root down to it.
    """
    skeleton = joints.skeleton
    model_joints = set(joints.of_model_nodes)
    rest_poses = skeleton.rest[:, ozz.STORED_MASK]  # (joints, 10): the translation, the quaternion and the scale
    rows = [
        path + struct.pack("<h40s?", skeleton.parents[joint], rest_poses[joint].tobytes(), joint in model_joints)
        for joint, path in enumerate(packed_paths)
    ]
    return _sign("canonical ozz rig", _pack_count(len(rows)), *rows)


def _pack_text(text: str) -> bytes:
    data = text.encode()
    return _pack_count(len(data)) + data


def _pack_path(path: JointPath) -> bytes:
    return _pack_count(len(path)) + b"".join(map(_pack_text, path))


def _pack_keys(keys: ozz.Keys) -> bytes:
    """Keys as they are signed: for each track the count of its keys, and then each key's time and value.

    The keys must be cropped to the clip's duration, so that each track's first key, and no other, is at time 0.

    A loop over the tracks would be slow. So each key gets a row of all the 32-bit words that it might need, and those
    that it does not need are then dropped:

        0, 1      2       3, 4, 5    6
        count     time    x, y, z    w       Only a track's first key keeps the count, and only a rotation keeps w.
    """
    words = np.zeros((len(keys.times), 7), np.uint32)
    words[:, 0] = np.bincount(keys.tracks)[keys.tracks]
    words[:, 2] = keys.times.view(np.uint32)
    words[:, 3:] = keys.values.view(np.uint32)

    is_first_key = keys.times == 0
    is_kept = np.ones(words.shape, bool)
    is_kept[:, 0] = is_first_key
    is_kept[:, 1] = is_first_key
    is_kept[:, 6] = keys.tracks % 3 == ozz.ROTATION
    return words[is_kept].tobytes()
