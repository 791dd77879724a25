"""Works out each sprite's mesh settings: the project's, changed by every stored *mesh rule* that matches its source.

The project's own settings are in the baker's recipe. A sprite with other ones has them in its job's argument, so that a
new rule makes only its own sprites stale.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.project.globs import path_filter
from gpubake.project.options import MESH_SETTING_BY_KEY, MeshRule
from gpubake.project.settings import SettingLayer, Settings

_WITHOUT_MESHES = "no meshes"


class Meshing(NamedTuple):
    """How one sprite is baked."""

    makes_meshes: bool
    settings: MeshSettings  # without meshes, its threshold still decides which pixels the report counts as visible

    @classmethod
    def read(cls, settings: Settings) -> "Meshing":
        """Read it from some settings. Raises `ConfigError` for a value that is out of range, even with meshes off."""
        makes_meshes = settings.flag("SpriteMesh.Enabled")
        # Each setting read from `settings` itself goes into the recipe. With meshes off, these change no output.
        return cls(makes_meshes, MeshSettings.read(settings if makes_meshes else settings.copy()))


class MeshRules:
    """The mesh rules of a project. Making it raises `ConfigError` for a wrong value in any of them."""

    def __init__(self, settings: Settings) -> None:
        self.default = Meshing.read(settings)
        self._settings = settings
        self._rules = settings.options.mesh_rules
        self._filters = [path_filter(rule.patterns, exclude=()) for rule in self._rules]
        self._argument_of_rules = cache(self._work_out_argument)
        self.may_make_meshes = self.default.makes_meshes
        for number in range(len(self._rules)):
            self.may_make_meshes |= self.meshing_of(self._argument_of_rules((number,))).makes_meshes

    def __reduce__(self) -> tuple[type["MeshRules"], tuple[Settings]]:
        return MeshRules, (self._settings,)

    def argument_for(self, pack: str, source: str) -> str:
        """The argument of a source's job. It is empty if the sprite is baked as the project's settings say."""
        return self._argument_of_rules(self._matching(pack, source)) if self._rules else ""

    def meshing_of(self, argument: str) -> Meshing:
        """What a job's argument stands for."""
        if not argument:
            return self.default
        if argument == _WITHOUT_MESHES:
            return self.default._replace(makes_meshes=False)
        return Meshing(True, MeshSettings(*json.loads(argument)))

    def describe(self, pack: str, source: str) -> str | None:
        """The rules that match a source and what they set, or None if there are none."""
        return "; ".join(_describe_rule(self._rules[number]) for number in self._matching(pack, source)) or None

    def _matching(self, pack: str, source: str) -> tuple[int, ...]:
        """The indices of the rules for a source."""
        return tuple(
            number
            for number, rule in enumerate(self._rules)
            if (pack in rule.packs or not rule.packs) and self._filters[number](source)
        )

    def _work_out_argument(self, rule_numbers: tuple[int, ...]) -> str:
        settings = self._settings.copy()
        for rule in (self._rules[number] for number in rule_numbers):
            for name, value in rule.settings.items():
                settings.apply(name, SettingLayer(value, rule.place, Path()))
        meshing = Meshing.read(settings)
        if not meshing.makes_meshes:
            return _WITHOUT_MESHES if self.default.makes_meshes else ""
        return "" if meshing == self.default else json.dumps(meshing.settings)


def _describe_rule(rule: MeshRule) -> str:
    values = [
        f"{key} = {rule.settings[name].lower()}" for key, name in MESH_SETTING_BY_KEY.items() if name in rule.settings
    ]
    return f"{rule.place} sets {', '.join(values)}"
