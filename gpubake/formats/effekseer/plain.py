"""Makes the fields for plain numbers, vectors and ranges. A `scale` turns the editor's unit into the runtime's."""

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from gpubake.formats.effekseer.elements import find, flag_at, float_at, integer_at, single
from gpubake.formats.effekseer.fields import (
    Depending,
    EffectField,
    FieldRun,
    Numbers,
    ProjectFacts,
    RandomNumbers,
    RandomRange,
    Unvarying,
)


def whole(key: str, default: int = 0, layout: str = "i") -> Numbers:
    """A whole number."""
    return Numbers(key, layout, lambda element, _: integer_at(element, key, default))


def flag(key: str, default: bool = False) -> Numbers:
    """A truth value, as 0 or 1."""
    return Numbers(key, "i", lambda element, _: int(flag_at(element, key, default)))


def real(key: str, default: float = 0.0) -> Numbers:
    """A float."""
    return Numbers(key, "f", lambda element, _: float_at(element, key, default))


def vector(key: str, defaults: Sequence[float] = (0, 0, 0), scale: float = 1.0) -> Numbers:
    """A float for each axis."""

    def load(element: Element | None, _: ProjectFacts) -> tuple[float, ...]:
        own = find(element, key)
        return tuple(single(float_at(own, axis, value) * scale) for axis, value in zip("XYZ", defaults, strict=False))

    return Numbers(key, f"{len(defaults)}f", load)


def random_whole(key: str, default: int = 0) -> RandomNumbers:
    """A range of whole numbers."""
    ends = (f"{key}/Max", f"{key}/Min")
    return RandomNumbers(
        key, "2i", lambda element, _: RandomRange(*(integer_at(element, end, default) for end in ends))
    )


def random_real(key: str, default: float = 0.0, scale: float = 1.0) -> RandomNumbers:
    """A range of floats."""

    def load(element: Element | None, _: ProjectFacts) -> RandomRange:
        return RandomRange(*(single(float_at(element, f"{key}/{end}", default) * scale) for end in ("Max", "Min")))

    return RandomNumbers(key, "2f", load)


def load_random_vector(element: Element | None, defaults: Sequence[float], scales: Sequence[float]) -> RandomRange:
    """The range in an element that has one for each axis."""
    axes = list(zip([find(element, name) for name in "XYZ"], defaults, scales, strict=False))
    return RandomRange(
        high=tuple(single(float_at(axis, "Max", default) * scale) for axis, default, scale in axes),
        low=tuple(single(float_at(axis, "Min", default) * scale) for axis, default, scale in axes),
    )


def random_vector(key: str, defaults: Sequence[float] = (0, 0, 0), scale: float = 1.0) -> RandomNumbers:
    """A range of floats for each axis."""
    scales = [scale] * len(defaults)
    absent = load_random_vector(None, defaults, scales)

    def load(element: Element | None, _: ProjectFacts) -> RandomRange:
        own = find(element, key)
        return absent if own is None else load_random_vector(own, defaults, scales)

    return RandomNumbers(key, f"{2 * len(defaults)}f", load)


def choice(
    key: str, cases: Mapping[int, Sequence[EffectField]], default: int = 0, allows_others: bool = False
) -> FieldRun:
    """A whole number, and then the fields that it chooses."""
    return FieldRun(whole(key, default), Depending(key, cases, allows_others))


def no_equations(count: int) -> Unvarying:
    """The indices of the dynamic equations that could replace the next values. The fixed profile has none."""
    return Unvarying(f"{count}i", *[-1] * count)
