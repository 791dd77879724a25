"""The options of `gpubake mesh-maps`, in the groups that its help shows."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpubake.cli.cache_options import add_cache_options
from gpubake.cli.options import REPEATABLE, add_device_option, positive_integer
from gpubake.meshmaps.options import BAKE_OPTIONS, BakeOption
from gpubake.meshmaps.settings import ALWAYS_BAKED_USAGES, DEFAULT_USAGES, MeshMapSettings

_BAKE_EPILOG = """An option marked * is a setting. What you give for one is saved as the project's, and is the default
from then on; the help shows the first default. Radii are shares of the diagonal of HIGH's bounding box."""

_REBAKE_EPILOG = """Each setting of `bake`, such as --resolution, can be given too. It then changes the chosen sets, but
is not saved as the project's."""

_SETTINGS_EPILOG = """What you give is saved as the project's, and `rebake` then applies it to every set. The help shows
the first defaults."""

_MAX_PORT = 65535


def make_parser() -> argparse.ArgumentParser:
    """The parser of all that follows `gpubake mesh-maps`."""
    parser = argparse.ArgumentParser("gpubake mesh-maps", description="Mesh maps, kept as a project's assets.")
    add_command = parser.add_subparsers(dest="command", required=True).add_parser
    bake = add_command(
        "bake",
        allow_abbrev=False,
        usage="%(prog)s LOW [--high HIGH] [options]",
        help="bake a model's maps into Assets/MeshMaps",
        epilog=_BAKE_EPILOG,
    )
    rebake = add_command(
        "rebake",
        allow_abbrev=False,
        usage="%(prog)s [SET ...] [options]",
        help="bake every set whose meshes, options or baker changed",
        epilog=_REBAKE_EPILOG,
    )
    listing = add_command("list", allow_abbrev=False, help="print a line for each map in a project")
    settings = add_command(
        "settings",
        allow_abbrev=False,
        usage="%(prog)s [options]",
        help="print a project's settings, or change them without baking",
        epilog=_SETTINGS_EPILOG,
    )
    panel = add_command("panel", allow_abbrev=False, help="tune, bake and look at mesh maps in the browser")
    for command in (bake, rebake, listing, settings, panel):
        command.add_argument("--project", type=Path, metavar="DIR", help="the folder with Assets (default: this one)")
    for command in (bake, rebake):
        command.add_argument("--overwrite-painted", action="store_true", help="replace maps that were changed by hand")
    for command in (bake, rebake, panel):
        add_device_option(command)
        command.add_argument("--jobs", type=positive_integer, metavar="N", help="threads (default: one a core)")
    for command in (bake, rebake, settings):
        command.add_argument("--quiet", action="store_true", help="print only warnings and errors")

    _add_bake_options(bake)
    _add_rebake_options(rebake)
    for command in (bake, rebake):
        add_cache_options(command, has_private_outputs=False)
    for option in BAKE_OPTIONS:
        if option.is_setting:
            settings.add_argument(_option_name(option.name), **_argument_keywords(option))
    panel.add_argument("--port", type=_port, default=0, metavar="N", help="on 127.0.0.1 (default: a free one)")
    panel.add_argument("--no-browser", action="store_true", help="only print the address")
    listing.add_argument("--set", metavar="NAME", help="only this set")
    listing.add_argument("--usage", metavar="MAP", help="only this kind of map, such as ao")
    listing.add_argument("--details", action="store_true", help="also each set's meshes, and its last bake's warnings")
    return parser


def given_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The settings that the command line gives, by their fields in `MeshMapSettings`."""
    values = {field.name: getattr(options, field.name, None) for field in dataclasses.fields(MeshMapSettings)}
    if options.size is not None:
        values["resolution"], values["resolution_y"] = options.size
    return {name: value for name, value in values.items() if value is not None}


def _size(text: str) -> tuple[int, int]:
    """The argparse `type` of `--resolution`: a width, and a height that is 0 if none is given."""
    width, times, height = text.lower().partition("x")
    try:
        return int(width), positive_integer(height) if times else 0
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 2048 or 2048x1024") from None


def _split_map_names(text: str) -> Sequence[str]:
    """The names in the value of `--maps`, which is a list with commas. `MeshMapSettings` checks them."""
    return [name for name in text.split(",") if name.strip()]


def _port(text: str) -> int:
    """The argparse `type` of `--port`."""
    if not text.isdecimal() or int(text) > _MAX_PORT:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port, from 0 to {_MAX_PORT}")
    return int(text)


def _option_name(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def _argument_keywords(option: BakeOption) -> dict[str, Any]:
    """The keywords of `add_argument` for an option. A setting that is not given is None."""
    if option.name == "maps":
        optional_usages = ", ".join(usage for usage in DEFAULT_USAGES if usage not in ALWAYS_BAKED_USAGES)
        return {"type": _split_map_names, "metavar": "A,B", "help": f"of {optional_usages} (all), and color"}
    if option.name == "resolution":
        return {"type": _size, "dest": "size", "metavar": "N|WxH", "help": f"{option.help} ({option.default})"}
    if option.value_type is bool and option.is_setting:
        return {
            "action": argparse.BooleanOptionalAction,
            "help": f"{option.help} ({'on' if option.default else 'off'})",
        }
    if option.value_type is bool:
        return {"action": "store_true", "help": option.help}

    keywords: dict[str, Any] = {"type": option.value_type, "help": option.help}
    keywords["metavar"] = {int: "N", float: "X", str: "WORD" if option.choices else "NAME"}[option.value_type]
    if option.choices:
        keywords["choices"] = option.choices
        keywords["help"] += f": {', '.join(map(str, option.choices))}"
        if option.value_type is str:
            keywords["type"] = str.lower
    if option.default is not None:
        keywords["help"] += f" ({option.default})" if option.value_type is str else f" ({option.default:g})"
    if not option.is_setting:
        keywords["default"] = option.default
    return keywords


def _add_bake_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("low", type=Path, metavar="LOW", help="the mesh with the UVs: OBJ, FBX, glTF, GLB or PLY")
    group_names = dict.fromkeys(option.group for option in BAKE_OPTIONS)
    groups = {name: parser.add_argument_group(name) for name in group_names}

    high = groups["projection"].add_mutually_exclusive_group()
    high.add_argument(
        "--high", **REPEATABLE, type=Path, help="a detailed mesh; may be repeated (default: the set's last)"
    )
    high.add_argument("--no-high", action="store_true", help="bake LOW from itself, although its set had a high mesh")
    groups["projection"].add_argument(
        "--cage", type=Path, metavar="FILE", help="a blown-up copy of LOW (default: an automatic one)"
    )
    groups["sets"].add_argument(
        "--mesh", **REPEATABLE, metavar="NAME", help="take only this mesh of LOW; may be repeated"
    )

    for option in BAKE_OPTIONS:
        keywords = _argument_keywords(option)
        if option.is_setting:
            keywords["help"] = f"* {keywords['help']}"
        groups[option.group].add_argument(_option_name(option.name), **keywords)


def _add_rebake_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sets", nargs="*", metavar="SET", help="only these sets")
    add("--force", action="store_true", help="also the sets that are up to date")
    add("--dry-run", action="store_true", help="only say which sets would be baked, and why")
    add("--scheduler", metavar="ADDRESS", help="bake on the Dask cluster there, such as tcp://farm:8786")
    for option in BAKE_OPTIONS:
        if option.is_setting:
            keywords = _argument_keywords(option)
            keywords["help"] = argparse.SUPPRESS
            add(_option_name(option.name), **keywords)
