"""The `.fo3d` language, what a description refers to, and the pack's index."""

import json
import re

import pytest

from gpubake.cli import main
from gpubake.formats.model_info import Anim, Cut, Link
from tests.support import natives
from tests.support.fbx import Node, Take, box, fbx
from tests.support.files import DOT
from tests.support.game import pack
from tests.support.models import INDEX, PACK

BONES = [Node("Hip"), Node("Knee", "Hip")]


def slide(name, seconds, far):
    return Take(name, seconds, {("Hip", "T"): ([0, seconds], [(0, 0, 0), (far, 0, 0)])})


FILES = {
    "a.fbx": fbx([*BONES, box("Body", parent="Knee"), box("Hat")], [slide("Walk", 1, 1.2), slide("Run", 0.5, 12)]),
    "hat.fbx": [box("Brim")],
    "bones.fbx": fbx(BONES, [slide("Jump", 2, 3)]),
    "skin.png": DOT,
}
WHOLE = """\
Model a.fbx  # a comment
RotationBone Hip FastTransitionBone Knee DisableShadow DisableBackwardAnim ; another
Scale 2 ScaleX+ 1 ScaleY* 3 RotZ* 45 MoveX+ -1.5f Speed 0x2 Subset 3 Link Knee
Mesh Body Texture 1 skin.png
Layer 2 RotX 5
Value 7 Attach parts/../hat.fbx Link Knee Texture 0 Parent_Body Mesh Brim Effect Parent DisableLayer 3-4
Value true Root DisableMesh Hat-All Cut hat.fbx 1-5 Brim-All Hip Knee ~Brim
Cut hat.fbx All All - - -
Anim 1 1 ModelFile walk AnimLayerValue 1 1 2 7 AnimSpeed 1 1 2 StateAnimEqual 3 1 ActionAnimEqual 4 1
"""


def test_every_word(bake_models):
    _, description, _ = bake_models({**FILES, "a.fo3d": WHOLE}, "--engine-profile=2026.08").info()
    root = Link(scale_x=3, scale_y=6, scale_z=2, rot_z=45, move_x=-1.5, speed=2, textures=[("skin.png", "Body", 1)])
    hat = Link(2, 7, "Knee", "hat.fbx", disabled_layers=[3, 4])
    hat.textures, hat.effects = [("Parent_Body", "", 0)], [("Parent", "Brim")]
    cuts = [Cut("hat.fbx", [1, 5], ["Brim", ""], ("Hip", "Knee"), "Brim", True)]
    cuts.append(Cut("hat.fbx", [0, 1, *range(3, 30)], [""], ("", ""), "", False))
    assert vars(description) == {
        **{"model": "a.fbx", "nearest": False, "no_backward": True, "no_shadow": True, "reserved": (0, 0, 0, 0)},
        **{"rotation_bone": "Hip", "root": root, "links": [hat, Link(2, 1, hidden=["Hat", ""], cuts=cuts)]},
        **{"anims": [Anim(1, 1, "ModelFile", "walk")], "speeds": [(1, 1, 2)], "layer_values": [(1, 1, 2, 7)]},
        **{"fast_bones": ["Knee"], "state_aliases": [(3, 1)], "action_aliases": [(4, 1)], "allowed_geometry": []},
    }


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + WHOLE,
        WHOLE.replace("\n", "\r\n"),
        WHOLE.replace("\n", "\r"),
        WHOLE.replace(" ", "\t").replace("\n", " \n\n").rstrip(),
        WHOLE.replace("parts/../", ".\\parts\\..\\"),
        WHOLE.replace("a comment", "заметка…").encode("cp1251"),
    ],
    ids=range(6),
)
def test_a_description_as_people_save_it(bake_models, saved):
    clean = bake_models({**FILES, "a.fo3d": WHOLE})
    assert (clean.code, clean.tree) == (0, bake_models({"a.fo3d": saved}).tree)


def test_includes_take_arguments_and_keep_the_state(bake_models):
    files = {
        "a.fo3d": "Include t/TEMPLATE_A.fo3d BODY a LAYER 4\nLink Knee",
        "t/TEMPLATE_A.fo3d": "Model ../%BODY%.fbx Anim 1 1 bones.fbx Jump\nInclude deep/b.txt N %LAYER%",
        "t/deep/b.txt": "Layer %N% Value 1 Attach ../../hat.fbx",
    }
    result = bake_models({**FILES, **files})
    description = result.info()[1]
    assert (description.model, [(x.layer, x.child, x.bone) for x in description.links]) == (
        "a.fbx",
        [(4, "hat.fbx", "Knee")],
    )
    assert not any("TEMPLATE" in name for name in result.tree)


def test_the_index_has_durations_through_aliases_and_the_idle_view(bake_models, game):
    text = """Model a.fbx
        Anim 2 3 ModelFile Run  Anim 2 1 bones.fbx Jump  Anim 1 1 ModelFile Walk  Anim 1 3 ModelFile Run
        Anim 1 1 ModelFile Missing  AnimSpeed 2 3 3  AnimSpeed 2 3 9
        StateAnimEqual 5 1  StateAnimEqual 5 2  StateAnimEqual 6 5  ActionAnimEqual 3 1"""
    texts = {
        "a.fo3d": text,
        "B.fo3d": "Model a.fbx Anim 2 3 ModelFile Run Anim 2 4 ModelFile Walk",
        "c.fo3d": "Model hat.fbx",
    }
    result = bake_models({**FILES, **texts}, "--engine-profile=2026.08")
    entry, fallback = result.entry(), result.entry("B.fo3d")
    assert list(entry.durations_ms.items()) == [
        ((2, 1), 2000),
        ((2, 3), 2000),
        *(((s, a), 1000) for s in (1, 5) for a in (1, 3)),
    ]
    assert list(entry.animation_bounds) == [(2, 3), (2, 1), (1, 1), (1, 3)]
    assert (entry.view_bounds, entry.bounds, fallback.view_bounds) == (
        entry.animation_bounds[1, 1],
        entry.animation_bounds[2, 3],
        fallback.animation_bounds[2, 3],
    )
    still = "".join(
        f"{kind}Bounds{side}{axis} = {sign}0.51\n"
        for kind in ("Model", "View")
        for side, sign in (("Min", "-"), ("Max", ""))
        for axis in "XYZ"
    )
    assert result.tree[f"Art/{INDEX}"].decode().endswith(f"\n\n[c.fo3d]\nBoundsVersion = 2\n{still}\n")
    assert result.tree[f"Art/{INDEX}"].startswith(b"[B.fo3d]\n")

    [details] = [baker["details"] for baker in game.report()["bakers"] if baker["name"] == "ModelInfo"]
    counted = {"modelSections": 3, "modelBounds": 3, "animationEntries": 6, "animationBounds": 6, "viewBoundsIdle": 1}
    assert (
        details["counters"].items()
        > {**counted, "viewBoundsFallback": 2, "boundsCalculations": 5, "boundsCacheHits": 1}.items()
    )
    sizes = {row["value"]: row["count"] for row in details["histograms"]["animationBoundsMaxExtent"] if row["count"]}
    assert sizes == {"2-3": 2, "3-5": 1, "10+": 3}


LAYER = "Model a.fbx\nLayer 1 Value 1 "
REFUSED = {
    "RotX 1": "has no Model line",
    "Model a.fbx\n\nDrawSize 1 2": "line 3: 'DrawSize' is no word",
    "Model a.fbx Anim 1 1\nModelFile Walk": "line 1: Anim needs 4 more on its line, and has 2",
    "Model A.fbx": "no pack of models has A.fbx",
    "Model bones.fbx": "has no mesh to draw",
    "Model skin.png": "skin.png: the FBX library cannot read it",
    "Model a.fbx RotX 1,5": "'1,5' is not a number",
    "Model a.fbx Scale 1e30 Scale* 1e30": "too large for a 32-bit float",
    "Model a.fbx Value 4294967296": "too large for a 32-bit integer",
    "Model a.fbx Layer 30": "the layer is 30; it must be from 0 to 29",
    "Model a.fbx Texture 8 skin.png": "slot is 8",
    "Model a.fbx Layer Layers::Hat": "--engine-dir",
    "Model a.fbx Attach hat.fbx": "a Layer, and a Value other than 0",
    "Model a.fbx Layer 1 Root": "a Layer, and a Value other than 0",
    "Model a.fbx Speed -1": "Speed is -1",
    "Model a.fbx RotationBone Neck": "RotationBone names the bone 'Neck', which a.fbx lacks",
    "Model a.fbx FastTransitionBone Neck": "FastTransitionBone names the bone 'Neck'",
    "Model a.fbx Mesh Hip Texture 0 skin.png": "Texture names the mesh 'Hip'",
    "Model a.fbx Texture 0 gone.png": "the texture gone.png is not among the baked resources",
    "Model painted.fbx": "the model's texture paint.png is not among",
    "Model a.fbx Effect gone.fofx": "the effect gone.fofx is not among",
    "Model a.fbx Texture 0 Parent": "is for an attached mesh only",
    LAYER + "Attach hat.fbx Link Neck": "line 2: Link names the bone 'Neck'",
    LAYER + "Attach hat.fbx Effect Parent_Brim": "Effect names the mesh 'Brim', which a.fbx lacks",
    LAYER + "Attach a.fbx": "must be attached through a .fo3d",
    LAYER + "Attach gone.fo3d": "no pack of models has gone.fo3d",
    LAYER + "Attach TEMPLATE_bad.fo3d": "line 2: TEMPLATE_bad.fo3d: line 2: 'Oops'",
    LAYER + "AttachParticles fire.spk": "AttachParticles needs a Link",
    LAYER + "AttachParticles fire.spk Link Hip": "the particle system fire.spk is not among",
    "Model a.fbx Cut hat.fbx 1 Crown - - -": "Cut names the mesh 'Crown'",
    "Model a.fbx Cut hat.fbx 1 Brim Hip - -": "both of its unskin bones",
    "Model a.fbx Cut hat.fbx 1 Brim - - Brim": "both of its unskin bones",
    "Model a.fbx Cut hat.fbx - Brim - - -": "needs a layer and a shape",
    "Model a.fbx\nAnim 1 1 ModelFile Fly": "line 2: a.fbx has no clip 'Fly'; it has Walk, Run",
    "Model hat.fbx Anim 1 1 a.fbx Walk": "add the line AllowAnimationGeometry a.fbx",
    "Model a.fbx Anim 1 1 bones.fbx Jump AllowAnimationGeometry bones.fbx": "is not needed",
    "Model hat.fbx Anim 1 1 a.fbx Walk AllowAnimationGeometry a.fbx AllowAnimationGeometry ./a.fbx": "is not needed",
    "Model a.fbx AnimSpeed 1 1 0": "AnimSpeed is 0",
    "Model a.fbx Anim 1 1 ModelFile Walk AnimSpeed 1 1 2001": "the clip lasts 0.49975 ms",
    "Include TEMPLATE_bad.fo3d": "TEMPLATE_bad.fo3d, line 2: 'Oops'",
    "Include a.fo3d": "go round in a circle: a.fo3d > a.fo3d",
    "Include TEMPLATE_bad.fo3d NAME": "the argument NAME of Include has no value",
    "Include 0.txt": "past the limit of 8 MB",
    "Include wide.txt " + " ".join(f"{n} {f'%{n + 1}%' * 99}" for n in range(9)): "past the limit of 8 MB",
    "Model a.fbx".encode("utf-16"): "UTF-16",
}
OTHERS = {"painted.fbx": [box(texture="paint.png")], "TEMPLATE_bad.fo3d": "Model a.fbx\nOops", "wide.txt": "%0%"}
OTHERS |= {f"{n}.txt": f"Include {n + 1}.txt\n" * 2 * (n < 40) + "#" * 999 for n in range(41)}


@pytest.mark.parametrize("text", REFUSED, ids=range(len(REFUSED)))
def test_a_faulty_description_is_named_and_leaves_no_index(bake_models, text):
    result = bake_models({**FILES, **OTHERS, "a.fo3d": text, "good.fo3d": "Model a.fbx"})
    assert (result.code, result.err.count("error: "), "error: Art/a.fo3d: " in result.err) == (1, 1, True)
    assert REFUSED[text] in result.err
    assert result.tree.keys() & {"Art/a.fo3d", "Art/good.fo3d", f"Art/{INDEX}"} == {"Art/good.fo3d"}


def test_meshes_in_a_clips_file_can_be_allowed(bake_models):
    assert bake_models({**FILES, "a.fo3d": "Model hat.fbx Anim 1 1 a.fbx Walk AllowAnimationGeometry a.fbx"}).code == 0


def test_enums_come_from_the_engine_and_the_scripts(bake_models, bake):
    files = {**natives.engine_files(), "Scripts/a.fos": "///@ Enum CritterStateAnim Bow = 40\n"}
    files["Art/a.fo3d"] = (
        "Model a.fbx Anim CritterStateAnim::Bow 1 ModelFile Run StateAnimEqual CritterStateAnim::Staff 40"
    )
    config = natives.CONFIG + PACK
    bake_models(FILES)
    assert b"StateAnimations = 40 16\n" in bake(files, config=config).tree[f"Art/{INDEX}"]
    assert (
        "40 is no value of CritterStateAnim"
        in bake({"Scripts/a.fos": "///@ Enum CritterStateAnim Bow = 41\n"}, config=config).err
    )


def test_resources_may_come_from_any_pack_and_from_bakers_that_are_left_out(bake):
    text = "Model a.fbx Texture 0 skin.png Layer 1 Value 1 AttachParticles fx/fire.spk Link Hip Value 2 Attach hat.fo3d"
    files = {"Art/a.fbx": FILES["a.fbx"], "Art/a.fo3d": text, "More/skin.png": DOT, "Fx/fx/fire.spark": ""}
    files |= {"More/hat.fo3d": "Model hat.fbx", "More/hat.fbx": fbx(FILES["hat.fbx"])}
    config = PACK + pack("More", "Image ModelMesh ModelInfo")
    assert bake(files, "--skip", "Particle", config=config + pack("Fx", "Particle")).code == 0
    assert "fire.spk is not among" in bake({}, config=config).err


@pytest.mark.parametrize(
    ("name", "key", "expected"),
    [
        ("a.fbx", "nodes", {"name": "Body", "parent": 2, "vertices": 24, "triangles": 12, "bones": 1, "texture": ""}),
        ("a.fo3d", "bindings", {"state": 1, "action": 1, "clip": 0, "reversed": False}),
        (INDEX, "animations", {"model": "a.fo3d", "state": 3, "action": 4, "ms": 500}),
    ],
)
def test_inspect(bake_models, tmp_path, capsys, name, key, expected):
    bake_models({**FILES, "a.fo3d": WHOLE}, "--engine-limit=FO_RENDER_32BIT_INDEX=1")
    path = tmp_path / "Baking/Art" / name
    assert main(["inspect", str(path), "--json"]) == 0
    assert expected in json.loads(capsys.readouterr().out)[key]
    assert main(["inspect", str(path)]) == 0
    assert re.search(rf"\n{key}: \d+\n  ", capsys.readouterr().out)
    path.write_bytes(path.read_bytes()[:-9])
    assert main(["inspect", str(path)]) == 1
    assert f"{path}: is " in capsys.readouterr().err
