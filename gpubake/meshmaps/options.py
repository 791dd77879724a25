"""How the options of a mesh-map bake are put to a user. The command line's help and the panel's form both show this.

An option is a *setting* if it is a field of `MeshMapSettings`, which a project saves. Any other is a field of
`MeshMapRecipe`, and holds for one bake. The options that name files or meshes are not here.
"""

import dataclasses
from typing import Any, NamedTuple

from gpubake.meshmaps.recipe import CHOICES_BY_OPTION, MeshMapRecipe
from gpubake.meshmaps.settings import CHOICES_BY_SETTING, MeshMapSettings

_HELP_BY_GROUP_AND_NAME = {
    "projection": {
        "match_names": "project x_low only on x_high",
        "search_radius": "how far the high mesh is looked for",
    },
    "maps": {
        "maps": "which maps to bake",
        "resolution": "texels across, or a size such as 2048x1024",
        "supersampling": "N by N samples a texel",
        "space": "of normal and bent",
        "green": "up or down, in tangent space",
        "ids": "what gets a colour",
        "shared_scale": "one scale of curvature, and of thickness, for all sets",
        "curvature_scale": "the curvature that is white; 0 measures it",
        "thickness_scale": "the thickness that is white; 0 measures it",
    },
    "occlusion": {
        "samples": "rays a texel, for ao, bent and thickness",
        "occlusion_radius": "how far the rays of ao and bent go",
        "occlusion_falloff": "whether far faces shade less",
        "occlusion_cone": "the degrees that those rays span",
        "occluders": "the parts that shade a part",
        "ground": "the axis that points up from a floor",
    },
    "sets": {
        "merge": "one set for all meshes, which share an atlas",
        "sets": "what gets a set",
        "name": "the set's name, in place of the mesh's",
        "uv_set": "from 0; by default the materials', or else the first",
        "udim": "a set for each UDIM tile",
    },
    "files": {
        "format": "exr has 32-bit floats",
        "bits": "a channel of png or tiff",
        "dither": "a normal map of 8 bits",
        "gutter": "texels of blended padding",
        "background": "beyond that: the nearest texel, or grey or black",
    },
}
_TYPES_WITHOUT_DEFAULT = {"name": str, "uv_set": int}


class BakeOption(NamedTuple):
    """One option of a bake."""

    name: str  # of its field
    group: str
    help: str
    is_setting: bool
    value_type: type  # bool, int, float or str; tuple for the list of maps
    default: Any  # None if the meshes decide
    choices: tuple[object, ...] | None  # None for a flag, or if any value of its type may be given


def _describe_option(name: str, group: str, help_text: str) -> BakeOption:
    setting_defaults = dataclasses.asdict(MeshMapSettings())
    default = (MeshMapRecipe._field_defaults | setting_defaults)[name]
    value_type = _TYPES_WITHOUT_DEFAULT.get(name, type(default))
    choices = None if value_type is bool else CHOICES_BY_SETTING.get(name, CHOICES_BY_OPTION.get(name))
    return BakeOption(name, group, help_text, name in setting_defaults, value_type, default, choices)


BAKE_OPTIONS = [
    _describe_option(name, group, help_text)
    for group, help_by_name in _HELP_BY_GROUP_AND_NAME.items()
    for name, help_text in help_by_name.items()
]
"""All options, group by group."""
