"""`gpubake prebake [OPTIONS] -- [GAME'S ARGUMENTS]`: the bake that the baker library runs as an unpackaged game starts.

The game chooses sub-configs and settings by its own command line, and must find the tree that those describe. But the
engine's bakers see only a few groups of settings. A sub-config or a setting that touches none of them is left out, so
that the bake stays the one that a bare `gpubake` has done, and nothing is baked again for a muted sound.
"""

import argparse
import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from gpubake.cli import bake
from gpubake.cli.options import open_project
from gpubake.project.settings import Settings

_GROUP_THAT_BAKERS_SEE = re.compile(r"(Baking|Gpubake|SpriteMesh|\w*Script\w*)\.")
_SETTINGS_OF_THE_START = ("Baking.IgnoreMissingBakerWarning", "Baking.PrebakeOnStartup")


class _GameChoices(NamedTuple):
    """What a game's command line says."""

    config: str  # empty if the game is left to find it
    sub_configs: list[str]
    settings: list[tuple[str, str]]  # names and values


def _read_game_arguments(arguments: Sequence[str]) -> _GameChoices:
    """An option starts with a dash. Its value is the next argument, unless that is an option too."""
    is_option = [re.match(r"-[^\d.]", argument) is not None for argument in arguments]
    pairs = []
    for index, argument in enumerate(arguments):
        if is_option[index]:
            has_value = index + 1 < len(arguments) and not is_option[index + 1]
            pairs.append((argument.lstrip("-"), arguments[index + 1] if has_value else "1"))
    sub_configs = [value for name, value in pairs if name == "ApplySubConfig"]
    return _GameChoices(dict(pairs).get("ApplyConfig", ""), sub_configs, pairs)


def _concerns_bakers(settings: Settings, name: str) -> bool:
    full_name = settings.full_name(name)
    return _GROUP_THAT_BAKERS_SEE.match(full_name) is not None and full_name not in _SETTINGS_OF_THE_START


def _sub_configs_to_apply(game: _GameChoices, settings: Settings) -> list[str]:
    """Those of the game's sub-configs that concern bakers. An unknown one is kept, so that the bake names it."""
    chosen = game.sub_configs
    if not chosen and not game.config:  # the game then takes the one that the config names for it
        values = settings.configured()
        chosen = values.get("Common.UnpackagedSubConfig", values.get("UnpackagedSubConfig", []))[-1:]
    known = settings.config.sub_configs
    return [
        name
        for name in filter(None, chosen)
        if name not in known or any(_concerns_bakers(settings, setting) for setting in known[name])
    ]


def _settings_of_config(options: argparse.Namespace) -> Settings:
    """The project's settings before the game's choices. The bake loads it again, and gives any warnings then."""
    logging.disable(logging.WARNING)
    try:
        return open_project(options).settings
    finally:
        logging.disable(logging.NOTSET)


def run(arguments: Sequence[str]) -> int:
    """Run the command. Returns 1 if anything could not be baked, and else 0."""
    divider = arguments.index("--") if "--" in arguments else len(arguments)
    options = bake.parse_options(arguments[:divider])
    game = _read_game_arguments(arguments[divider + 1 :])

    options.project = game.config or options.project
    settings = _settings_of_config(options)
    options.sub_config = [*options.sub_config, *_sub_configs_to_apply(game, settings)]
    options.set = [*options.set, *((name, value) for name, value in game.settings if _concerns_bakers(settings, name))]
    return bake.run_with(options)
