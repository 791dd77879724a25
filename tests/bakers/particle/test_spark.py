"""SPARK effects: the stored bytes, the bounds, and the refusals."""

import math
import struct

import pytest

from gpubake.bakers.particle.spark import compile_spark
from gpubake.errors import BakeError
from gpubake.formats.particle_bounds import ParticleBounds
from gpubake.formats.spark.binary import read_spark
from gpubake.formats.spark.objects import SparkObject
from gpubake.formats.spark.schema import OBJECT_TYPES, type_signature


def node(type_name: str, header: str = "", /, **fields: object) -> str:
    """An object's XML. A field that starts with "<" holds objects, and one that starts with "@" is a reference."""
    parts = []
    for key, value in fields.items():
        start = f'<attrib id="{key.replace("_", " ")}"'
        text = str(value)
        if text.startswith("<"):
            parts.append(f"{start}>{text}</attrib>")
        else:
            parts.append(f'{start} ref="{text[1:]}"/>' if text.startswith("@") else f'{start} value="{text}"/>')
    return f"<{type_name} {header}>{''.join(parts)}</{type_name}>"


JET = node("StraightEmitter", direction="(0,1,0)", force=4)


def group(header: str = 'name="Main"', /, **fields: object) -> str:
    return node("Group", header, **({"emitters": JET} | fields))


def bake(*groups: str) -> bytes:
    return compile_spark(f"<SPARK>{node('System', groups=''.join(groups))}</SPARK>".encode(), "Fx/Test.spark")


def bounds(*groups: str) -> ParticleBounds:
    return read_spark(bake(*groups)).bounds


def stored(type_name: str, *groups: str) -> SparkObject:
    return next(item for item in read_spark(bake(*groups)).objects if item.type_name == type_name)


def test_the_bytes_of_a_small_effect() -> None:
    data = bake(node("Group", emitters=node("StaticEmitter", tank=4, flow=-1)))
    one = struct.pack("<f", 1)
    bodies = {
        "System": b"\0\0\0" + struct.pack("<BII", 1, 1, 2) + struct.pack("<BI", 1, 7) + bytes(28),
        "Group": b"\0\0\0" + struct.pack("<BIBIf4xBIff6xBII4x", 1, 100, 1, 1, 1.0, 1, 2, 1.0, 0.0, 1, 1, 3),
        "StaticEmitter": bytes(4) + struct.pack("<BIiBfBI", 1, 1, 4, 1, -1.0, 1, 1) + one + bytes(2),
        "Point": b"\0\0\0\1" + bytes(12),
    }
    rest = b"".join(
        name.encode() + b"\0" + struct.pack("<II", len(body) + 4, type_signature(name)) + body
        for name, body in bodies.items()
    )
    assert data == b"SPK\0" + struct.pack("<II", len(rest), 4) + rest


def test_signatures_are_those_of_the_engine() -> None:
    known = {"System": 0x2F54FEDC, "Group": 0xB2AFED25, "StraightEmitter": 0x4C2D18E0, "SparkQuadRenderer": 0x36A9A948}
    assert {name: type_signature(name) for name in known} == known


@pytest.mark.parametrize("type_name", [name for name in OBJECT_TYPES if name not in ("System", "Group")])
def test_every_type_is_stored_and_read_back(type_name: str) -> None:
    item = node(type_name, 'name="It"', graph_keys="0;1", base_emitter=JET, target_group="@2")
    fields = {
        "zone": {"emitters": node("NormalEmitter", zone=item)},
        "emitter": {"emitters": item},
        "modifier": {"modifiers": item},
        "action": {"death_action": item},
        "renderer": {"renderer": item},
        "float interpolator": {"scale_interpolator": item},
        "color interpolator": {"color_interpolator": item},
    }[OBJECT_TYPES[type_name].role]
    objects = read_spark(bake(group(**fields), node("Group", 'ref="2"'))).objects
    assert [found.type_name for found in objects if found["name"] == "It"] == [type_name]


def test_an_object_with_two_owners_is_stored_once() -> None:
    emitters = node("RandomEmitter", zone="@7") + node("StaticEmitter", zone=node("Sphere", 'ref="7"'))
    objects = read_spark(bake(group(emitters=emitters))).objects
    assert [item.type_name for item in objects] == ["System", "Group", "RandomEmitter", "StaticEmitter", "Sphere"]
    assert objects[2]["zone"] is objects[3]["zone"] is objects[4]


def test_values_are_put_in_their_stored_form() -> None:
    emitter = node("SphericEmitter", direction="(3,0,4)", angles="9;-1", force="2;1.23456789", tank="-5", flow="x")
    found = stored("SphericEmitter", group(emitters=emitter))
    assert found["direction"] == pytest.approx((0.6, 0, 0.8))
    assert found["angles"] == pytest.approx((0, 6.28319), abs=1e-6)
    assert found["force"] == pytest.approx((1.23457, 2), abs=1e-7)
    assert (found["tank"], found["flow"]) == ((-1, -1), 1)


def test_a_graph_is_sorted_and_keeps_the_first_point_of_a_key() -> None:
    graph = node("FloatGraphInterpolator", graph_keys="1;0;1", graph_values="5;6;7")
    found = stored("FloatGraphInterpolator", group(scale_interpolator=graph))
    assert (found["graph keys"], found["graph values"]) == ((0, 1), (6, 5))


FADE = node("ColorGraphInterpolator", graph_keys="0;0.49;0.5", graph_values="0xFF;0xFF;0x00")
RAISED = "1;0;0;0;0;1;0;0;0;0;1;0;0;10;0;1"


@pytest.mark.parametrize(
    ("fields", "top"),
    [
        ({}, 4),
        ({"life_time": "0.5;2"}, 8),
        ({"life_time": "1e30", "capacity": 4_000_000_000}, 400),
        ({"immortal": "true"}, 16),
        ({"still": "true", "emitters": node("StaticEmitter", zone=node("Sphere", radius=3))}, 3),
        ({"emitters": node("StaticEmitter", zone=node("Box", dimensions="(1,6,1)"))}, 3),
        ({"emitters": node("SphericEmitter", direction="(1,0,0)", angles=f"0;{math.pi / 3}", force=4)}, 2),
        ({"transform": RAISED}, 14),
        ({"color_interpolator": FADE}, 2),
        ({"mass_interpolator": node("FloatDefaultInitializer", value=2)}, 2),
        ({"modifiers": node("Gravity", value="(0,-8,0)")}, 1.1),
        ({"modifiers": node("Gravity", value="(0,-8,0)", active="false")}, 4),
        ({"modifiers": node("Friction", value=10)}, 0.4),
        ({"modifiers": node("RandomForce", values="(0,0,0);(0,8,0)")}, 7.8),
        ({"modifiers": node("LinearForce", value="(0,8,0)", zone=node("Sphere", radius=99))}, 7.8),
        ({"modifiers": node("Obstacle", zone=node("Plane", position="(0,2.01,0)"))}, 2),
        ({"modifiers": node("Destroyer", zone=node("Sphere", radius=2.01), zone_test="ZONE_TEST_OUTSIDE")}, 2),
    ],
)
def test_the_box_reaches_as_high_as_the_particles(fields: dict[str, object], top: float) -> None:
    assert top * 0.99 <= bounds(group(**fields)).high[1] <= top * 1.1


def test_a_vortex_carries_particles_round_its_axis() -> None:
    emitter = node("StaticEmitter", zone=node("Point", position="(2,0,0)"))
    found = bounds(group(emitters=emitter, modifiers=node("Vortex", rotation_speed=13)))
    assert found.low == pytest.approx((-2.1, 0, -2.1), abs=0.1)


@pytest.mark.parametrize(("cause", "start"), [("birth_action", 0), ("death_action", 4), ("modifiers", 4)])
def test_offspring_start_at_their_parents(cause: str, start: float) -> None:
    type_name = "EmitterAttacher" if cause == "modifiers" else "SpawnParticlesAction"
    link = node(type_name, base_emitter=JET, target_group="@2")
    top = bounds(group(**{cause: link}), node("Group", 'ref="2"', life_time=2)).high[1]
    assert start + 8 <= top <= (start + 8) * 1.06


def test_the_radius_is_half_the_diagonal_of_the_largest_quad() -> None:
    growth = node("FloatSimpleInterpolator", values="1;2")
    found = bounds(group(radius="0.5;0", scale_interpolator=growth, renderer=node("SparkQuadRenderer", scale="3;4")))
    assert found.radius == pytest.approx(5, rel=0.01)


def test_random_effects_bake_to_the_same_bytes() -> None:
    effect = group(emitters=node("RandomEmitter", force="1;3"), modifiers=node("PointMass", position="(1,0,0)"))
    first = bake(effect)
    bake(group())
    assert bake(effect) == first


BY_SPEED = node("FloatGraphInterpolator", graph_keys="0", graph_values="1", interpolation_type="INTERPOLATOR_VELOCITY")


@pytest.mark.parametrize(
    ("fields", "culprit"),
    [
        ({"death_action": node("SpawnParticlesAction", base_emitter=JET, target_group="@1")}, "SpawnParticlesAction"),
        ({"radius": 0.1, "modifiers": node("Collider", 'name="Hard"')}, "Collider 'Hard'"),
        ({"mass_interpolator": BY_SPEED, "modifiers": node("Friction")}, "FloatGraphInterpolator"),
        ({"mass_interpolator": node("FloatDefaultInitializer", value=0)}, "Group 'Main'"),
        ({"life_time": 100, "modifiers": node("Gravity") * 60}, "Group 'Main'"),
    ],
)
def test_motion_that_cannot_be_bounded_is_refused_by_name(fields: dict[str, object], culprit: str) -> None:
    with pytest.raises(BakeError, match=f"^{culprit}: .*--hand-over Particle"):
        bake(group('name="Main" ref="1"', **fields))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"modifiers": node("Wind", 'name="Gale"')}, "Wind 'Gale' in 'modifiers' of Group 'Main'"),
        ({"modifiers": JET}, "Group 'Main': 'modifiers' holds StraightEmitter, which is no modifier"),
        ({"modifiers": node("EmitterAttacher", base_emitter=JET)}, "EmitterAttacher: has no 'target group'"),
        ({"scale_interpolator": node("FloatGraphInterpolator")}, "FloatGraphInterpolator: needs a value"),
        ({"emitters": node("StraightEmitter", direction="(1e30,0,0)")}, "StraightEmitter: has a vector too long"),
        ({"color_interpolator": node("ColorDefaultInitializer", value="0xFFFFFF00")}, "no visible particle"),
        ({"renderer": node("SparkQuadRenderer", texture="C:\\a.png")}, "of Group 'Main'.* must be relative"),
        ({"renderer": node("SparkQuadRenderer", texture="..\\../a.png")}, "climbs out of the pack"),
    ],
)
def test_a_bad_source_is_refused(fields: dict[str, object], message: str) -> None:
    with pytest.raises(BakeError, match=message):
        bake(group(**fields))


def test_a_texture_may_climb_within_the_pack() -> None:
    renderer = node("SparkQuadRenderer", texture="../a.png")
    assert stored("SparkQuadRenderer", group(renderer=renderer))["texture"] == "../a.png"


@pytest.mark.parametrize("source", [b"<SPARK/>", b"<Other><System/></Other>", b"<SPARK><System/><System/></SPARK>"])
def test_a_source_needs_one_system(source: bytes) -> None:
    with pytest.raises(BakeError, match=r"System|SPARK"):
        compile_spark(source, "a.spark")


def test_a_cut_or_padded_binary_is_refused() -> None:
    data = bake(group())
    for body in (*(data[12:end] for end in range(12, len(data))), data[12:] + b"\0"):
        with pytest.raises(BakeError):
            read_spark(data[:4] + struct.pack("<I", len(body)) + data[8:12] + body)


def test_a_reference_to_the_wrong_object_is_refused() -> None:
    data = bake(group()).replace(struct.pack("<BII", 1, 1, 2), struct.pack("<BII", 1, 1, 3), 1)
    with pytest.raises(BakeError, match="object 3, which is no group"):
        read_spark(data)
