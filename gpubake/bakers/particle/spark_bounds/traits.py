"""The opacity, scale, mass and other parameters of a cohort's particles over their lives."""

from collections.abc import Callable

import numpy as np

from gpubake.bakers.particle.spark_bounds.refusal import cannot_bound
from gpubake.bakers.particle.spark_bounds.sampling import CohortDice, Floats
from gpubake.formats.spark.objects import SparkObject
from gpubake.formats.spark.schema import PARAMETER_FIELDS

OPACITY = "color interpolator"
SCALE = "scale interpolator"
MASS = "mass interpolator"
ANGLE = "angle interpolator"

_UNSET = {OPACITY: 255.0, SCALE: 1.0, MASS: 1.0}
_Curve = Callable[[Floats, Floats | None], Floats | float]


class CohortTraits:
    """What chance gave each particle at birth: its life in seconds, and its own course of each parameter."""

    def __init__(self, group: SparkObject, dice: CohortDice) -> None:
        self.group = group
        shortest, longest = group["life time"]
        self.lives = dice.between(shortest, longest, high_share=0.6)
        self._dice = dice
        self._curves: dict[str, _Curve] = {}
        self._pending: set[str] = set()

    def at(self, field: str, ages: Floats, squared_speeds: Floats | None = None) -> Floats | float:
        """The value of the group's interpolator `field` at `ages`, in a shape that broadcasts to (steps, COHORT).

        Opacity runs from 0 to 255. Without `squared_speeds`, a parameter that follows the speed is refused.
        """
        interpolator = self.group[field]
        if interpolator is None:
            return _UNSET.get(field, 0.0)
        if field in self._pending:
            raise cannot_bound(interpolator, f"the {field} of {self.group} depends on itself")
        if field not in self._curves:
            make = self._graph if "graph keys" in interpolator.values else self._line
            self._curves[field] = make(interpolator)
        self._pending.add(field)
        values = self._curves[field](ages, squared_speeds)
        self._pending.remove(field)
        return values

    def _life_share(self, ages: Floats) -> Floats:
        return ages * 0.0 if self.group["immortal"] else np.minimum(ages / np.maximum(self.lives, 1e-9), 1.0)

    def _line(self, interpolator: SparkObject) -> _Curve:
        """A value that is constant, or that runs evenly from birth to death."""
        values = _numbers(interpolator, interpolator.values.get("values") or (interpolator["value"],))
        if "Random" in interpolator.type_name:
            ends: list[Floats] | list[float] = [
                self._dice.between(*values[i : i + 2]) for i in range(0, len(values), 2)
            ]
        else:
            ends = values
        if len(ends) == 1:
            return lambda ages, squared_speeds: ends[0]
        return lambda ages, squared_speeds: ends[0] + (ends[1] - ends[0]) * self._life_share(ages)

    def _graph(self, graph: SparkObject) -> _Curve:
        """A value between two polylines, whose input each particle shifts and stretches by its own amounts."""
        keys = graph["graph keys"]
        lower = _numbers(graph, graph["graph values"])
        upper = _numbers(graph, graph["graph values 2"])
        # The game plays a copy of the effect, and a copy takes the range of the shift from this field as well.
        variation = graph["scale variation"]
        shift = self._dice.between(-variation, variation)
        stretch = self._dice.between(1 - variation, 1 + variation)
        blend = self._dice.between(0.0, 1.0)

        def curve(ages: Floats, squared_speeds: Floats | None) -> Floats:
            inputs = self._graph_input(graph, ages, squared_speeds)
            if variation:
                inputs = (inputs + shift) * stretch
            if graph["looping enabled"] and len(keys) > 1:
                inputs = keys[0] + (inputs - keys[0]) % (keys[-1] - keys[0])
            values: Floats = np.asarray(np.interp(inputs, keys, lower))
            return values if lower == upper else values + (np.interp(inputs, keys, upper) - values) * blend

        return curve

    def _graph_input(self, graph: SparkObject, ages: Floats, squared_speeds: Floats | None) -> Floats | float:
        source = graph["interpolation type"]
        if source == "INTERPOLATOR_LIFETIME":
            return self._life_share(ages)
        if source == "INTERPOLATOR_AGE":
            return ages
        if source == "INTERPOLATOR_PARAM":
            return self.parameter(graph, graph["interpolation param"], ages, squared_speeds)
        if squared_speeds is None:
            raise cannot_bound(graph, f"it follows the speed of the particles of {self.group} and also changes it")
        return squared_speeds

    def parameter(
        self, user: SparkObject, name: str, ages: Floats, squared_speeds: Floats | None = None
    ) -> Floats | float:
        """The value of the parameter that `user` names, such as PARAM_SCALE."""
        field = PARAMETER_FIELDS[name]
        if field == ANGLE and any(modifier.type_name == "Rotator" for modifier in self.group["modifiers"]):
            raise cannot_bound(user, f"it follows an angle that a Rotator of {self.group} turns")
        return self.at(field, ages, squared_speeds)


def _numbers(interpolator: SparkObject, values: tuple[float, ...]) -> list[float]:
    """An interpolator's values, with each colour reduced to its opacity."""
    return [float(value % 256 if interpolator.type_name.startswith("Color") else value) for value in values]
