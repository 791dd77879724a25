"""Every SPARK object that the engine registers: its fields in stored order, their defaults and their rules."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from gpubake.formats.spark import rules
from gpubake.formats.spark.objects import OriginZone, SparkObject
from gpubake.formats.spark.values import ValueKind

StoreTest = Callable[[SparkObject, "SparkField"], bool]


def _always(owner: SparkObject, field: "SparkField") -> bool:
    return True


def _never(owner: SparkObject, field: "SparkField") -> bool:
    return False


def _if_changed(owner: SparkObject, field: "SparkField") -> bool:
    return bool(owner[field.name] != field.default)


def _if_set(owner: SparkObject, field: "SparkField") -> bool:
    return bool(owner[field.name])


def _if_zone_given(owner: SparkObject, field: "SparkField") -> bool:
    return not isinstance(owner["zone"], OriginZone)


def _if_graphs_differ(owner: SparkObject, field: "SparkField") -> bool:
    return bool(owner["graph values"] != owner["graph values 2"])


def _if_keyed_by_parameter(owner: SparkObject, field: "SparkField") -> bool:
    return bool(owner["interpolation type"] == "INTERPOLATOR_PARAM")


class SparkField(NamedTuple):
    """One field of an object. It holds an array if `is_array`, else one value of `kind`."""

    name: str
    kind: ValueKind
    default: Any
    rule: rules.FieldRule | None = None
    is_stored: StoreTest = _always
    is_array: bool = False
    folds: bool = False  # a pair of equal items is stored as one item
    role: str = ""  # the role that a referenced object must have


class SparkType(NamedTuple):
    """A type of object: what it can be used as, its fields by name, and the rule that ties its fields together."""

    role: str
    fields: dict[str, SparkField]
    rule: Callable[[rules.Authored], None] | None = None

    def extended(self, *fields: SparkField, rule: Callable[[rules.Authored], None] | None = None) -> "SparkType":
        """This type with more fields after its own."""
        return SparkType(self.role, self.fields | {field.name: field for field in fields}, rule)


_BOOL = ValueKind.BOOL
_FLOAT = ValueKind.FLOAT
_VECTOR = ValueKind.VECTOR
_STRING = ValueKind.STRING
_ZERO = (0.0, 0.0, 0.0)
_UP = (0.0, 1.0, 0.0)
_FRONT = (0.0, 0.0, 1.0)
_BACK = (0.0, 0.0, -1.0)

PARAMETERS = ("PARAM_SCALE", "PARAM_MASS", "PARAM_ANGLE", "PARAM_TEXTURE_INDEX", "PARAM_ROTATION_SPEED")
PARAMETER_FIELDS = {name: name[6:].lower().replace("_", " ") + " interpolator" for name in PARAMETERS}
FACTORS = ("FACTOR_CONSTANT", "FACTOR_LINEAR", "FACTOR_QUADRATIC", "FACTOR_CUBIC")
_GRAPH_INPUTS = ("INTERPOLATOR_LIFETIME", "INTERPOLATOR_AGE", "INTERPOLATOR_PARAM", "INTERPOLATOR_VELOCITY")
_CONTACT_TESTS = ("ZONE_TEST_INSIDE", "ZONE_TEST_OUTSIDE", "ZONE_TEST_INTERSECT", "ZONE_TEST_ENTER", "ZONE_TEST_LEAVE")
_REGION_TESTS = ("ZONE_TEST_INSIDE", "ZONE_TEST_OUTSIDE", "ZONE_TEST_ALWAYS")


def _flag(name: str, default: bool = False) -> SparkField:
    return SparkField(name, _BOOL, default, is_stored=_if_changed)


def _choice(name: str, choices: tuple[str, ...], is_stored: StoreTest = _always) -> SparkField:
    return SparkField(name, _STRING, choices[0], rules.one_of(*choices), is_stored)


def _array(
    name: str, kind: ValueKind, default: Any, rule: rules.FieldRule | None = None, is_stored: StoreTest = _always
) -> SparkField:
    return SparkField(name, kind, default, rule, is_stored, is_array=True)


def _pair(name: str, default: Any, rule: rules.FieldRule, kind: ValueKind = _FLOAT) -> SparkField:
    return SparkField(name, kind, default, rule, is_array=True, folds=True)


def _link(name: str, role: str, is_stored: StoreTest = _if_set) -> SparkField:
    return SparkField(name, ValueKind.REFERENCE, None, is_stored=is_stored, role=role)


def _links(name: str, role: str, rule: rules.FieldRule | None = None) -> SparkField:
    return SparkField(name, ValueKind.REFERENCE, (), rule, _if_set, is_array=True, role=role)


def _base(role: str, *fields: SparkField) -> SparkType:
    name = SparkField("name", _STRING, "", is_stored=_if_set)
    shared = SparkField("shared", _BOOL, False, is_stored=_never)  # the engine ignores it
    return SparkType(role, {}).extended(name, shared, *fields)


def _zoned(default_test: str, tests: tuple[str, ...]) -> SparkType:
    return _MODIFIER.extended(_OWN_ZONE, _choice("zone test", tests, _if_zone_given)._replace(default=default_test))


def _interpolators(prefix: str, kind: ValueKind, blank: float) -> dict[str, SparkType]:
    """The five types that give a number, or the five that give a colour, over a particle's life."""
    base = _base(f"{prefix.lower()} interpolator")
    two_values = base.extended(_array("values", kind, (blank,) * 2, rules.exactly(2)))
    return {
        f"{prefix}DefaultInitializer": base.extended(SparkField("value", kind, blank)),
        f"{prefix}RandomInitializer": two_values,
        f"{prefix}SimpleInterpolator": two_values,
        f"{prefix}RandomInterpolator": base.extended(_array("values", kind, (blank,) * 4, rules.exactly(4))),
        f"{prefix}GraphInterpolator": base.extended(
            _array("graph keys", _FLOAT, ()),
            _array("graph values", kind, ()),
            _array("graph values 2", kind, (), is_stored=_if_graphs_differ),
            _choice("interpolation type", _GRAPH_INPUTS, _if_changed),
            _choice("interpolation param", PARAMETERS, _if_keyed_by_parameter),
            SparkField("looping enabled", _BOOL, False),
            SparkField("scale variation", _FLOAT, 0.0, is_stored=_if_set),
            SparkField("offset variation", _FLOAT, 0.0, is_stored=_if_set),
            rule=rules.sorted_graph(blank),
        ),
    }


_TRANSFORM = _array("transform", _FLOAT, (), rules.exactly(16), _if_set)  # column by column
_POSITION = SparkField("position", _VECTOR, _ZERO)
_NORMAL = SparkField("normal", _VECTOR, _UP, rules.unit_vector)
_DIRECTION = SparkField("direction", _VECTOR, _BACK, rules.unit_vector)
_OWN_ZONE = _link("zone", "zone", _if_zone_given)
_BASE_EMITTER = _link("base emitter", "emitter", _always)
_TARGET_GROUP = _link("target group", "group", _always)

_ZONE = _base("zone", _TRANSFORM, _POSITION)
_MODIFIER = _base("modifier", _TRANSFORM, _flag("active", True), SparkField("local", _BOOL, True, is_stored=_if_set))
_ACTION = _base("action", _flag("active", True))
_EMITTER = _base(
    "emitter",
    _TRANSFORM,
    _flag("active", True),
    _pair("tank", (-1, -1), rules.tank_range, ValueKind.INT),
    SparkField("flow", _FLOAT, 1.0),
    _pair("force", (1.0, 1.0), rules.range_of()),
    _OWN_ZONE,
    _flag("full", True),
)

OBJECT_TYPES: dict[str, SparkType] = {
    "System": _base("system", _TRANSFORM, _links("groups", "group"), _array("bounds", _FLOAT, ())),
    "Group": _base("group", _TRANSFORM).extended(
        SparkField("capacity", ValueKind.UINT, 100),
        _pair("life time", (1.0, 1.0), rules.range_of()),
        _flag("immortal"),
        _flag("still"),
        _flag("distance computation enabled"),
        _flag("sorting enabled"),
        _pair("radius", (1.0, 0.0), rules.pair_of(rules.not_negative)),  # as drawn, and as zones see it
        _link("color interpolator", "color interpolator"),
        *(_link(name, "float interpolator") for name in PARAMETER_FIELDS.values()),
        _links("emitters", "emitter", rules.distinct),
        _links("modifiers", "modifier", rules.distinct),
        _link("birth action", "action"),
        _link("death action", "action"),
        _link("renderer", "renderer"),
        rule=rules.sorting_sets_distances,
    ),
    **_interpolators("Float", _FLOAT, 0.0),
    **_interpolators("Color", ValueKind.COLOR, 0xFFFFFFFF),
    "Point": _ZONE,
    "Sphere": _ZONE.extended(SparkField("radius", _FLOAT, 1.0, rules.not_negative)),
    "Plane": _ZONE.extended(_NORMAL),
    "Ring": _ZONE.extended(_NORMAL, _array("radius", _FLOAT, (0.0, 1.0), rules.range_of(rules.magnitude))),
    "Box": _ZONE.extended(
        SparkField("dimensions", _VECTOR, (1.0, 1.0, 1.0), lambda sizes: tuple(map(rules.magnitude, sizes))),
        SparkField("up", _VECTOR, _UP),
        SparkField("front", _VECTOR, _FRONT),
        rule=rules.square_box_axes,
    ),
    "Cylinder": _ZONE.extended(
        SparkField("height", _FLOAT, 1.0, rules.positive),
        SparkField("radius", _FLOAT, 1.0, rules.positive),
        SparkField("axis", _VECTOR, _UP, lambda axis: rules.unit_vector(axis) if any(axis) else None),
    ),
    "StaticEmitter": _EMITTER,
    "RandomEmitter": _EMITTER,
    "StraightEmitter": _EMITTER.extended(_DIRECTION),
    "SphericEmitter": _EMITTER.extended(_DIRECTION, _array("angles", _FLOAT, (0.0, 0.0), rules.cone_angles)),
    "NormalEmitter": _EMITTER.extended(_link("normal zone", "zone"), _flag("inverted normals")),
    "Gravity": _MODIFIER.extended(SparkField("value", _VECTOR, _ZERO)),
    "Friction": _MODIFIER.extended(SparkField("value", _FLOAT, 0.0)),
    "Rotator": _MODIFIER,
    "Collider": _MODIFIER.extended(SparkField("elasticity", _FLOAT, 1.0, lambda value: None if value < 0 else value)),
    "Destroyer": _zoned("ZONE_TEST_INSIDE", _CONTACT_TESTS),
    "Obstacle": _zoned("ZONE_TEST_INTERSECT", _CONTACT_TESTS).extended(
        SparkField("bouncing ratio", _FLOAT, 1.0),
        SparkField("friction", _FLOAT, 1.0),
    ),
    "Vortex": _MODIFIER.extended(
        _POSITION,
        _DIRECTION._replace(default=_UP),
        SparkField("rotation speed", _FLOAT, 1.0),
        SparkField("attraction speed", _FLOAT, 0.0),
        SparkField("angular speed enabled", _BOOL, False),
        SparkField("linear speed enabled", _BOOL, False),
        SparkField("eye radius", _FLOAT, 0.0, rules.magnitude),
        _flag("killing particles enabled"),
    ),
    "EmitterAttacher": _MODIFIER.extended(
        _BASE_EMITTER,
        SparkField("orientation enabled", _BOOL, False),
        SparkField("rotation enabled", _BOOL, False),
        _TARGET_GROUP,
        rule=rules.rotation_needs_orientation,
    ),
    "PointMass": _MODIFIER.extended(
        _POSITION,
        SparkField("mass", _FLOAT, 1.0),
        SparkField("offset", _FLOAT, 0.01, rules.positive),
    ),
    "RandomForce": _MODIFIER.extended(
        _array("values", _VECTOR, (_ZERO, _ZERO), rules.corners),
        _pair("period", (1.0, 1.0), rules.period_range),
    ),
    "LinearForce": _zoned("ZONE_TEST_INSIDE", _REGION_TESTS).extended(
        SparkField("value", _VECTOR, _ZERO),
        SparkField("relative value", _BOOL, False),
        SparkField("squared speed", _BOOL, False),
        _choice("parameter", PARAMETERS),
        _choice("factor type", FACTORS),
        SparkField("coefficient", _FLOAT, 1.0),
        rule=rules.force_options,
    ),
    "ActionSet": _ACTION.extended(_links("actions", "action")),
    "SpawnParticlesAction": _ACTION.extended(
        _pair("spawning numbers", (1.0, 1.0), rules.range_of(rules.spawn_count)),
        _BASE_EMITTER,
        _TARGET_GROUP,
    ),
    "SparkQuadRenderer": _base(
        "renderer",
        SparkField("active", _BOOL, True),
        SparkField("alpha test", _BOOL, False),
        SparkField("depth write", _BOOL, True),
        SparkField("alpha threshold", _FLOAT, 1.0),
        _flag("draw in scene"),
        SparkField("effect", _STRING, ""),
        SparkField("blend mode", _STRING, "", is_stored=_never),
        SparkField("texture", _STRING, ""),
        _array("scale", _FLOAT, (1.0, 1.0), rules.padded_with_one),
        _array("atlas dimensions", ValueKind.UINT, (1, 1), rules.padded_with_one),
        _choice("look orientation", ("LOOK_CAMERA_PLANE", "LOOK_CAMERA_POINT", "LOOK_AXIS", "LOOK_POINT")),
        _choice("up orientation", ("UP_CAMERA", "UP_DIRECTION", "UP_AXIS", "UP_POINT")),
        _choice("locked axis", ("LOCK_UP", "LOCK_LOOK")),
        SparkField("locked look vector", _VECTOR, _FRONT),
        SparkField("locked up vector", _VECTOR, _UP),
    ),
}

_ARRAY_KIND_OFFSET = 9


def default_values(type_name: str) -> dict[str, Any]:
    """The values of an object of this type for which nothing is authored."""
    return {name: field.default for name, field in OBJECT_TYPES[type_name].fields.items()}


@cache
def type_signature(type_name: str) -> int:
    """Jenkins's one-at-a-time hash of the kind and name of each field, by which the game detects another layout."""
    state = 0
    for field in OBJECT_TYPES[type_name].fields.values():
        for byte in (field.kind + _ARRAY_KIND_OFFSET * field.is_array, *field.name.encode()):
            state = (state + byte) * 1025 % 2**32
            state ^= state >> 6
    state = state * 9 % 2**32
    return (state ^ state >> 11) * 32769 % 2**32
