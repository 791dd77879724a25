"""The tables of what a node draws: its material and texture coordinates, and each of the five shapes."""

from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element

from gpubake.formats.effekseer.elements import find, flag_at, float_at, integer_at, single, text_at
from gpubake.formats.effekseer.f_curves import curve_samples, curve_span
from gpubake.formats.effekseer.fields import (
    EffectField,
    FieldRun,
    FloatList,
    Numbers,
    ProjectFacts,
    RandomNumbers,
    RandomRange,
    Unvarying,
    XmlSection,
)
from gpubake.formats.effekseer.parts import (
    CUBIC,
    color,
    file_index,
    model_reference,
    real_easing,
    simple_color,
    standard_color,
)
from gpubake.formats.effekseer.plain import (
    choice,
    flag,
    load_random_vector,
    random_real,
    random_vector,
    random_whole,
    real,
    vector,
    whole,
)

_SIZE_WITHOUT_TEXTURE = (128, 128)
_ENDLESS_SHEET_FRAMES = (2**31 - 1) // 100


# Texture coordinates, which the editor has in pixels of the colour texture. Each field starts from the material.


def _texture_size(material: Element | None, facts: ProjectFacts) -> tuple[int, int]:
    return facts.texture_size(text_at(material, "ColorTexture") or "") or _SIZE_WITHOUT_TEXTURE


def _uv(key: str) -> Numbers:
    def load(material: Element | None, facts: ProjectFacts) -> tuple[float, ...]:
        sizes = zip("XY", _texture_size(material, facts), strict=True)
        return tuple(single(float_at(material, f"{key}/{axis}") / size) for axis, size in sizes)

    return Numbers(key, "2f", load)


def _random_uv(key: str) -> RandomNumbers:
    def load(material: Element | None, facts: ProjectFacts) -> RandomRange:
        scales = [single(1 / size) for size in _texture_size(material, facts)]
        return load_random_vector(find(material, key), (0, 0), scales)

    return RandomNumbers(key, "4f", load)


def _uv_curve(key: str, axis: int) -> FieldRun:
    def load_samples(material: Element | None, facts: ProjectFacts) -> list[float]:
        return curve_samples(find(material, key), single(1 / _texture_size(material, facts)[axis]))

    return FieldRun(
        XmlSection(key, whole("StartType"), whole("EndType"), real("OffsetMax"), real("OffsetMin")),
        Numbers(f"{key}/Span", "3i", lambda material, _: curve_span(find(material, key))),
        FloatList(f"{key}/Samples", load_samples),
    )


def _uv_curves(key: str) -> FieldRun:
    return FieldRun(whole(f"{key}/Timeline"), _uv_curve(f"{key}/Keys/X", 0), _uv_curve(f"{key}/Keys/Y", 1))


def _load_sheet_frames(sheet: Element | None, _: ProjectFacts) -> int:
    return (
        _ENDLESS_SHEET_FRAMES if flag_at(sheet, "FrameLength/Infinite") else integer_at(sheet, "FrameLength/Value", 1)
    )


_UV_KINDS: dict[int, Sequence[EffectField]] = {
    0: [],
    1: [_uv("UVFixed/Start"), _uv("UVFixed/Size")],
    2: [
        _uv("UVAnimation/AnimationParams/Start"),
        _uv("UVAnimation/AnimationParams/Size"),
        XmlSection(
            "UVAnimation/AnimationParams",
            Numbers("FrameLength", "i", _load_sheet_frames),
            whole("FrameCountX", 1),
            whole("FrameCountY", 1),
            whole("LoopType"),
            random_whole("StartSheet"),
        ),
        whole("UVAnimation/FlipbookInterpolationType"),
    ],
    3: [_random_uv("UVScroll/Start"), _random_uv("UVScroll/Size"), _random_uv("UVScroll/Speed")],
    4: [_uv_curves("UVFCurve/Start"), _uv_curves("UVFCurve/Size")],
}

_NO_TEXTURE = Unvarying("i", -1)
_EMISSION = real("EmissiveScaling", 1.0)
_MATERIALS: dict[int, Sequence[EffectField]] = {  # unlit, distorting and lit; 128 would be a material file
    0: [_EMISSION, file_index("ColorTexture", "ColorTextures"), _NO_TEXTURE],
    6: [file_index("ColorTexture", "DistortionTextures"), _NO_TEXTURE],
    7: [_EMISSION, file_index("ColorTexture", "ColorTextures"), file_index("NormalTexture", "NormalTextures")],
}
_FADE_OUT = [XmlSection("FadeOut", real("Frame", 1.0), CUBIC)]

MATERIAL = XmlSection(
    "RendererCommonValues",
    choice("Material", _MATERIALS),
    Unvarying("5i", *[-1] * 5),  # the advanced renderer's textures
    whole("AlphaBlend", 1),
    whole("Filter", 1),
    whole("Wrap"),
    whole("Filter2", 1),
    whole("Wrap2"),
    Unvarying("10i", *[1, 0] * 5),  # their filters and wrapping
    flag("ZTest", True),
    flag("ZWrite"),
    choice("FadeInType", {0: [], 1: [XmlSection("FadeIn", real("Frame", 1.0), CUBIC)]}),
    choice("FadeOutType", {0: [], 1: _FADE_OUT, 2: _FADE_OUT}),
    choice("UV", _UV_KINDS),
    Unvarying("8i", 0, 0, 0, 0, -1, 0, 0, 0),  # their coordinates and blending
    whole("UVFlipHorizontalProbability"),
    whole("ColorInheritType"),
    real("DistortionIntensity", 1.0),
    Unvarying("7i", *[0] * 7),  # custom data, cutoff, falloff and soft particles
)


# The shapes. Each field starts from the node's `DrawingValues`.


def _placed(key: str, layout: str, default: tuple[float, ...], paths: Sequence[str]) -> FieldRun:
    """The corners of a sprite or the edges of a ribbon. The `.efk` has them even if the editor says "default"."""

    def load(shape: Element | None, _: ProjectFacts) -> tuple[float, ...]:
        return tuple(map(float_at, [shape] * len(paths), paths, default)) if integer_at(shape, "Position") else default

    return FieldRun(Unvarying("i", 1), Numbers(key, layout, load))


def _varying(key: str, default: float, easing: Callable[[str, float], EffectField] = real_easing) -> FieldRun:
    """A float that is fixed, random or eased, in elements whose names start with the key."""
    kinds = (real(f"{key}_Fixed", default), random_real(f"{key}_Random", default), easing(f"{key}_Easing", default))
    return choice(key, {number: [kind] for number, kind in enumerate(kinds)})


def _cubic_easing(key: str, default: float) -> XmlSection:
    return XmlSection(key, random_real("Start", default), random_real("End", default), CUBIC)


def _ring_edge(key: str, radius: float) -> FieldRun:
    """The radius and the height of one edge of a ring."""
    motion = [random_vector("Location", (radius, 0)), *(random_vector(name, (0, 0)) for name in _MOTION_TERMS)]
    cases: dict[int, Sequence[EffectField]] = {
        0: [vector(f"{key}_Fixed/Location", (radius, 0))],
        1: [XmlSection(f"{key}_PVA", *motion)],
        2: [XmlSection(f"{key}_Easing", random_vector("Start", (0, 0)), random_vector("End", (0, 0)), CUBIC)],
    }
    return choice(key, cases)


_MOTION_TERMS = ("Velocity", "Acceleration")
_CORNERS = ("LL", "LR", "UL", "UR")
_UNIT_SQUARE = (-0.5, -0.5, 0.5, -0.5, -0.5, 0.5, 0.5, 0.5)
_TILING = [whole("TileEdgeHead"), whole("TileEdgeTail"), vector("TileLoopingArea", (0, 1))]
_TRAIL_UV = XmlSection("TextureUVType", choice("Type", {0: [], 1: _TILING, 2: [real("TileLength", 1.0)]}))
_CRESCENT = XmlSection(
    "Crescent", real("StartingFade"), real("EndingFade"), _varying("StartingAngle", 0.0), _varying("EndingAngle", 360.0)
)

_SPRITE = [
    XmlSection("Sprite", whole("RenderingOrder"), whole("Billboard")),
    standard_color("ColorAll"),
    XmlSection(
        "Sprite",
        choice("Color", {0: [], 1: [color(f"Color_Fixed_{corner}") for corner in _CORNERS]}),
        _placed("Corners", "8f", _UNIT_SQUARE, [f"Position_Fixed_{one}/{axis}" for one in _CORNERS for axis in "XY"]),
    ),
]
_RIBBON: list[EffectField] = [
    _TRAIL_UV,
    whole("TrailTimeSource", 1),
    XmlSection(
        "Ribbon",
        flag("ViewpointDependent"),
        simple_color("ColorAll"),
        choice("Color", {0: [], 1: [color("Color_Fixed_L"), color("Color_Fixed_R")]}),
        _placed("Edges", "2f", (-0.5, 0.5), ["Position_Fixed_L", "Position_Fixed_R"]),
        whole("SplineDivision", 1),
    ),
]
_RING = XmlSection(
    "Ring",
    whole("RenderingOrder"),
    whole("Billboard", 2),
    XmlSection("RingShape", choice("Type", {0: [], 1: [_CRESCENT]})),
    whole("VertexCount", 16),
    _varying("ViewingAngle", 360.0, _cubic_easing),
    _ring_edge("Outer", 2.0),
    _ring_edge("Inner", 1.0),
    _varying("CenterRatio", 0.5),
    simple_color("OuterColor", alpha=0),
    simple_color("CenterColor"),
    simple_color("InnerColor", alpha=0),
)
_MODEL = [
    XmlSection("Model", model_reference(Unvarying("f", 1.0)), whole("Billboard", 2), whole("Culling")),
    standard_color("ColorAll"),
]
_TRACK_WIDTHS = [
    FieldRun(whole(f"TrackSize{place}"), real(f"TrackSize{place}_Fixed", 1.0)) for place in ("For", "Middle", "Back")
]
_TRACK: list[EffectField] = [
    _TRAIL_UV,
    XmlSection("Track", *_TRACK_WIDTHS, whole("SplineDivision", 1)),
    whole("TrailSmoothing", 1),
    whole("TrailTimeSource", 1),
    *(standard_color(f"TrailColor{side}{part}") for side in ("Left", "Center", "Right") for part in ("", "Middle")),
]

SHAPE_NAMES = {0: "nothing", 2: "sprite", 3: "ribbon", 4: "ring", 5: "model", 6: "track"}
SHAPES: dict[int, Sequence[EffectField]] = {
    0: [],
    **{
        number: [XmlSection("DrawingValues", *fields)]
        for number, fields in ((2, _SPRITE), (3, _RIBBON), (4, [_RING]), (5, _MODEL), (6, _TRACK))
    },
}
"""By the number of a shape, its fields from the node's element."""
