"""The flavours of a shader: the forms in which the game's renderers load it. Each is made from another.

the effect's GLSL ES
 `- spv                      by glslang, for Vulkan
     |- glsl, glsl_es        by SPIRV-Cross, for OpenGL 3.3 and OpenGL ES 3.0
     |- hlsl                 by SPIRV-Cross, for Direct3D in older engines, which compile it themselves
     |   `- dxbc             by a DXBC compiler, for Direct3D in newer engines
     `- spv_sdl              by changing the bindings, for SDL_GPU
         `- msl_mac, msl_ios by SPIRV-Cross, for Metal
"""

from gpubake.errors import ConfigError
from gpubake.project.settings import Settings

SKIP_SETTING = "Gpubake.SkipShaderFlavors"

SPIRV_FLAVORS = ("spv", "spv_sdl")
_ALL_FLAVORS = (*SPIRV_FLAVORS, "glsl", "glsl_es", "hlsl", "dxbc", "msl_mac", "msl_ios")


def wanted_flavors(settings: Settings) -> list[str]:
    """The flavours that the engine loads, less the skipped ones. Raises `ConfigError` if an unknown one is skipped."""
    skipped = settings.words(SKIP_SETTING)
    for flavor in skipped:
        if flavor not in _ALL_FLAVORS:
            place = settings.place(SKIP_SETTING)
            raise ConfigError(f"{place}: {SKIP_SETTING} has {flavor!r}; the flavours are {' '.join(_ALL_FLAVORS)}")

    unused_by_engine = "hlsl" if settings.profile.direct3d_flavor == "dxbc" else "dxbc"
    return [flavor for flavor in _ALL_FLAVORS if flavor != unused_by_engine and flavor not in skipped]
