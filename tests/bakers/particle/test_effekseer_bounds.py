"""The bounds of Effekseer effects, against answers that follow from each effect's parameters."""

import math
import struct

import numpy as np
import pytest

from gpubake.bakers.particle.effekseer_bounds.measure import measure_effect
from gpubake.bakers.particle.effekseer_bounds.turbulence import curl_flow, grid_flow
from gpubake.errors import BakeError
from gpubake.formats.effekseer.model import read_effect_model
from gpubake.formats.effekseer.project import read_project
from gpubake.formats.particle_bounds import ParticleBounds

SPRITE = math.sqrt(0.5)


def xml(values):
    """A dictionary is elements, a tuple is the ends of a range, and a list is nodes."""
    if isinstance(values, list):
        return "".join(f"<Node>{xml(node)}</Node>" for node in values)
    if isinstance(values, tuple):
        return xml({"Min": values[0], "Max": values[-1]})
    if isinstance(values, dict):
        return "".join(f"<{key}>{xml(value)}</{key}>" for key, value in values.items())
    return str(values)


def measure(node, files=None):
    project = {"Root": {"Children": [node]}, "ToolVersion": "1.80.5", "Version": 3}
    effect = read_project(xml({"EffekseerProject": project}).encode(), lambda _: None)
    return measure_effect(effect, (files or {}).get)


def assert_bounds(bounds, low, high, radius=SPRITE, tolerance=0.01):
    size = math.dist(low, high) + radius
    assert (*bounds.low, *bounds.high, bounds.radius) == pytest.approx((*low, *high, radius), abs=tolerance * size)


def living(frames, **common):
    return {"CommonValues": {"Life": (frames,), **common}}


def moving(**terms):
    return {"LocationValues": {"Type": 1, "PVA": terms}}


def placed(**location):
    return {"LocationValues": {"Fixed": {"Location": location}}}


def spawning(kind, **values):
    return {"GenerationLocationValues": {"Type": kind, **values}}


def in_field(kind, **values):
    return {"LocationAbsValues": {"LocalForceField1": {"Type": kind, **values}}}


def hiding(*children):
    return {"IsRendered": False, "Children": list(children)}


def model(*positions, faces=((0, 1, 2),), version=6):
    head = struct.pack("<ifii", version, 1, 1, 1) if version >= 5 else struct.pack("<ii", version, 1)
    rest = bytes(20 if version >= 6 else 12)
    vertices = b"".join(struct.pack("<12f", *point, 0, 0, 1, 1, 0, 0, 0, 1, 0) + rest for point in positions)
    corners = b"".join(struct.pack("<3i", *face) for face in faces)
    return head + struct.pack("<i", len(positions)) + vertices + struct.pack("<i", len(faces)) + corners


ALONG_X = moving(Velocity={"X": (1,)})
TRIANGLE = model((3, 4, 0), (-1, 0, 0), (0, 0, 2))
QUARTER_TURN = {"RotationValues": {"Fixed": {"Rotation": {"Z": 90}}}}
DOUBLED = {"ScalingValues": {"Fixed": {"Scale": {"X": 2, "Y": 2, "Z": 2}}}}
DRAWS_MODEL = {"DrawingValues": {"Type": 5, "Model": {"Model": "a.efkmodel"}}}
ON_THE_GROUND = {"CollisionsValues": {"IsGroundCollisionEnabled": True, "Height": -4, "Bounce": (0,)}}
RAMP = {"Key0": {"Frame": 0, "Value": 0, "InterpolationType": 1}, "Key1": {"Frame": 20, "Value": 8}}


@pytest.mark.parametrize(
    "node",
    [
        {"IsRendered": False},
        living(10, MaxGeneration={"Value": 0}),
        living(10, Generation={"GenerationTimeOffset": (700,)}),
        living(10, Generation={"ToStartGeneration": 1}),
        living(5) | hiding(living(10, Generation={"GenerationTimeOffset": (7,)})),
    ],
    ids=["hidden", "no instances", "too late", "external trigger", "after its parent"],
)
def test_an_effect_that_draws_nothing_has_empty_bounds(node):
    assert measure(node) == ParticleBounds()


@pytest.mark.parametrize(
    ("drawing", "radius"),
    [
        ({"Type": 2}, SPRITE),
        ({"Type": 3, "Ribbon": {"Position": 1, "Position_Fixed_L": -3}}, 3),
        ({"Type": 4}, 2),
        ({"Type": 4, "Ring": {"Outer": 1, "Outer_PVA": {"Velocity": {"X": (0.1,)}}}}, 12),
        (DRAWS_MODEL["DrawingValues"], 5),
        ({"Type": 6, "Track": {"TrackSizeMiddle_Fixed": 3}}, 1.5),
    ],
)
def test_the_radius_is_the_shapes_reach_times_the_scale(drawing, radius):
    bounds = measure({"DrawingValues": drawing} | DOUBLED, {"a.efkmodel": TRIANGLE})
    assert_bounds(bounds, (0, 0, 0), (0, 0, 0), 2 * radius)


def easing_to(end, **values):
    return {"LocationValues": {"Type": 2, "Easing": {"End": {"X": (end,)}, **values}}}


def curve(timeline):
    return {"LocationValues": {"Type": 3, "LocationFCurve": {"FCurve": {"Timeline": timeline, "Keys": {"X": RAMP}}}}}


@pytest.mark.parametrize(
    ("node", "low", "high"),
    [
        (living(10) | moving(Velocity={"X": (-1, 2)}), -10, 20),
        (living(20) | moving(Velocity={"X": (1,)}, Acceleration={"X": (-0.1,)}), 0, 5),
        (living(2_000_000_000, MaxGeneration={"Infinite": True}) | ALONG_X, 0, 599),
        (living(10, Removal={"WhenLifeIsExtinct": False}) | ALONG_X, 0, 599),
        (living(10) | ALONG_X | {"RendererCommonValues": {"FadeOutType": 2, "FadeOut": {"Frame": 5}}}, 0, 16),
        (ALONG_X | {"KillRulesValues": {"Type": 3, "SphereRadius": 7.5}}, 0, 7),
        (easing_to(10), 0, 10),
        (easing_to(10, Type=51), 0, 11.1),  # the overshoot is 4 * 1.8³ / (27 * 2.8²)
        (easing_to(0, IsMiddleEnabled=True, Middle={"X": (6,)}), 0, 6),
        (living(10) | curve(0), 0, 4),
        (living(10) | curve(1), 0, 8),
        (living(9) | in_field(8, Gravity={"Gravity": {"X": 1}}), 1, 55),
        (living(9) | in_field(3, Power=60, Rotation={"Z": -90}), 1, 55),
        (living(9) | placed(X=1) | in_field(2, Power=60), 2, 56),
        (living(40) | ALONG_X | in_field(7, Power=30), 0, 2),
        (living(2) | placed(X=10) | in_field(9, Power=1), 4, 9),
        (spawning(4, Line={"PositionStart": {"X": (-2,)}, "PositionEnd": {"X": (5,)}}), -2, 5),
    ],
)
def test_motion_along_one_axis(node, low, high):
    assert_bounds(measure(node), (low, 0, 0), (high, 0, 0))


@pytest.mark.parametrize(
    ("common", "low", "high"),
    [
        ({"LocationEffectType": 2}, 4, 11),
        ({"LocationEffectType": 1}, 4, 4),
        ({"LocationEffectType": 0}, 0, 0),
        ({"Removal": {"WhenParentIsRemoved": True}}, 4, 10),
        ({"LocationEffectType": 1, "MaxGeneration": {"Value": 3}}, 4, 6),
        ({"Generation": {"Timing": 1, "Trigger": 2}}, 11, 11),
        ({"Generation": {"ToStartGeneration": 2}}, 11, 11),
    ],
)
def test_a_child_of_a_moving_parent(common, low, high):
    child = living(50, **{"Generation": {"GenerationTimeOffset": (4,)}, **common})
    assert_bounds(measure(living(10) | ALONG_X | hiding(child)), (low, 0, 0), (high, 0, 0))


@pytest.mark.parametrize(
    ("common", "position", "radius"),
    [({}, (0, 6, 0), 2), ({"RotationEffectType": 0}, (6, 0, 0), 2), ({"ScaleEffectType": 0}, (0, 3, 0), 1)],
)
def test_a_child_takes_the_turn_and_scale_that_it_is_bound_to(common, position, radius):
    bounds = measure(QUARTER_TURN | DOUBLED | hiding(living(10, **common) | placed(X=3)))
    assert_bounds(bounds, position, position, radius * SPRITE)


def test_a_parent_that_faces_along_its_velocity_turns_its_child():
    parent = living(10) | ALONG_X | {"RotationValues": {"Type": 7, "Velocity": {"Axis": 4}}}
    assert_bounds(measure(parent | hiding(living(5) | placed(Z=3))), (3, 0, 0), (8, 0, 0))


def test_a_chasing_child_arrives_at_its_parent():
    steering = {"MaxFollowSpeed": (1,), "SteeringSpeed": (100,)}
    child = living(50, LocationEffectType=4, SteeringBehaviorParam=steering)
    assert_bounds(measure(placed(X=8) | hiding(child)), (1, 0, 0), (8, 0, 0))


def test_the_ground_stops_a_fall_and_triggers_a_child():
    falling = living(30) | moving(Location={"Y": (1,)}, Velocity={"Y": (-1,)}) | ON_THE_GROUND
    splash = living(10, Generation={"Timing": 1, "Trigger": 3}, LocationEffectType=1)
    assert_bounds(measure(falling), (0, -4, 0), (0, 1, 0))
    assert_bounds(measure(falling | hiding(splash)), (0, -4, 0), (0, -4, 0))


def test_a_burst_from_a_sphere_fills_its_reach():
    sphere = {"Radius": (1,), "RotationX": (0, 360), "RotationY": (0, 360)}
    node = living(9) | moving(Velocity={"Y": (0, 1)}) | spawning(1, Sphere=sphere, EffectsRotation=True)
    assert_bounds(measure(node), (-10, -10, -10), (10, 10, 10), tolerance=0.05)
    assert measure(node) == measure(node)


def test_a_circle_in_order_is_only_filled_as_far_as_there_are_instances():
    node = living(9, MaxGeneration={"Value": 3}) | spawning(3, Circle={"Radius": (4,), "Type": 1})
    assert_bounds(measure(node), (-4, 0, 0), (0, 4, 0))


def test_instances_spawn_on_the_vertices_of_a_model():
    bounds = measure(spawning(2, Model={"Model": "a.efkmodel", "Type": 2}), {"a.efkmodel": TRIANGLE})
    assert_bounds(bounds, (-1, 0, 0), (3, 4, 2))


def test_a_vortex_carries_an_instance_round_in_a_spiral():
    """It turns 1/12 radian a frame. The field is read one step ahead, so the radius shrinks by that angle squared."""
    first, second, third = (5 * math.exp(-quarters * math.pi / 24) for quarters in (1, 2, 3))
    assert_bounds(measure(placed(X=5) | in_field(4, Power=1)), (-second, 0, -first), (5, 0, third))


def test_the_complicated_turbulence_has_no_sources():
    points = np.linspace(0.1, 9.0, 60).reshape(3, 1, 20)
    flow = curl_flow(7, 2)
    steps = np.eye(3).reshape(3, 3, 1, 1) * 1e-6
    slopes = [(flow(points + step) - flow(points - step))[axis] / 2e-6 for axis, step in enumerate(steps)]
    assert np.abs(slopes).max() > 1
    assert np.abs(sum(slopes)).max() < 1e-4


def test_the_simple_turbulence_repeats_and_has_a_speed_of_two_on_its_grid():
    points = np.arange(60.0).reshape(3, 1, 20) * 3 / 8
    flow = grid_flow(7, 2)
    assert np.linalg.norm(flow(points), axis=0) == pytest.approx(2, abs=0.06)
    assert flow(points + 0.05) == pytest.approx(flow(points - 2.95))


def test_what_overflows_is_left_out():
    bounds = measure(moving(Velocity={"X": (3e37,)}, Acceleration={"Y": (-3e38, 3e38)}))
    assert all(map(math.isfinite, struct.unpack("<7f", bounds.encode())))


def nested(depth):
    return {"Children": [nested(depth - 1)]} if depth > 1 else {"Name": "Spark"}


@pytest.mark.parametrize(
    ("node", "feature"),
    [
        (easing_to(1, Type=77), "an easing of type 77"),
        (in_field(1, Turbulence={"Octave": 1000}), "1000 octaves"),
        (nested(20), "20 levels"),
    ],
)
def test_what_is_not_covered_is_refused_by_name(node, feature):
    with pytest.raises(BakeError, match=f"node 'Spark': .*{feature}.*--hand-over Particle"):
        measure(node | {"Name": "Spark"})


def test_a_missing_model_is_refused():
    with pytest.raises(BakeError, match=r"node 'Rock': model 'a\.efkmodel': is missing"):
        measure(DRAWS_MODEL | {"Name": "Rock"})


@pytest.mark.parametrize("version", [1, 3, 5, 6])
def test_each_version_of_a_model_is_read(version):
    (frame,) = read_effect_model(model((1, 2, 3), (4, 5, 6), (7, 8, 9), version=version))
    assert frame.vertices[:, 0].tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert frame.faces.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "ends inside the version"),
        (TRIANGLE[:40], "ends inside the vertices of frame 0"),
        (TRIANGLE[:-1], "ends inside the faces of frame 0"),
        (model(version=7), "the version is 7"),
        (model((0, 0, 0), (1, 1, 1)), "uses vertex 2, and there are 2"),
        (TRIANGLE[:16] + struct.pack("<i", 64_001), "the vertex count of frame 0 is 64001"),
    ],
)
def test_a_damaged_model_is_refused(data, cause):
    with pytest.raises(BakeError, match=cause):
        read_effect_model(data)
