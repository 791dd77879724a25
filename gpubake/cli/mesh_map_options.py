"""The options of `gpubake mesh-maps`, in the groups that its help shows."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpubake.cli.options import REPEATABLE, add_device_option, positive_integer
from gpubake.meshmaps.recipe import CHOICES_BY_OPTION
from gpubake.meshmaps.settings import ALWAYS_BAKED_USAGES, CHOICES_BY_SETTING, DEFAULT_USAGES, MeshMapSettings

_BAKE_EPILOG = """An option marked * is a setting. What you give for one is saved as the project's, and is the default
from then on; the help shows the first default. Radii are shares of the diagonal of HIGH's bounding box."""

_REBAKE_EPILOG = """Each setting of `bake`, such as --resolution, can be given too. It then changes the chosen sets, but
is not saved as the project's."""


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
    for command in (bake, rebake, listing):
        command.add_argument("--project", type=Path, metavar="DIR", help="the folder with Assets (default: this one)")
    for command in (bake, rebake):
        _add_run_options(command)

    _add_bake_options(bake)
    _add_rebake_options(rebake)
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


def _setting_options() -> dict[str, dict[str, Any]]:
    """By name, the keywords of `add_argument` for each setting. One that is not given is None."""
    optional_usages = ", ".join(usage for usage in DEFAULT_USAGES if usage not in ALWAYS_BAKED_USAGES)
    whole: dict[str, Any] = {"type": int, "metavar": "N"}
    number: dict[str, Any] = {"type": float, "metavar": "X"}
    word: dict[str, Any] = {"type": str.lower}
    flag: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
    options = {
        "resolution": {"type": _size, "dest": "size", "metavar": "N|WxH", "help": "texels"},
        "maps": {"type": _split_map_names, "metavar": "A,B", "help": f"of {optional_usages} (all), and color"},
        "supersampling": {**whole, "help": "N by N samples a texel"},
        "search_radius": {**number, "help": "how far HIGH is looked for"},
        "samples": {**whole, "help": "rays a texel, for ao, bent and thickness"},
        "occlusion_radius": {**number, "help": "how far the rays of ao and bent go"},
        "occlusion_falloff": {**word, "help": "whether far faces shade less"},
        "occlusion_cone": {**number, "help": "the degrees that those rays span"},
        "space": {**word, "help": "of normal and bent"},
        "green": {**word, "help": "up or down, in tangent space"},
        "shared_scale": {**flag, "help": "one scale of curvature, and of thickness, for all sets"},
        "curvature_scale": {**number, "help": "the curvature that is white; 0 measures it"},
        "thickness_scale": {**number, "help": "the thickness that is white; 0 measures it"},
        "format": {**word, "help": "exr has 32-bit floats"},
        "bits": {"type": int, "help": "a channel of png or tiff"},
        "dither": {**flag, "help": "a normal map of 8 bits"},
        "gutter": {**whole, "help": "texels of blended padding"},
        "background": {**word, "help": "beyond that: the nearest texel, or grey or black"},
    }
    defaults = MeshMapSettings()
    for name, keywords in options.items():
        default = getattr(defaults, name)
        if isinstance(default, bool):
            keywords["help"] += " (on)" if default else " (off)"
        elif name != "maps":
            keywords["help"] += f" ({default})" if isinstance(default, str) else f" ({default:g})"
            keywords["choices"] = CHOICES_BY_SETTING.get(name)
    return options


def _option_name(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--overwrite-painted", action="store_true", help="replace maps that were changed by hand")
    add_device_option(parser)
    add("--jobs", type=positive_integer, metavar="N", help="threads (default: one a core)")
    add("--quiet", action="store_true", help="print only warnings and errors")


def _add_bake_options(parser: argparse.ArgumentParser) -> None:
    settings = _setting_options()

    def add_settings(group: Any, *names: str) -> None:
        for name in names:
            group.add_argument(_option_name(name), **settings[name] | {"help": f"* {settings[name]['help']}"})

    def add_choice(group: Any, name: str, description: str) -> None:
        choices = CHOICES_BY_OPTION[name]
        help_text = f"{description}: {', '.join(choices)} ({choices[0]})"
        group.add_argument(
            _option_name(name), choices=choices, default=choices[0], type=str.lower, metavar="WORD", help=help_text
        )

    parser.add_argument("low", type=Path, metavar="LOW", help="the mesh with the UVs: OBJ, FBX, glTF, GLB or PLY")
    group = parser.add_argument_group("projection")
    high = group.add_mutually_exclusive_group()
    high.add_argument(
        "--high", **REPEATABLE, type=Path, help="a detailed mesh; may be repeated (default: the set's last)"
    )
    high.add_argument("--no-high", action="store_true", help="bake LOW from itself, although its set had a high mesh")
    group.add_argument("--cage", type=Path, metavar="FILE", help="a blown-up copy of LOW (default: an automatic one)")
    group.add_argument("--match-names", action="store_true", help="project x_low only on x_high")
    add_settings(group, "search_radius")

    group = parser.add_argument_group("sets")
    group.add_argument("--mesh", **REPEATABLE, metavar="NAME", help="take only this mesh of LOW; may be repeated")
    group.add_argument("--merge", action="store_true", help="one set for all meshes, which share an atlas")
    add_choice(group, "sets", "what gets a set")
    group.add_argument("--name", help="the set's name (default: the mesh's)")
    group.add_argument("--uv-set", type=int, metavar="N", help="from 0 (default: the materials', or else the first)")
    group.add_argument("--udim", action="store_true", help="a set for each UDIM tile")

    group = parser.add_argument_group("maps")
    add_settings(group, "maps", "resolution", "supersampling", "space", "green")
    add_choice(group, "ids", "what gets a colour")
    add_settings(group, "shared_scale", "curvature_scale", "thickness_scale")

    group = parser.add_argument_group("occlusion")
    add_settings(group, "samples", "occlusion_radius", "occlusion_falloff", "occlusion_cone")
    add_choice(group, "occluders", "the parts that shade a part")
    add_choice(group, "ground", "the axis that points up from a floor")

    add_settings(parser.add_argument_group("files"), "format", "bits", "dither", "gutter", "background")


def _add_rebake_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sets", nargs="*", metavar="SET", help="only these sets")
    add("--force", action="store_true", help="also the sets that are up to date")
    add("--dry-run", action="store_true", help="only say which sets would be baked, and why")
    add("--scheduler", metavar="ADDRESS", help="bake on the Dask cluster there, such as tcp://farm:8786")
    for name, keywords in _setting_options().items():
        keywords["help"] = argparse.SUPPRESS
        add(_option_name(name), **keywords)
