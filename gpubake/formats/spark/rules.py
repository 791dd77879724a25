"""How authored SPARK values are put into their stored form.

A field rule maps one authored value to the stored one, or to None to leave the default. An object rule edits the
authored values of one object in place, where its fields depend on each other.
"""

import math
from collections.abc import Callable
from typing import Any

from gpubake.errors import BakeError
from gpubake.formats.spark.values import Vector3, to_float32, to_six_digits

FieldRule = Callable[[Any], Any]
Authored = dict[str, Any]

_FULL_TURN = to_six_digits(math.tau)


def exactly(count: int) -> FieldRule:
    """An array of `count` items."""
    return lambda items: items if len(items) == count else None


def one_of(*choices: str) -> FieldRule:
    """One of these words; any other word means the first."""
    return lambda word: word if word in choices else choices[0]


def pair_of(item_rule: FieldRule) -> FieldRule:
    """Two items that each pass through `item_rule`; a single item stands for both."""
    return lambda items: (item_rule(items[0]), item_rule(items[-1])) if len(items) <= 2 else None


def range_of(item_rule: FieldRule = lambda item: item) -> FieldRule:
    """A pair in ascending order."""
    return lambda items: tuple(sorted(map(item_rule, (items[0], items[-1])))) if len(items) <= 2 else None


def padded_with_one(items: tuple[float, ...]) -> tuple[float, ...] | None:
    """A width and a height, of which the height is 1 unless given."""
    return (*items, 1)[:2] if len(items) <= 2 else None


def not_negative(value: float) -> float:
    """Zero in place of a negative number."""
    return 0.0 if value < 0 else value


def positive(value: float) -> float | None:
    """A number above zero."""
    return value if value > 0 else None


def magnitude(value: float) -> float:
    """The absolute value, but with the sign of a zero kept."""
    return -value if value < 0 else value


def distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    """The first of each item."""
    return tuple(dict.fromkeys(items))


def tank_range(counts: tuple[int, ...]) -> Any:
    """A range of particle counts, or (-1, -1) for an endless supply."""
    return range_of()(counts if min(counts) >= 0 else (-1,) * len(counts))


def period_range(seconds: tuple[float, ...]) -> Any:
    """A range of times above zero."""
    return range_of()(seconds) if min(seconds) > 0 else None


def cone_angles(angles: tuple[float, ...]) -> Any:
    """The inner and outer opening of a cone, within one turn."""
    return range_of(lambda angle: min(_FULL_TURN, max(0.0, angle)))(angles) if len(angles) == 2 else None


def spawn_count(count: float) -> float:
    """The leading digits of a number as printed to six places, taken as an unsigned 32-bit count."""
    digits = f"{count:g}".partition("e")[0].partition(".")[0]
    return to_float32(int(digits) % 2**32)


def corners(vectors: tuple[Vector3, ...]) -> Any:
    """The low and the high corner of the box that one or two vectors span."""
    if len(vectors) > 2:
        return None
    return tuple(map(min, vectors[0], vectors[-1])), tuple(map(max, vectors[-1], vectors[0]))


def unit_vector(vector: Vector3) -> tuple[float, ...]:
    """The direction of a vector; a zero vector stays zero."""
    return tuple(map(to_six_digits, _normalized(vector)))


def _normalized(vector: tuple[float, ...]) -> tuple[float, ...]:
    """Scale to length 1, rounding each step to 32 bits as the engine does."""
    x_squared, y_squared, z_squared = (to_float32(part * part) for part in vector)
    squares = to_float32(to_float32(x_squared + y_squared) + z_squared)
    length = to_float32(math.sqrt(squares))
    return tuple(to_float32(part / length) for part in vector) if length else vector


def _cross(a: tuple[float, ...], b: tuple[float, ...]) -> tuple[float, ...]:
    other_axes = ((1, 2), (2, 0), (0, 1))
    return tuple(to_float32(to_float32(a[i] * b[j]) - to_float32(a[j] * b[i])) for i, j in other_axes)


def square_box_axes(authored: Authored) -> None:
    """Make a box's front and up perpendicular unit vectors, keeping the direction of the front."""
    front = authored.get("front", (0.0, 0.0, 1.0))
    up = authored.get("up", (0.0, 1.0, 0.0))
    if front == up or not any(front) or not any(up):
        front = (0.0, 0.0, 1.0)
        up = (0.0, 1.0, 0.0)
    front = _normalized(front)
    up = _cross(_normalized(_cross(front, up)), front)
    authored["front"] = tuple(map(to_six_digits, front))
    authored["up"] = tuple(map(to_six_digits, up))


def sorting_sets_distances(authored: Authored) -> None:
    """A group that says whether it sorts computes distances exactly when it does."""
    if "sorting enabled" in authored:
        authored["distance computation enabled"] = authored["sorting enabled"]


def rotation_needs_orientation(authored: Authored) -> None:
    """An attacher's rotation counts only beside an authored orientation."""
    if "orientation enabled" not in authored:
        authored.pop("rotation enabled", None)


def force_options(authored: Authored) -> None:
    """Only a relative force can square the speed, and only a force with a parameter has a factor."""
    if not authored.get("relative value"):
        authored.pop("squared speed", None)
    if "parameter" in authored:
        authored.setdefault("factor type", "FACTOR_LINEAR")
    else:
        authored.pop("factor type", None)


def sorted_graph(blank: float) -> Callable[[Authored], None]:
    """Sort a graph by key, keeping the first point of each key. `blank` fills a graph that has no values."""

    def rule(authored: Authored) -> None:
        keys = authored.get("graph keys", ())
        lower: Any = authored.get("graph values", (blank,) * len(keys))
        upper: Any = authored.get("graph values 2", lower)
        if not keys or not len(keys) == len(lower) == len(upper):
            raise BakeError(f"needs a value for each of one or more keys, but has {len(keys)} keys")
        points: dict[float, tuple[float, float, float]] = {}
        for point in zip(keys, lower, upper, strict=True):
            points.setdefault(point[0], point)
        columns = zip(*sorted(points.values()), strict=True)
        authored.update(zip(("graph keys", "graph values", "graph values 2"), columns, strict=True))

    return rule
