"""Effects that would crash a compiler, or that the game or a driver would refuse."""

import re

import pytest

from tests.support.effects import EFFECT, need_compilers
from tests.support.game import pack

LAST_MAIN = "void main() { Colour = vec4(Half); }"
DOUBLING = "#define M0 1.0\n" + "".join(f"#define M{n + 1} (M{n} + M{n})\n" for n in range(40))
SWIZZLED_DOUBLING = "#define M0 gl_FragCoord\n" + "".join(
    f"#define M{n + 1} (M{n}.yxzw + M{n}.yxzw)\n" for n in range(40)
)
SWIZZLES = "#define SWAPS " + ".yxzw" * 1000 + "\n"
CALLS = "#define TWICE(x) (x + x)\n"
CHAIN = "#define C0 1.0\n" + "".join(f"#define C{n + 1} C{n}\n" for n in range(5000))


def with_colour(expression, before=""):
    return EFFECT.replace(LAST_MAIN, f"{before}void main() {{ Colour = vec4({expression}); }}")


@pytest.fixture(autouse=True)
def game(game, monkeypatch):
    need_compilers()
    monkeypatch.setenv("GPUBAKE_ENGINE_PROFILE", "2026.08")
    game.write({"Game.fomain": pack("Art", "Effect")})
    return game


REFUSED = {
    "macros that double": (with_colour("M40", DOUBLING), "past the limit"),
    "calls that double": (with_colour("TWICE(" * 40 + "1.0" + ")" * 40, CALLS), "past the limit"),
    "swizzled macros that double": (with_colour("M40", SWIZZLED_DOUBLING), "past the limit"),
    "a long chain of swizzles": (with_colour("gl_FragCoord" + " SWAPS" * 300, SWIZZLES), "limit of 4,096 operators"),
    "a long chain of macros": (with_colour("C5000", CHAIN), "nested past the limit of 256"),
    "a long sum": (with_colour("max(0.0, 1.0) + " * 5000 + "1.0"), "past the limit of 4,096 operators"),
    "a newer built-in": (with_colour("bitCount(int(gl_FragCoord.x))"), "OpenGL 3.3 has no bitCount"),
    "a wrong blend": (EFFECT.replace("Passes = 2", "Passes = 2\nBlendFunc = One"), "the game takes two of"),
    "a misspelt key": (EFFECT.replace("Passes = 2", "Passes = 2\nBlendFnuc = One One"), "did you mean BlendFunc?"),
    "a misspelt section": (EFFECT.replace("[FragmentShader Pass2]", "[FragmentShadr Pass2]"), "did you mean"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_with_its_line(game, name):
    effect, message = REFUSED[name]
    game.write({"Art/a.fofx": effect})
    (failure,) = game.try_bake().failures
    assert re.search(r"a\.fofx: line \d+: ", failure)
    assert message in failure


def test_modest_macros_are_expanded_as_ever(game):
    game.bake({"Art/a.fofx": with_colour("TWICE(M3)", DOUBLING + CALLS)})
    assert b"vec4(16.0)" in game.tree()["Art/a.fofx-2-frag-glsl"]


def test_a_function_does_not_hide_a_built_in_of_another_language(game):
    own = "float lerp(float a, float b, float t) { return mix(a, b, t * t); }\n"
    game.bake({"Art/a.fofx": with_colour("lerp(0.0, 1.0, gl_FragCoord.x)", own)})
    hlsl = game.tree()["Art/a.fofx-2-frag-hlsl"]
    assert (b"float lerp_own(" in hlsl, b"return lerp(" in hlsl) == (True, True)


def test_a_block_has_one_precision_in_both_stages(game):
    block = "layout(set = 0, binding = 2, std140) uniform TimeBuf { mediump vec4 Frame; vec4 Game; };\n"
    effect = EFFECT.replace("[VertexShader]\n", f"[VertexShader]\n{block}").replace("* Half;", "* Frame.x;")
    game.bake({"Art/a.fofx": effect})
    texts = (game.tree()[f"Art/a.fofx-1-{stage}-glsl_es"] for stage in ("vert", "frag"))
    assert [b"mediump vec4 Frame" in text for text in texts] == [False, False]
