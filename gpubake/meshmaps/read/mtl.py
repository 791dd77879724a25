"""Reads the colours and textures of an OBJ file's materials, which are in the MTL libraries that it names.

mtllib crate.mtl                in the OBJ
newmtl Wood                     in the library: starts a material
Kd 0.8 0.5 0.2                  its colour; one number is a grey
map_Kd -s 2 2 1 planks.png      its texture, after options such as a scale (-s), an offset (-o) or -clamp on
"""

import re

import numpy as np

from gpubake.errors import BakeError, within
from gpubake.meshmaps.read.damage import with_decimal_points
from gpubake.meshmaps.read.materials import Material, Texture, color_from_srgb
from gpubake.meshmaps.read.source import MeshFile

_LIBRARY_LINE = re.compile(rb"mtllib[ \t]+([^\r\n]*[^\s])")
_TEXTURE_OPTION = re.compile(r"-(\w+)((?:\s+(?:on|off|[-+]?[\d.]+(?:e[-+]?\d+)?)(?=\s))+|\s+\w+)\s+")


def _parse_texture(source: MeshFile, arguments: str) -> Texture:
    """Read the texture that the arguments of a `map_Kd` line describe."""
    options = {}
    while option := _TEXTURE_OPTION.match(arguments):
        options[option[1]] = option[2].split()
        arguments = arguments[option.end() :]

    scale_u, scale_v = map(float, [*options.get("s", []), "1", "1"][:2])
    offset_u, offset_v = map(float, [*options.get("o", []), "0", "0"][:2])
    wrap = "clamp" if options.get("clamp") == ["on"] else "repeat"
    uv_transform = np.array([[scale_u, 0], [0, scale_v], [offset_u, offset_v]])
    return Texture(source.read_texture(arguments.strip('"')), (wrap, wrap), uv_transform)


def _parse_library(source: MeshFile, data: bytes, used_names: set[str]) -> dict[str, Material]:
    """The materials of one library that are among `used_names`, by name."""
    materials: dict[str, Material] = {}
    name = ""
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), start=1):
        keyword, _, arguments = line.strip().replace("\t", " ").partition(" ")
        keyword = keyword.lower()
        arguments = arguments.strip()
        if keyword == "newmtl":
            name = arguments
        if name not in used_names:
            continue

        material = materials.get(name, Material(name))
        try:
            if keyword == "kd":
                levels = [float(word) for word in with_decimal_points(arguments.encode()).partition(b"#")[0].split()]
                red, green, blue = levels * 3 if len(levels) == 1 else levels[:3]
                material = material._replace(color=color_from_srgb(red, green, blue))
            elif keyword == "map_kd" and source.options.wants_textures:
                material = material._replace(texture=_parse_texture(source, arguments))
        except ValueError:
            raise BakeError(f"line {number}: {line.strip()!r} does not have the numbers that it needs") from None
        materials[name] = material
    return materials


def read_obj_materials(source: MeshFile, obj_text: bytes, used_names: set[str]) -> dict[str, Material]:
    """By name, those of the used materials that an OBJ's libraries define. A missing library defines none."""
    materials: dict[str, Material] = {}
    for written in dict.fromkeys(_LIBRARY_LINE.findall(obj_text)):
        line = written.decode(errors="replace")
        # The format lists several libraries on a line, but exporters also write one name with blanks in it.
        for name in [line] if source.find_file(line) else line.split():
            path = source.find_file(name)
            if path is not None:
                with within(f"its material library {name!r}"):
                    materials |= _parse_library(source, source.read_file(path), used_names)
    return materials
