"""The tables of an `.efk` of version 1810: a node's life, motion and sound, and the head of the effect."""

import math
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from gpubake.errors import BakeError
from gpubake.formats.effekseer.elements import find, flag_at, float_at, integer_at, single
from gpubake.formats.effekseer.fields import (
    Depending,
    EffectField,
    FieldRun,
    FloatList,
    Numbers,
    PathTable,
    ProjectFacts,
    Repeated,
    Unvarying,
    XmlSection,
)
from gpubake.formats.effekseer.parts import (
    RADIANS_PER_DEGREE,
    curves,
    file_index,
    model_reference,
    real_easing,
    vector_easing,
)
from gpubake.formats.effekseer.plain import (
    choice,
    flag,
    no_equations,
    random_real,
    random_vector,
    random_whole,
    real,
    vector,
    whole,
)
from gpubake.formats.effekseer.renderers import MATERIAL, SHAPES

VERSION = 1810
ENDLESS = 2**31 - 1

_FieldsByChoice = dict[int, Sequence[EffectField]]

_ZEROS = (0, 0, 0)
_ONES = (1, 1, 1)
_UP = (0, 1, 0)
_LARGEST_FLOAT = single(3.4028234663852886e38)
_SPRITE_SHAPE = 2


def _sized(*fields: EffectField) -> list[EffectField]:
    return [FieldRun(*fields, is_sized=True)]


# Birth and death.


def _load_max_generation(common: Element | None, _: ProjectFacts) -> int:
    return ENDLESS if flag_at(common, "MaxGeneration/Infinite") else integer_at(common, "MaxGeneration/Value", 1)


def _load_removal(common: Element | None, _: ProjectFacts) -> int:
    """Bits from 0 up: at the end of its life, with its parent, after all its children, and on a trigger."""
    bits = (
        flag_at(common, "Removal/WhenLifeIsExtinct", True),
        flag_at(common, "Removal/WhenParentIsRemoved"),
        flag_at(common, "Removal/WhenAllChildrenAreRemoved"),
        integer_at(common, "Removal/TriggerToRemove") != 0,
    )
    return sum(bit << index for index, bit in enumerate(bits))


_RANGES_WITH_EQUATIONS = (
    "Life",
    "Generation/GenerationTime",
    "Generation/GenerationTimeOffset",
    "Generation/TriggerCount",
)
_TRIGGERS = (
    "Generation/ToStartGeneration",
    "Generation/ToStopGeneration",
    "Removal/TriggerToRemove",
    "Generation/Trigger",
)
_STEERING = [
    XmlSection("SteeringBehaviorParam", random_real("MaxFollowSpeed", 10.0), random_real("SteeringSpeed", 30.0))
]
_COMMON = XmlSection(
    "CommonValues",
    *_sized(
        whole("MaxGeneration/DynamicEquation/Index", -1),
        *(whole(f"{key}/DynamicEquation{end}/Index", -1) for key in _RANGES_WITH_EQUATIONS for end in ("Max", "Min")),
        Numbers("MaxGeneration", "i", _load_max_generation),
        whole("LocationEffectType", 2),
        whole("RotationEffectType", 2),
        whole("ScaleEffectType", 2),
        whole("Generation/Timing"),
        Numbers("Removal", "i", _load_removal),
        random_whole("Life", 100),
        random_real("Generation/GenerationTime", 1.0),
        random_real("Generation/GenerationTimeOffset"),
        random_whole("Generation/TriggerCount", 1),
        *(whole(key, layout="H") for key in _TRIGGERS),
    ),
    Depending("LocationEffectType", {4: _STEERING, 5: _STEERING}, allows_others=True),
    whole("LodParameter/MatchingLODs", 15),
    whole("LodParameter/LodBehaviour"),
)


def _angle(key: str, default: float = 0.0) -> EffectField:
    return random_real(key, default, RADIANS_PER_DEGREE)


_SPAWNS: _FieldsByChoice = {
    0: [random_vector("Point/Location")],
    1: [XmlSection("Sphere", random_real("Radius"), _angle("RotationX"), _angle("RotationY"))],
    2: [XmlSection("Model", model_reference(), whole("Type"), whole("Coordinate"))],
    3: [
        XmlSection(
            "Circle",
            whole("Division", 8),
            random_real("Radius"),
            _angle("AngleStart"),
            _angle("AngleEnd", 360.0),
            whole("Type"),
            whole("AxisDirection", 2),
            _angle("AngleNoize"),
        )
    ],
    4: [
        XmlSection(
            "Line",
            whole("Division", 8),
            random_vector("PositionStart"),
            random_vector("PositionEnd"),
            random_real("PositionNoize"),
            whole("Type"),
        )
    ],
}


def _load_kill_normal(rules: Element | None, _: ProjectFacts) -> tuple[float, ...]:
    """The editor numbers the normals +X, -X, +Y, -Y, +Z, -Z."""
    number = integer_at(rules, "PlaneAxis", 2)
    if not 0 <= number < 6:
        raise BakeError(f"PlaneAxis is {number}, but goes from 0 to 5")
    axis, is_negative = divmod(number, 2)
    return tuple((-1.0 if is_negative else 1.0) if index == axis else 0.0 for index in range(3))


_KILL_SHAPES: _FieldsByChoice = {
    0: [],
    1: [vector("BoxCenter"), vector("BoxSize", (0.5, 0.5, 0.5)), flag("BoxIsKillInside")],
    2: [Numbers("PlaneAxis", "3f", _load_kill_normal), real("PlaneOffset", 1.0)],
    3: [vector("SphereCenter"), real("SphereRadius", 1.0), flag("SphereIsKillInside")],
}


# Motion. *PVA* is a start, a velocity and an acceleration.


def _fixed(key: str, defaults: Sequence[float], scale: float = 1.0) -> list[EffectField]:
    return _sized(no_equations(1), vector(f"Fixed/{key}", defaults, scale))


def _pva(key: str, defaults: Sequence[float], scale: float = 1.0) -> list[EffectField]:
    terms = [random_vector(name, _ZEROS, scale) for name in ("Velocity", "Acceleration")]
    return _sized(no_equations(6), XmlSection("PVA", random_vector(key, defaults, scale), *terms))


_LOCATIONS: _FieldsByChoice = {
    0: _fixed("Location", _ZEROS),
    1: _pva("Location", _ZEROS),
    2: [vector_easing("Easing")],
    3: _sized(curves("LocationFCurve/FCurve", "XYZ")),
    4: [
        XmlSection(
            "NurbsCurve",
            file_index("FilePath", "Curves"),
            real("Scale", 1.0),
            real("MoveSpeed", 1.0),
            whole("LoopType"),
        )
    ],
    5: [random_real("ViewOffset/Distance", 3.0)],
}
_ROTATIONS: _FieldsByChoice = {
    0: _fixed("Rotation", _ZEROS, RADIANS_PER_DEGREE),
    1: _pva("Rotation", _ZEROS, RADIANS_PER_DEGREE),
    2: [vector_easing("Easing", _ZEROS, RADIANS_PER_DEGREE)],
    3: _sized(
        XmlSection("AxisPVA", random_vector("Axis", _UP), *map(_angle, ("Rotation", "Velocity", "Acceleration")))
    ),
    4: _sized(XmlSection("AxisEasing", random_vector("Axis", _UP), real_easing("Easing", 0.0, RADIANS_PER_DEGREE))),
    5: _sized(curves("RotationFCurve/FCurve", "XYZ", RADIANS_PER_DEGREE)),
    6: _sized(),  # towards the viewer
    7: _sized(whole("Velocity/Axis")),
}
_SCALINGS: _FieldsByChoice = {
    0: _fixed("Scale", _ONES),
    1: _pva("Scale", _ONES),
    2: [vector_easing("Easing", _ONES)],
    3: _sized(XmlSection("SinglePVA", random_real("Scale", 1.0), random_real("Velocity"), random_real("Acceleration"))),
    4: [real_easing("SingleEasing", 1.0)],
    5: _sized(curves("FCurve/FCurve", "XYZ")),
    6: _sized(curves("SingleFCurve", "S")),
}


def _cone_angle(key: str, default: float) -> Numbers:
    def load(cone: Element | None, _: ProjectFacts) -> float:
        return single(single(float_at(cone, key, default) * single(math.pi)) / 180)

    return Numbers(key, "f", load)


_FORCES: _FieldsByChoice = {  # wind, which is 3, and drag, which is 7, have no fields of their own
    1: [
        XmlSection("Turbulence", whole("TurbulenceType"), whole("Seed", 1), real("FieldScale", 4.0), whole("Octave", 1))
    ],
    2: [flag("Force/Gravitation")],
    4: [whole("Vortex/VortexType")],
    8: [vector("Gravity/Gravity")],
    9: [XmlSection("AttractiveForce", real("Control", 1.0), real("MinRange"), real("MaxRange"))],
}
_SPHERE_FALLOFF = [real("Power", 1.0), real("MaxDistance", 1.0), real("MinDistance")]
_FALLOFFS: _FieldsByChoice = {
    0: [],
    1: _SPHERE_FALLOFF,
    2: [*_SPHERE_FALLOFF, XmlSection("Tube", real("RadiusPower", 1.0), real("MaxRadius", 1.0), real("MinRadius"))],
    3: [
        *_SPHERE_FALLOFF,
        XmlSection("Cone", real("AnglePower", 1.0), _cone_angle("MaxAngle", 180.0), _cone_angle("MinAngle", 0.0)),
    ],
}
_FORCE_FIELD = FieldRun(
    whole("Type"),
    real("Power", 1.0),
    vector("Position"),
    vector("Rotation", _ZEROS, RADIANS_PER_DEGREE),
    Depending("Type", _FORCES, allows_others=True),
    XmlSection("Falloff", choice("Type", _FALLOFFS)),
)
_COLLISIONS = XmlSection(
    "CollisionsValues",
    flag("IsGroundCollisionEnabled"),
    flag("IsSceneCollisionEnabled"),
    random_real("Bounce", 1.0),
    real("Height"),
    random_real("Friction"),
    random_real("LifetimeReductionPerCollision"),
    whole("WorldCoordinateSyatem"),  # so the editor spells it
)


# A whole node.


def child_nodes(node: Element | None) -> list[Element]:
    """The nodes directly below one."""
    children = find(node, "Children")
    return [] if children is None else children.findall("Node")


def _exported_children(node: Element | None, facts: ProjectFacts) -> Iterable[Element]:
    return filter(facts.draw_order.__contains__, child_nodes(node))


def shape_of(node: Element | None) -> int:
    """The number of a node's shape in `SHAPES`, whether it is drawn or not."""
    return integer_at(node, "DrawingValues/Type", _SPRITE_SHAPE)


def _load_shape(node: Element | None, _: ProjectFacts) -> int:
    """A hidden node keeps its shape if a child takes its colour from it."""
    inheritances = {integer_at(child, "RendererCommonValues/ColorInheritType") for child in child_nodes(node)}
    return shape_of(node) if flag_at(node, "IsRendered", True) or inheritances & {1, 2} else 0


def _load_depth_clipping(depth: Element | None, _: ProjectFacts) -> float:
    is_endless = flag_at(depth, "DepthClipping/Infinite", True)
    return _LARGEST_FLOAT if is_endless else single(integer_at(depth, "DepthClipping/Value", 1024))


_DEPTH = XmlSection(
    "DepthValues",
    real("DepthOffset"),
    flag("IsScaleChangedDependingOnDepthOffset"),
    flag("IsDepthOffsetChangedDependingOnParticleScale"),
    real("SuppressionOfScalingByDepth", 1.0),
    Numbers("DepthClipping", "f", _load_depth_clipping),
    whole("ZSort"),
    whole("DrawingPriority"),
    Unvarying("f", 1.0),
)
_SOUND = XmlSection(
    "Sound",
    file_index("Wave", "Sounds"),
    random_real("Volume", 1.0),
    random_real("Pitch"),
    whole("PanType"),
    random_real("Pan"),
    real("Distance", 10.0),
    random_whole("Delay"),
)
_SHAPE = Numbers("Shape", "i", _load_shape)

_NODE = FieldRun(
    _SHAPE,
    flag("IsRendered", True),
    Numbers("DrawOrder", "i", lambda node, facts: -1 if node is None else facts.draw_order[node]),
    _COMMON,
    XmlSection("LocationValues", choice("Type", _LOCATIONS)),
    XmlSection(
        "LocationAbsValues",
        Unvarying("i", 4),
        *(XmlSection(f"LocalForceField{number}", _FORCE_FIELD) for number in (1, 2, 3, 4)),
    ),
    XmlSection("RotationValues", choice("Type", _ROTATIONS)),
    XmlSection("ScalingValues", choice("Type", _SCALINGS)),
    XmlSection("GenerationLocationValues", flag("EffectsRotation"), choice("Type", _SPAWNS)),
    _DEPTH,
    XmlSection(
        "KillRulesValues", whole("Type"), flag("IsScaleAndRotationApplied", True), Depending("Type", _KILL_SHAPES)
    ),
    _COLLISIONS,
    MATERIAL,
    _SHAPE,
    Depending("Shape", SHAPES),
    XmlSection("SoundValues", choice("Type", {0: [], 1: [_SOUND]})),
    Unvarying("i", 0),  # no GPU particles
)
_CHILDREN = Repeated("Children", _exported_children, _NODE)
_NODE.fields.append(_CHILDREN)


# The effect.


def _load_inputs(project: Element | None, _: ProjectFacts) -> list[float]:
    inputs = find(project, "Dynamic/Inputs")
    return [] if inputs is None else [float_at(element, "Input") for element in inputs]


def _count_early_nodes(_: Element | None, facts: ProjectFacts) -> int:
    return sum(integer_at(node, "DepthValues/DrawingPriority") < 0 for node in facts.draw_order)


def _load_lod_distances(project: Element | None, _: ProjectFacts) -> tuple[float, ...]:
    """A level of detail counts only if all nearer ones are on."""
    distances = []
    is_on = True
    for level in (1, 2, 3):
        is_on = is_on and flag_at(project, f"LOD/Lod{level}Enabled")
        distances.append(float_at(project, f"LOD/Distance{level}") if is_on else 0.0)
    return tuple(distances)


FILE_TABLES = ("ColorTextures", "NormalTextures", "DistortionTextures", "Sounds", "Models", "Curves")

EFFECT = FieldRun(
    *map(PathTable, FILE_TABLES[:-1]),
    Unvarying("i", 0),  # no material files
    PathTable("Curves"),
    Unvarying("i", 0),  # no procedural models
    FloatList("Inputs", _load_inputs),
    Unvarying("i", 0),  # no dynamic equations
    Numbers("NodeCount", "i", lambda _, facts: len(facts.draw_order)),
    Numbers("EarlyNodeCount", "i", _count_early_nodes),
    Unvarying("f", 1.0),  # the magnification
    whole("Global/RandomSeed", -1),
    XmlSection("Culling", choice("Type", {0: [], 1: [real("Sphere/Radius"), vector("Sphere/Location")]})),
    Numbers("LodDistances", "3f", _load_lod_distances),
    Unvarying("i", -1),  # the root's kind of node
    XmlSection("Root", _CHILDREN),
)
"""All of an `.efk` after its signature and version, and before its bounds."""
