"""Runs of fields that occur in several places of an `.efk`: easings, curves, colours and references to files."""

import math
from collections.abc import Callable, Iterable, Sequence
from xml.etree.ElementTree import Element, fromstring

from gpubake.errors import BakeError
from gpubake.formats.effekseer.elements import find, flag_at, integer_at, single, text_at
from gpubake.formats.effekseer.f_curves import curve_samples, curve_span
from gpubake.formats.effekseer.fields import (
    Depending,
    EffectField,
    FieldRun,
    FloatList,
    Numbers,
    ProjectFacts,
    RandomNumbers,
    RandomRange,
    Repeated,
    Unvarying,
    XmlSection,
)
from gpubake.formats.effekseer.plain import choice, flag, no_equations, random_real, random_vector, real, whole

RADIANS_PER_DEGREE = single(single(math.pi) / 180)

_HUE_STEPS = 42  # in each sixth of the editor's colour wheel
_DEFAULT_MARKERS = list(fromstring("<Markers><Key/><Key><Position>1</Position></Key></Markers>"))


# Easings.


def _load_cubic(element: Element | None, _: ProjectFacts) -> tuple[float, float, float]:
    """a, b and c of the cubic a t³ + b t² + c t from 0 to 1, whose slopes at the ends differ from 45° by the speeds."""
    speeds = (integer_at(element, "StartSpeed"), integer_at(element, "EndSpeed"))
    start_slope, end_slope = (single(math.tan((speed + 45) / 180 * math.pi)) for speed in speeds)
    rise = single(end_slope - start_slope)
    cube = single(rise - 2 * single(1 - start_slope))
    return cube, single(rise - single(3 * cube)) / 2, start_slope


CUBIC = Numbers("Cubic", "3f", _load_cubic)


def _load_random_groups(element: Element | None, _: ProjectFacts) -> tuple[int, ...]:
    """For each axis, the number of the random draw that it uses. Axes with one number move together."""
    groups = [0, 1, 2]
    if flag_at(element, "IsRandomGroupEnabled"):
        groups = [integer_at(element, f"RandomGroup{axis}", index) for index, axis in enumerate("XYZ")]
    return tuple(map(list(dict.fromkeys(groups)).index, groups))


def _easing_course(end: Callable[[str], EffectField]) -> list[EffectField]:
    return [
        no_equations(4),
        end("Start"),
        end("End"),
        flag("IsMiddleEnabled"),
        Depending("IsMiddleEnabled", {0: [], 1: [no_equations(2), end("Middle")]}),
        choice("Type", {0: [CUBIC]}, allows_others=True),
    ]


def vector_easing(key: str, defaults: Sequence[float] = (0, 0, 0), scale: float = 1.0) -> XmlSection:
    """A vector that moves from a random start to a random end over a particle's life."""
    return XmlSection(
        key,
        *_easing_course(lambda name: random_vector(name, defaults, scale)),
        Numbers("RandomGroups", "3Bx", _load_random_groups),
        flag("IsIndividualTypeEnabled"),
        Depending("IsIndividualTypeEnabled", {0: [], 1: [whole(f"Type{axis}", 1) for axis in "XYZ"]}),
        is_sized=True,
    )


def real_easing(key: str, default: float = 0.0, scale: float = 1.0) -> XmlSection:
    """The same for one float."""
    course = _easing_course(lambda name: random_real(name, default, scale))
    return XmlSection(key, *course, Unvarying("2i", 0, 0), is_sized=True)


# Curves.


def curve_channel(key: str, scale: float = 1.0) -> XmlSection:
    """One float over time. `Span` has its first frame, its length, and the frames between its `Samples`."""
    return XmlSection(
        key,
        whole("StartType"),
        whole("EndType"),
        real("OffsetMax"),
        real("OffsetMin"),
        Numbers("Span", "3i", lambda element, _: curve_span(element)),
        FloatList("Samples", lambda element, _: curve_samples(element, scale)),
    )


def curves(key: str, channels: str, scale: float = 1.0) -> XmlSection:
    """A curve for each letter of `channels`, under the key `Keys/<letter>`."""
    return XmlSection(key, whole("Timeline"), *(curve_channel(f"Keys/{letter}", scale) for letter in channels))


# Colours, which have a byte for each of red, green, blue and alpha.


def _load_channels(element: Element | None, ending: str, alpha: int) -> tuple[int, ...]:
    paths = [letter + ending for letter in "RGBA"]
    channels = tuple(map(integer_at, [element] * 4, paths, (255, 255, 255, alpha)))
    for path, channel in zip(paths, channels, strict=True):
        if not 0 <= channel <= 255:
            raise BakeError(f"{path} is {channel}, but a colour's channel goes from 0 to 255")
    return channels


def _rgb_of_hsv(hue: int, saturation: int, value: int) -> tuple[int, ...]:
    """The editor's conversion, in whole numbers."""
    sixth, step = divmod(hue, _HUE_STEPS)
    lowest, falling, rising = (
        value * (256 - saturation * dimming // 256) // 256 for dimming in (256, 6 * step, 6 * (_HUE_STEPS - step))
    )
    red_by_sixth = (value, falling, lowest, lowest, rising, value)
    return tuple(red_by_sixth[(sixth - lag) % 6] for lag in (0, 2, 4))


def color(key: str, alpha: int = 255) -> Numbers:
    """One colour. It is white by default."""

    def load(element: Element | None, _: ProjectFacts) -> tuple[int, ...]:
        own = find(element, key)
        channels = _load_channels(own, "", alpha)
        is_hsv = integer_at(own, "ColorSpace") == 1
        return (*_rgb_of_hsv(*channels[:3]), channels[3]) if is_hsv else channels

    return Numbers(key, "4B", load)


def random_color(key: str, alpha: int = 255) -> XmlSection:
    """A range of colours, in RGB or HSV."""

    def load(element: Element | None, _: ProjectFacts) -> RandomRange:
        return RandomRange(_load_channels(element, "/Max", alpha), _load_channels(element, "/Min", alpha))

    return XmlSection(key, whole("ColorSpace", layout="Bx"), RandomNumbers("Range", "8B", load))


def color_easing(key: str, alpha: int = 255) -> XmlSection:
    """A colour that changes over a particle's life."""
    return XmlSection(key, random_color("Start", alpha), random_color("End", alpha), CUBIC)


def simple_color(key: str, alpha: int = 255) -> FieldRun:
    """A colour that is fixed, random or eased, in elements whose names start with the key."""
    kinds: Sequence[EffectField] = (
        color(f"{key}_Fixed", alpha),
        random_color(f"{key}_Random", alpha),
        color_easing(f"{key}_Easing", alpha),
    )
    return choice(key, {number: [kind] for number, kind in enumerate(kinds)})


def _markers(key: str, *names: str) -> Repeated:
    def elements(gradient: Element | None, _: ProjectFacts) -> Iterable[Element]:
        markers = find(gradient, key)
        return _DEFAULT_MARKERS if markers is None else markers

    return Repeated(key, elements, FieldRun(real("Position"), *(real(name, 1.0) for name in names)))


def standard_color(key: str) -> XmlSection:
    """A colour that may also follow curves or a gradient."""
    gradient = [_markers("ColorMarkers", "ColorR", "ColorG", "ColorB", "Intensity"), _markers("AlphaMarkers", "Alpha")]
    cases: dict[int, Sequence[EffectField]] = {
        0: [color("Fixed")],
        1: [random_color("Random")],
        2: [color_easing("Easing")],
        3: [curves("FCurve/FCurve", "RGBA")],
        4: [XmlSection("Gradient", *gradient)],
    }
    return XmlSection(key, choice("Type", cases))


# References to files.

_EXTENSION_BY_TABLE = {"Models": "efkmodel", "Curves": "efkcurve"}


def exported_path(element: Element | None, key: str, table: str) -> str:
    """The path that a table has for the file that an element names. The editor converts models and curves."""
    path = text_at(element, key) or ""
    if not path or table not in _EXTENSION_BY_TABLE:
        return path
    path = path.replace("\\", "/")
    stem = path.rpartition(".")[0] if "." in path.rpartition("/")[2] else path
    return f"{stem}.{_EXTENSION_BY_TABLE[table]}"


def file_index(key: str, table: str) -> Numbers:
    """A file's place in a table, or -1. A texture that cannot be read gets -1 too."""

    def load(element: Element | None, facts: ProjectFacts) -> int:
        path = exported_path(element, key, table)
        paths = facts.paths_by_table[table]
        is_usable = path in paths and (not table.endswith("Textures") or facts.texture_size(path))
        return paths.index(path) if is_usable else -1

    return Numbers(key, "i", load)


def model_reference(*before_index: EffectField) -> FieldRun:
    """A model in a file, or one that the game provides. The number 1 would be a procedural model."""
    return choice(
        "ModelReference", {0: [*before_index, file_index("Model", "Models")], 2: [whole("ExternalModelIndex")]}
    )
