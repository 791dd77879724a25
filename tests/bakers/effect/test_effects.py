"""The Effect baker, with its compilers."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import gpubake
from gpubake.bakers.effect import dxbc, spirv_cross
from gpubake.bakers.effect.libraries import MissingCompiler
from tests.support.effects import EFFECT, need, need_compilers
from tests.support.game import pack

FLAVORS = ("spv", "spv_sdl", "glsl", "glsl_es", "hlsl", "msl_mac", "msl_ios")
INFO = """\
[EffectInfo]
MainTex = 7
IndoorMaskTex = 3
ProjBuf = 4
ScriptValueBuf = 9
TimeBuf = 2

[EffectInfoSdl]
VertexSamplers = 0
VertexUniformBuffers = 1
FragmentSamplers = 2
FragmentUniformBuffers = 2
VertProjBuf = 0
FragIndoorMaskTex = 0
FragMainTex = 1
FragTimeBuf = 0
FragScriptValueBuf = 1
"""


@pytest.fixture(autouse=True)
def game(game, monkeypatch):
    need_compilers()
    monkeypatch.setenv("GPUBAKE_ENGINE_PROFILE", "2026.08")
    game.write({"Game.fomain": pack("Art", "Effect"), "Art/a.fofx": EFFECT})
    return game


def tool(name, *arguments):
    need(shutil.which(name), f"{name} is not installed")
    run = subprocess.run([name, *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def output(ending):
    return Path(f"Baking/Art/a.fofx-{ending}")


def test_every_pass_has_its_info_and_every_flavour(game):
    game.bake()
    endings = ["info", *(f"{stage}-{flavor}" for stage in ("vert", "frag") for flavor in FLAVORS)]
    assert game.tree().keys() == {"Art/a.fofx", *(f"Art/a.fofx-{n}-{ending}" for n in (1, 2) for ending in endings)}
    assert (game.tree()["Art/a.fofx"], output("1-info").read_text()) == (EFFECT.encode(), INFO)
    assert "FragmentSamplers = 0" in output("2-info").read_text()


def test_the_text_flavours_have_their_renderers_bindings(game):
    game.bake()
    hlsl = output("1-frag-hlsl").read_text()
    assert dict(re.findall(r"(\w+) : register\((\w+)\)", hlsl)) == {
        "TimeBuf": "b2", "ScriptValueBuf": "b9", "MainTex": "t7", "_MainTex_sampler": "s7",
        "IndoorMaskTex": "t3", "_IndoorMaskTex_sampler": "s3",
    }  # fmt: skip
    for flavor in ("msl_mac", "msl_ios"):
        slots = re.findall(r"(\w+)(?:& \w+)? \[\[(?:buffer|texture)\((\d)\)", output(f"1-frag-{flavor}").read_text())
        assert dict(slots) == {"TimeBuf": "0", "ScriptValueBuf": "1", "IndoorMaskTex": "0", "MainTex": "1"}
    assert output("1-vert-glsl").read_text().startswith("#version 330\n")
    assert output("1-vert-glsl_es").read_text().startswith("#version 300 es\n")


@pytest.mark.parametrize(
    ("ending", "numbers"),
    [
        ("frag-spv", "7 1 3 1 9 0 2 0"),
        ("frag-spv_sdl", "1 2 0 2 1 3 0 3"),
        ("vert-spv", "4 0"),
        ("vert-spv_sdl", "0 1"),
    ],
)
def test_the_spirv_is_valid_and_has_its_bindings_and_sets(game, ending, numbers):
    game.bake()
    tool("spirv-val", "--target-env", "vulkan1.0", output(f"1-{ending}"))
    found = re.findall(
        r"OpDecorate %(\d+) (Binding|DescriptorSet) (\d+)", tool("spirv-dis", "--raw-id", output(f"1-{ending}"))
    )
    assert " ".join(value for *_, value in sorted(found, key=lambda row: (int(row[0]), row[1]))) == numbers


@pytest.mark.parametrize("flavor", ["glsl", "glsl_es"])
def test_the_glsl_compiles_and_links_even_if_the_stages_name_a_value_differently(game, flavor):
    game.bake({"Art/a.fofx": EFFECT.replace("in vec2 Uv", "in vec2 Spot").replace(", Uv)", ", Spot)")})
    tool("glslangValidator", "-l", *(shutil.copy(output(f"1-{s}-{flavor}"), f"a.{s}") for s in ("vert", "frag")))
    assert re.search(r"^in (highp )?vec2 Uv;", output(f"1-frag-{flavor}").read_text(), re.M)


SAMPLERS = "".join(f"layout(binding = {10 + n}) uniform sampler2D T{n};" for n in range(15))
BLOCKS = "".join(
    f"layout(binding = {10 + n}) uniform {b}Buf {{ vec4 V{n}; }};"
    for n, b in enumerate(["MainTex", "RandomValue", "SpriteBorder"])
)
FAULTS = {  # an edit, the line at fault, and the message
    "syntax": ({"vec4(Half)": "vec4(Whole)"}, 29, "'Whole' : undeclared identifier"),
    "in common code": ({"= 0.5": "= true"}, 6, "non-convertible"),
    "in a continued line": ({"Frame.x": "Frame.k"}, 23, "swizzle"),
    "no main": ({"void main() { Colour": "void other() { Colour"}, 29, "entry point"),
    "no stage": ({"[VertexShader]": "[VertexShader Pass1]"}, 3, "pass 2 has no code in [VertexShader Pass2]"),
    "passes": ({"Passes = 2": "Passes = 7"}, 3, "from 1 to 6"),
    "version": ({"Passes = 2": "Version = 450"}, 3, "from 310 to 320"),
    "no binding": ({", binding = 7": ""}, 15, "binding"),
    "one binding twice": ({"binding = 3": "binding = 7"}, 16, "has binding 7, and so has MainTex"),
    "unused sampler": ({"texture(IndoorMaskTex, Uv)": "1.0"}, 16, "IndoorMaskTex is never used"),
    "unused block": ({"int(Frame.x)": "0"}, 18, "TimeBuf is never used"),
    "unknown block": ({"TimeBuf": "FogBuf"}, 18, "FogBuf is none that the game fills"),
    "block size": ({"vec4 Game": "vec3 Game"}, 18, "has 28 bytes, but the game fills 32"),
    "storage buffer": ({"uniform TimeBuf": "buffer TimeBuf"}, 18, "storage buffer TimeBuf is of a kind"),
    "storage image": (
        {
            "3) uniform sampler2D": "3, rgba8) uniform readonly lowp image2D",
            "texture(IndoorMaskTex, Uv)": "imageLoad(IndoorMaskTex, ivec2(0))",
        },
        16,
        "storage image IndoorMaskTex is of a kind",
    ),
    "array": ({"2D MainTex": "2D MainTex[2]", "(MainTex,": "(MainTex[0],"}, 15, "is an array"),
    "17 samplers": (
        {
            "in vec2 Uv;": f"in vec2 Uv;{SAMPLERS}",
            "* Values": "".join(f"* texture(T{n}, Uv)" for n in range(15)) + "* Values",
        },
        19,
        "a stage can have 16",
    ),
    "5 blocks": (
        {"in vec2 Uv;": f"in vec2 Uv;{BLOCKS}", "* Values": "* V0 * V1 * V2 * Values"},
        19,
        "a stage can have 4",
    ),
    "other location": ({"(location = 1) in": "(location = 2) in"}, 19, "vertex shader's Uv is vec2 at location 1"),
    "other type": ({"in vec2 Uv": "in vec3 Uv", ", Uv)": ", Uv.xy)"}, 19, "is vec3 at location 1, but"),
    "flat": ({"in vec2 Uv": "flat in vec2 Uv"}, 19, "is flat vec2"),
    "no output": ({"1) in vec2 Uv": "5) in vec2 Xy", ", Uv)": ", Xy)"}, 19, "no output at location 5"),
    "name taken": ({"in vec2 Uv": "in vec2 Xy", ", Uv)": ", Xy)", "Colour": "Uv"}, 19, "means another thing"),
    "block differs": (
        {"TimeBuf { vec4 Frame; vec4 Game; }": "ProjBuf { mat4 Proj; }", "Frame.x": "Proj[0].x"},
        18,
        "at binding 2, but",
    ),
    "member twice": ({"vec4 Game": "vec4 Proj"}, 18, "has Proj, and so has the vertex shader's ProjBuf"),
    "not in GLSL ES 300": ({"texture(MainTex": "textureGather(MainTex"}, 21, "cannot be written as glsl_es"),
    "endless sum": ({"vec4(Half)": f"vec4(Half{'+Half' * 30_000})"}, 29, "past the limit of 8,192"),
    "endless branches": ({"Colour = vec4(Half);": "if (Colour.x > 0.) discard;" * 5000}, 29, "limit of 2,048 blocks"),
    "deep arrays": ({"vec4 Game": "vec4 Game" + "[1]" * 20}, 25, "past the limit of 16"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_told_once_with_its_line_and_keeps_the_last_good_outputs(game, name):
    edits, line, message = FAULTS[name]
    text = EFFECT
    for old, new in edits.items():
        text = text.replace(old, new)
    game.bake()
    good = game.tree()
    [failure] = game.rebake({"Art/a.fofx": text}).failures
    assert f"Art/a.fofx: line {line}: " in failure
    assert message in failure
    assert game.tree() == good


def test_a_resource_counts_as_used_in_code_after_a_return(game):
    game.bake({"Art/a.fofx": EFFECT.replace("    Colour = texture", "Colour = vec4(1); return; Colour = texture")})
    assert output("1-info").read_text() == INFO


@pytest.mark.parametrize(
    "data",
    [b"\xef\xbb\xbf" + EFFECT.encode(), EFFECT.replace("\n", "\r").encode()],
    ids=["byte order mark", "CR alone"],
)
def test_what_would_hide_the_effect_section_from_the_game_is_cleaned(game, data):
    game.bake()
    clean = game.tree()
    game.bake({"Art/a.fofx": data})
    assert game.tree() == clean


def test_windows_line_ends_and_a_comment_in_a_code_page_change_no_shader(game):
    game.bake()
    clean, data = game.tree(), EFFECT.replace("0.5;", "0.5;\t// половина").replace("\n", " \r\n").encode("cp1251")
    game.bake({"Art/a.fofx": data})
    assert game.tree() == clean | {"Art/a.fofx": data}


def test_outputs_follow_passes_flavours_limits_and_compilers(game, monkeypatch):
    game.bake({"Art/b.fofx": EFFECT})
    assert game.bake().baked == {}
    result = game.rebake({"Art/a.fofx": EFFECT.replace("Passes = 2", "")})
    assert (len(result.baked), len(result.removed)) == (16, 15)
    assert list(game.rebake({"Baking/Art/b.fofx-2-vert-hlsl": "spoilt"}).baked) == ["Art/b.fofx-2-vert-hlsl"]
    monkeypatch.setattr(spirv_cross, "version", lambda: "newer")
    assert set(game.rebake().baked.values()) == {"SPIRV-Cross changed"}
    assert len(game.rebake(settings={"Gpubake.SkipShaderFlavors": "msl_mac msl_ios"}).removed) == 12
    gpubake.bake(gpubake.load_project(engine_limits={"FO_EFFECT_SCRIPT_VALUES": "32"}))
    assert "Values[8]" in output("1-frag-glsl").read_text()


def test_an_engine_without_3d_has_no_model_effects_or_blocks(game):
    def bake_without_3d():
        return gpubake.bake(gpubake.load_project(engine_limits={"FO_ENABLE_3D": "OFF"}))

    model, script = (
        EFFECT.replace("TimeBuf", "ModelAnimBuf"),
        "SetOptionValues(FO_ENABLE_3D OFF FO_EFFECT_SCRIPT_VALUES 64)",
    )
    game.bake({"Art/3D_b.fofx": model, "CMakeLists.txt": f"# FO_EFFECT_SCRIPT_VALUES 4\n{script}"})
    assert (len(game.tree()), "Values[16]" in output("1-frag-glsl").read_text()) == (62, True)
    assert len(bake_without_3d().removed) == 31
    game.write({"Art/a.fofx": model})
    with pytest.raises(gpubake.BakeFailed, match="ModelAnimBuf is none that the game fills"):
        bake_without_3d()


def test_many_effects_give_the_same_bytes_on_any_number_of_workers_and_on_demand(game):
    game.bake({f"Art/{n}.fofx": EFFECT.replace("0.5", f"{n}.0") for n in range(20)}, jobs=3)
    game.check(game.bake(), jobs=1)
    with gpubake.Catalog(gpubake.load_project()) as catalog:
        assert {path: catalog.bake(path) for path in catalog.outputs()} == game.tree()


def test_dxbc_takes_the_place_of_hlsl(game, monkeypatch):
    try:
        dxbc.version()
    except MissingCompiler as missing:
        pytest.skip(str(missing))
    monkeypatch.setenv("GPUBAKE_ENGINE_PROFILE", "2026.10")
    game.bake()
    assert not output("1-frag-hlsl").exists()
    for stage, model in (("vert", b"\x40\0\1\0"), ("frag", b"\x40\0\0\0")):
        code = output(f"1-{stage}-dxbc").read_bytes()
        assert (code[:4], int.from_bytes(code[24:28], "little")) == (b"DXBC", len(code))
        assert code[code.index(b"SHDR") + 8 :].startswith(model)
        assert "SHDR" in [chunk["name"] for chunk in gpubake.inspect(output(f"1-{stage}-dxbc"))["chunks"]]
    with pytest.raises(gpubake.BakeError, match=r"cannot be written as dxbc: HLSL.*"):
        dxbc.compile_hlsl(b"float4 main() : SV_Target { return nothing; }", "frag")
