"""Effekseer projects through the Particle baker. test_effekseer_bounds.py has their bounds."""

import math
import random
import struct

import pytest
from pytest import approx

import gpubake
from gpubake.formats.effekseer.arc_cosine import arc_cosine
from gpubake.formats.effekseer.binary import read_effect, write_effect
from gpubake.formats.effekseer.elements import single
from tests.support.files import png, rgba
from tests.support.game import pack


def xml(**children):
    """Elements from keywords. A dict is nested, and `a__b` stands for the path a/b."""
    parts = []
    for path, value in children.items():
        text = xml(**value) if isinstance(value, dict) else str(value)
        for name in reversed(path.split("__")):
            text = f"<{name}>{text}</{name}>"
        parts.append(text)
    return "".join(parts)


def node(name="Spark", children="", **values):
    return xml(Node={**values, "Name": name, "Children": children})


def project(*nodes, version="1.80.5", **values):
    return xml(EffekseerProject={"Root__Children": "".join(nodes), "ToolVersion": version, "Version": 3, **values})


def texture(width, height):
    return png(rgba([[255] * width] * height))


TEXTURED = node(RendererCommonValues={"ColorTexture": "../dot.png", "UV": 1, "UVFixed__Size": {"X": 8, "Y": 8}})


@pytest.fixture
def game(game):
    game.write({"Game.fomain": pack("Fx", "Particle")})
    return game


@pytest.fixture
def compile_nodes(game):
    def run(*nodes, files=()):
        game.bake({"Fx/sub/a.efkproj": project(*nodes), **dict(files)})
        return read_effect(game.tree()["Fx/sub/a.efk"])[0]["Root"]["Children"]

    return run


def test_the_bytes_of_an_effect_without_nodes(game):
    game.bake({"Fx/a.efkproj": project(Global__RandomSeed=7)})
    payload = b"SKFE" + struct.pack("<13if2i3f2i", 1810, *[0] * 12, 1.0, 7, 0, 0, 0, 0, -1, 0)
    assert game.tree() == {"Fx/a.efk": payload + bytes(28) + struct.pack("<I", len(payload)) + b"FEBB"}


def test_values_arrive_in_the_runtimes_units(compile_nodes):
    [values] = compile_nodes(
        node(
            CommonValues={"MaxGeneration__Infinite": True, "Life": {"Max": 30, "Min": 20}},
            RotationValues__Fixed__Rotation__Y=90,
            DrawingValues__ColorAll__Fixed={"R": 84, "G": 255, "B": 200, "A": 9, "ColorSpace": 1},
        )
    )
    assert (values["CommonValues"]["MaxGeneration"], values["CommonValues"]["Life"]) == (2**31 - 1, (30, 20))
    assert values["RotationValues"]["Fixed/Rotation"] == approx((0, math.pi / 2, 0))
    assert values["DrawingValues"]["ColorAll"]["Fixed"] == (0, 200, 3, 9)


def test_only_noticeable_nodes_and_their_ancestors_are_exported_and_priority_orders_them(compile_nodes):
    early = node(DepthValues__DrawingPriority=-1)
    first, second = compile_nodes(node(), node(IsRendered=False), node(children=early, IsRendered=False))
    assert [(one["Shape"], one["DrawOrder"]) for one in (first, second, *second["Children"])] == [
        (2, 1),
        (0, 2),
        (2, 0),
    ]


@pytest.mark.parametrize(
    ("interpolation", "samples"), [(1, [0, 2, 4, 6, 8]), (0, [0, 1.25, 4, 6.75, 8])], ids=["linear", "Bézier"]
)
def test_a_curve_is_sampled(compile_nodes, interpolation, samples):
    """With handles at a third of the time, and level, the curve is 3t² - 2t³."""
    keys = {
        "Key1": {"Frame": 12, "Value": 8, "LeftX": 8},
        "Key0": {"Frame": 0, "Value": 0, "RightX": 4, "InterpolationType": interpolation},
    }
    [values] = compile_nodes(
        node(LocationValues={"Type": 3, "LocationFCurve__FCurve__Keys__Y": {"Keys": keys, "Sampling": 3}})
    )
    channel = values["LocationValues"]["LocationFCurve/FCurve"]["Keys/Y"]
    assert (channel["Span"], channel["Samples"]) == ((0, 12, 3), approx(samples, abs=1e-5))


def test_the_arc_cosine_is_within_a_step_of_the_true_one():
    for cosine in (single(step / 500) for step in range(-500, 501)):
        assert arc_cosine(cosine) == approx(math.acos(cosine), rel=1.3e-7)


@pytest.mark.parametrize("patterns", ["", "ExcludePatterns = *.png\n"])
def test_a_texture_is_a_dependency_whatever_the_patterns(game, compile_nodes, patterns, caplog):
    def material(files):
        [values] = compile_nodes(TEXTURED, files=files)
        return values["RendererCommonValues"]["ColorTexture"], values["RendererCommonValues"]["UVFixed/Size"]

    assert material({"Game.fomain": pack("Fx", "Particle", more=patterns)}) == (-1, (1 / 16, 1 / 16))
    assert "the pack has no dot.png" in caplog.text
    assert material({"Fx/dot.png": texture(16, 32)}) == (0, (0.5, 0.25))
    assert material({"Fx/dot.png": texture(64, 32)}) == (0, (0.125, 0.25))
    assert game.bake({"Fx/other.png": texture(1, 1)}).baked == {}


@pytest.mark.parametrize("shape", [2, 3, 4, 5, 6])
def test_each_shape_is_read_back_as_written_and_any_cut_is_refused(game, shape):
    game.bake({"Fx/a.efkproj": project(node(DrawingValues__Type=shape))})
    data = game.tree()["Fx/a.efk"]
    assert write_effect(*read_effect(data)) == data
    assert gpubake.inspect(game.output / "Fx/a.efk")["nodes"][0]["life"] == (100, 100)
    assert gpubake.verify(game.root).decoded == 1
    for place in random.Random(0).sample(range(len(data)), 100):
        with pytest.raises(gpubake.BakeError):
            read_effect(data[:place] + data[place + 1 :])


def test_a_file_as_an_editor_may_save_it_gives_the_same_bytes(game):
    text = project(TEXTURED)
    forms = {
        "plain": text,
        "windows": '\ufeff<?xml version="1.0" encoding="utf-8"?>\r\n' + text.replace("><", ">\r\n  <"),
        "commented": f"<!-- ours -->\n{text}\n",
        "wide": text.encode("utf-16"),
    }
    game.bake({"Fx/dot.png": texture(4, 4)} | {f"Fx/sub/{name}.EFKPROJ": form for name, form in forms.items()})
    assert (len(game.tree()), len(set(game.tree().values()))) == (4, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (project(node(), version="1.70"), "save it with editor 1.80.5"),
        (project(node(GpuParticles__Enabled=True)), "node 'Spark': has GPU particles"),
        (project(node(RendererCommonValues__Material=128)), "node 'Spark': has a material file"),
        (project(node(RendererCommonValues__CustomData2__CustomData=1)), "node 'Spark': has custom renderer data"),
        (project(node(), Dynamic__Equations__One=""), "has dynamic equations"),
        (project(node(RendererCommonValues__ColorTexture="../a.png")), "node 'Spark': the path '../a.png' leads out"),
        (project(node(RendererCommonValues__ColorTexture="C:\\a.png")), "must be relative"),
        (project(node("A", node("B", LocationValues__Type=9))), "node 'A': node 'B': LocationValues/Type is 9"),
        (project(node(LocationValues__Fixed__Location__X="1,5")), "'1,5', which is no finite number"),
        (project(node(DrawingValues__ColorAll__Fixed__R=256)), "goes from 0 to 255"),
        (project(node(DrawingValues={"Type": 5, "Model__Model": "gone.fbx"})), "gone.efkmodel"),
        (project(node())[:-9], "is not well-formed XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><EffekseerProject>&b;</EffekseerProject>', "declares the XML entity"),
        ("<a>" * 100_000 + "</a>" * 100_000, "nested elements"),
    ],
    ids=range(14),
)
def test_a_refusal_names_the_file_and_the_node(game, text, message):
    game.write({"Fx/bad.efkproj": text})
    [failure] = game.try_bake().failures
    assert "bad.efkproj: " in failure
    assert message in failure


def test_nodes_as_deep_as_the_limit_allows_are_baked(game):
    nodes = ""
    for _ in range(19):
        nodes = node(children=nodes)
    game.bake({"Fx/a.efkproj": project(nodes)})
    assert len(gpubake.inspect(game.output / "Fx/a.efk")["nodes"]) == 19


def test_a_system_that_the_engine_lacks_has_no_outputs_and_no_faults(game):
    game.write({"Fx/a.efkproj": project(node()), "Fx/b.efk": "", "Fx/c.spk": ""})
    assert [failure.partition(":")[0][-5:] for failure in game.try_bake().failures] == ["b.efk", "c.spk"]
    game.rebake({"gpubake.toml": "[engine-limits]\nFO_EFFEKSEER_PARTICLES = 'OFF'\nFO_SPARK_PARTICLES = 'OFF'"})
    assert (game.bake().baked, game.tree()) == ({}, {})


def test_a_texture_that_was_never_fetched_is_named(game):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"
    game.write({"Fx/sub/a.efkproj": project(TEXTURED), "Fx/dot.png": pointer})
    assert "node 'Spark': dot.png: is a Git LFS pointer" in game.try_bake().failures[0]
