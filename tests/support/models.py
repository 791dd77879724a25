"""Plain float64 NumPy judges of baked models, which share no arithmetic with the bakers."""

from contextlib import closing
from dataclasses import asdict

import numpy as np

from gpubake.bakers.model.sources import ModelSources
from gpubake.fbx.parsers import ParserPool
from gpubake.formats.model_index import read_model_index
from gpubake.formats.model_info import read_model_info
from gpubake.formats.model_mesh import read_model_mesh
from gpubake.project.profile import EngineLimits
from gpubake.workers.exchange import Exchange

PACK = "[ResourcePack]\nName = Art\nInputDirs = Art\nBakers = Image ModelMesh ModelInfo\n"
INDEX = "ModelAnimationInfo.foinfo"


def source_of(data):
    """For the keys of its clips, as ufbx gives them."""
    with closing(ParserPool()) as parsers:
        return ModelSources(parsers, Exchange("tests"), EngineLimits()).load("a.fbx", data)


def sample(keys, track, times, arcs=False):
    """A track's values. Rotations are blended as Ozz does it, or else along `arcs`."""
    own = keys.tracks == track
    known, values = keys.times[own].astype(float), keys.values[own].astype(float)
    if len(known) == 1:
        return values.repeat(len(times), axis=0)
    at = (np.searchsorted(known, times, "right") - 1).clip(0, len(known) - 2)
    share = ((times - known[at]) / (known[at + 1] - known[at])).clip(0, 1)[:, None]
    early, late = values[at], values[at + 1]
    if track % 3 != 1:
        return early + (late - early) * share
    cosine = (early * late).sum(axis=1, keepdims=True)
    angle = np.arccos(abs(cosine).clip(0, 1 - 1e-15)) if arcs else 1e-9
    blend = early * np.sin((1 - share) * angle) + late * np.where(cosine < 0, -1, 1) * np.sin(share * angle)
    return blend / np.linalg.norm(blend, axis=1, keepdims=True)


def degrees_between(a, b):
    apart = np.minimum(np.linalg.norm(a - b, axis=-1), np.linalg.norm(a + b, axis=-1))
    return np.degrees(4 * np.arcsin(apart / 2))


def posed(nodes, clip=None, names=(), times=(0,)):
    """By name, each node's matrix at each time. `clip` is as its file has it, whose nodes have these `names`."""
    joints, world = {names[node]: joint for joint, node in enumerate(clip.nodes)} if clip else {}, []
    for node in nodes:
        local = np.tile(node.local.T.astype(float), (len(times), 1, 1))
        if node.name in joints:
            move, turn, scale = (sample(clip.keys, 3 * joints[node.name] + c, times, arcs=True) for c in range(3))
            for axis, unit in enumerate(np.eye(3)):
                twice = 2 * np.cross(turn[:, :3], unit)
                local[:, :3, axis] = (unit + turn[:, 3:] * twice + np.cross(turn[:, :3], twice)) * scale[:, [axis]]
            local[:, :3, 3] = move[:, :3]
        world.append(world[node.parent] @ local if node.parent >= 0 else local)
    return {node.name: matrices for node, matrices in zip(nodes, world, strict=True)}


def skinned(nodes, world, hidden=()):
    """Every vertex of the baked meshes at every time."""
    found = []
    for node in (node for node in nodes if node.mesh and node.name not in hidden):
        vertices, _, _, bones, offsets = node.mesh
        slots = np.stack([world[bone or node.name] @ offset.T for bone, offset in zip(bones, offsets, strict=True)], 1)
        points = np.column_stack([vertices["position"], np.ones(len(vertices))])
        blend = np.einsum("vk,tvkij,vj->tvi", vertices["weights"], slots[:, vertices["slots"].astype(int)], points)
        found.append(blend[..., :3].reshape(-1, 3))
    return np.concatenate(found)


def times_of(clip):
    """The keys, the middles between them, and the 60 Hz grid."""
    times, tracks = clip.keys.times.astype(float), clip.keys.tracks
    middles = ((times[1:] + times[:-1]) / 2)[tracks[1:] == tracks[:-1]]
    grid = np.linspace(0, clip.duration, int(np.ceil(clip.duration * 60)) + 1)
    return np.unique(np.concatenate([times, middles, grid]).clip(0, clip.duration))


def box_of(points):
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def guard(box):
    return box + max(0.01, abs(box).max() / 1000) * np.array([-1, -1, -1, 1, 1, 1])


def assert_close(ours, theirs, least=1e-30):
    """Within 1e-5 of the largest number in each row."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    assert ours.shape == theirs.shape
    assert (abs(ours - theirs) <= 1e-5 * abs(theirs).max(axis=-1, keepdims=True, initial=least)).all()


def assert_same_mesh(ours, theirs):
    for a, b in zip(read_model_mesh(ours), read_model_mesh(theirs), strict=True):
        assert (a.name, a.parent, a.mesh is None) == (b.name, b.parent, b.mesh is None)
        assert_close([a.local.ravel(), a.world.ravel()], [b.local.ravel(), b.world.ravel()])
        if a.mesh:
            assert (a.mesh.texture, a.mesh.bones) == (b.mesh.texture, b.mesh.bones)
            assert np.array_equal(a.mesh.indices, b.mesh.indices)
            assert_close(a.mesh.inverse_bind_matrices.reshape(-1, 16), b.mesh.inverse_bind_matrices.reshape(-1, 16))
            for name in a.mesh.vertices.dtype.names:
                assert_close(a.mesh.vertices[name], b.mesh.vertices[name])


def assert_same_description(ours, theirs):
    """Returns the widest angle between their poses, in degrees."""
    (schema, description, a), (their_schema, their_description, b) = read_model_info(ours), read_model_info(theirs)
    assert (schema, asdict(description)) == (their_schema, asdict(their_description))
    assert (a.skeleton[:2], a.model_remap, a.bindings) == (b.skeleton[:2], b.model_remap, b.bindings)
    assert_close(a.skeleton.rest[:, ::2], b.skeleton.rest[:, ::2], least=1)
    widest = degrees_between(a.skeleton.rest[:, 1], b.skeleton.rest[:, 1]).max()
    assert widest < 0.001
    for (file, clip, remap), (their_file, theirs, their_remap) in zip(a.clips, b.clips, strict=True):
        assert (file, clip[:3], remap) == (their_file, theirs[:3], their_remap)
        assert np.array_equal(clip.keys.tracks, theirs.keys.tracks)
        assert_close(clip.keys.times, theirs.keys.times)
        times = np.linspace(0, clip.duration, 101)
        for track in range(3 * clip.joint_count):
            values, expected = sample(clip.keys, track, times), sample(theirs.keys, track, times)
            if track % 3 == 1:
                widest = max(widest, degrees_between(values, expected).max())
            else:
                assert_close(values, expected, least=1)
    assert widest < 0.1
    return widest


def assert_same_index(ours, theirs):
    for (name, a), (their_name, b) in zip(
        read_model_index(ours).items(), read_model_index(theirs).items(), strict=True
    ):
        assert (name, list(a.durations_ms.items()), list(a.animation_bounds)) == (
            their_name,
            list(b.durations_ms.items()),
            list(b.animation_bounds),
        )
        assert_close(
            [a.bounds, a.view_bounds, *a.animation_bounds.values()],
            [b.bounds, b.view_bounds, *b.animation_bounds.values()],
        )


def assert_same_model(name, ours, theirs):
    """For any output of the model bakers."""
    judges = {b"LFMODMSH": assert_same_mesh, b"LFMODINF": assert_same_description}
    return (assert_same_index if name.endswith(INDEX) else judges[theirs[:8]])(ours, theirs)
