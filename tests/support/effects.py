"""Effects for tests, and what must not differ between two versions of the compilers."""

import os
import re

import pytest

from gpubake.bakers.effect import glslang, spirv_cross
from gpubake.bakers.effect.libraries import MissingCompiler

EFFECT = """\
# A comment, before any section.
[Effect]
Passes = 2

[ShaderCommon]
const float Half = 0.5;

[VertexShader]
layout(set = 0, binding = 4, std140) uniform ProjBuf { mat4 Proj; };
layout(location = 0) in vec3 Position;
layout(location = 1) out vec2 Uv;
void main() { gl_Position = Proj * vec4(Position, 1.0); Uv = Position.xy * Half; }

[FragmentShader]
layout(set = 1, binding = 7) uniform sampler2D MainTex;
layout(set = 1, binding = 3) uniform sampler2D IndoorMaskTex;
layout(set = 0, binding = 9, std140) uniform ScriptValueBuf { vec4 Values[MAX_SCRIPT_VALUES / 4]; };
layout(set = 0, binding = 2, std140) uniform TimeBuf { vec4 Frame; vec4 Game; };
layout(location = 1) in vec2 Uv;
layout(location = 0) out vec4 Colour;
void main()
{
    Colour = texture(MainTex, Uv) * texture(IndoorMaskTex, Uv) \\
        * Values[int(Frame.x)];
}

[FragmentShader Pass2]
layout(location = 0) out vec4 Colour;
void main() { Colour = vec4(Half); }
"""

_TEXT = re.compile(r"-(glsl|glsl_es|hlsl|msl_mac|msl_ios)$")
_BINDING = re.compile(
    rb".*(?:register\(|packoffset|TEXCOORD|SV_|\[\[|layout\(|uniform |#version).*|^(?:in|out) .*", re.M
)


def essentials(tree):
    """Of shaders in text, only the lines that bind something."""
    return {name: _BINDING.findall(data) if _TEXT.search(name) else data for name, data in tree.items()}


def need(condition, reason):
    """CI installs everything, so there a skip would hide a fault."""
    if not condition:
        (pytest.fail if os.environ.get("GPUBAKE_TEST_SHADERS") else pytest.skip)(reason)


def need_compilers():
    try:
        glslang.version()
        spirv_cross.version()
    except MissingCompiler as missing:
        need(False, str(missing))
