"""`gpubake verify`. Its comparison of two real devices is in test_cuda.py."""

import numpy as np
import pytest
import shapely

import gpubake
from gpubake import devices
from gpubake.cli import main
from gpubake.errors import BakeError
from gpubake.formats.sprite import EMPTY_MESH, Frame, Mesh, decode_sprite, doubled_triangle_areas, encode_sprite
from gpubake.verification.cover import check_mesh_cover
from tests.support import models
from tests.support.fbx import box, fbx
from tests.support.files import PACK, frm, png, rgba
from tests.support.game import pack
from tests.support.judge import guard_band
from tests.support.sounds import tune, wav
from tests.support.world import World, item, placed

DISC = 255 * (np.hypot(*(np.indices((40, 40)) - 20)) < 9)
MESHES = "SpriteMesh.Enabled = True\n" + PACK


@pytest.fixture
def baked(game):
    game.bake(
        {"Game.fomain": MESHES, "Art/a.png": png(rgba(DISC)), "Art/b.frm": frm([[DISC // 255] * 2]), "Art/c.json": ""}
    )
    return game


def test_a_sound_tree_of_every_baker(tmp_path, capsys):
    world = World(tmp_path, "2026.10")
    config = (tmp_path / "Game.fomain").read_text() + pack("More", "Image Audio Text ModelMesh ModelInfo")
    files = {"a.png": png(rgba(DISC)), "a.wav": wav(tune(900)), "T.engl.fotxt": "{a}{}{b}", "a.fbx": fbx([box()])}
    world.write({f"More/{name}": content for name, content in (files | {"a.fo3d": "Model a.fbx"}).items()})
    data = {"Content/a.fopro": item("A"), "Maps/M.fomap": "[ProtoMap]\n" + placed("Item", 1, "A")}
    world.bake({"Game.fomain": "SpriteMesh.Enabled = True\n" + config, **data})
    result = gpubake.verify(tmp_path, device="cpu")
    assert f"More/{models.INDEX}" in world.tree()
    assert (*result[:3], result.faults) == (len(world.tree()), len(world.tree()) - 1, 1, [])
    assert main(["verify", "--device", "cpu"]) == 0
    assert "Devices were not compared" in capsys.readouterr().out

    for name, content in world.tree().items():
        (world.output / name).write_bytes(content[:-3])
    faults = gpubake.verify(tmp_path, device="cpu").faults
    assert len(faults) == len(world.tree())
    assert not [fault for fault in faults if "not what gpubake wrote" in fault]  # each was caught by its reader


def moved(frame):
    return frame._replace(offset=(frame.offset[0] + 1, frame.offset[1]))


def recoloured(frame):
    return frame._replace(pixels=frame.pixels ^ np.uint8([1, 0, 0, 0]))


def with_triangles(choose):
    return lambda frame: frame._replace(mesh=frame.mesh._replace(indices=choose(frame.mesh.indices)))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (moved, "another place"),
        (recoloured, "pixels are not those"),
        (with_triangles(lambda indices: indices[3:]), "no triangle covers all of the pixel"),
        (with_triangles(lambda indices: np.concatenate([indices, indices[:3]])), "triangles overlap"),
        (lambda frame: Frame(rgba(DISC), mesh=EMPTY_MESH), "no triangle covers"),
    ],
)
def test_a_wrong_frame_is_named(baked, capsys, harm, cause):
    sprite = decode_sprite((path := baked.output / "Art/a.png").read_bytes())
    sprite.directions[0][0] = harm(sprite.directions[0][0])
    path.write_bytes(encode_sprite(sprite))
    assert main(["verify", "--device", "cpu"]) == 1
    [line, _] = capsys.readouterr().err.splitlines()
    assert "a.png: direction 0, frame 0: " in line
    assert cause in line


def test_files_that_are_missing_altered_or_foreign(baked):
    (baked.output / "Art/b.frm").unlink()
    index = (baked.output / "Art/SpriteInfo/Art.foinfo").read_bytes()
    baked.write({"Baking/Art/c.json": "1", "Baking/Art/SpriteInfo/Art.foinfo": index.replace(b"= 100", b"= 101")})
    baked.write({"Baking/Art/notes.txt": "somebody's", "Baking/Art/d.fotxt-bin": "\1"})
    faults = gpubake.verify(device="cpu").faults
    causes = ["is not what gpubake wrote", "is missing", "is not a copy", "is cut short"]
    assert [cause in fault for cause, fault in zip(causes, faults, strict=True)] == [True] * 4


def test_a_tree_that_is_not_current_is_refused(baked):
    with pytest.raises(BakeError, match="AlphaThreshold changed, or it was baked with other options"):
        gpubake.verify(gpubake.load_project(overrides={"SpriteMesh.AlphaThreshold": "9"}))
    baked.write({"Art/new.json": ""})
    with pytest.raises(BakeError, match=r"new\.json is new"):
        gpubake.verify()
    with pytest.raises(BakeError, match="bake the project first"):
        gpubake.verify(gpubake.load_project(output="Elsewhere"))


def test_a_second_device_with_other_bytes_is_noticed(baked, monkeypatch):
    from gpubake.bakers.image import search

    real, second = search.search_meshes, devices.open_cpu()
    monkeypatch.setattr("gpubake.verification.rebake.run_on_device", lambda name, subject, work: work(second))
    assert (gpubake.verify().rebaked, gpubake.verify().faults) == (2, [])
    monkeypatch.setattr(
        search,
        "search_meshes",
        lambda alphas, own, on, _: real(alphas, own._replace(area_savings_weight=999) if on is second else own, on),
    )
    assert ["give different bytes" in fault for fault in gpubake.verify().faults] == [True, True]


def test_the_check_of_cover_agrees_with_shapely(check_bounds):
    check_bounds()
    chance, verdicts = np.random.default_rng(0), []
    for _ in range(300):
        alpha = np.zeros((7, 8), np.uint8)
        alpha[chance.integers(7), chance.integers(8)] = 255
        vertices = chance.integers(0, 22, (6, 2)).astype(np.uint16)
        vertices[3:5] = vertices[1::-1] if chance.random() < 0.7 else vertices[3:5]
        triangles = np.arange(6, dtype=np.uint16).reshape(2, 3)
        if not (areas := doubled_triangle_areas(vertices, triangles)).all():
            continue
        indices = np.where(areas[:, None] > 0, triangles, triangles[:, ::-1]).ravel()
        shapes = shapely.polygons(vertices[indices].reshape(2, 3, 2).astype(int) - 7)
        covered = shapely.covers(shapely.union_all(shapes), guard_band(alpha > 0)).all()
        baked = Frame(np.zeros((21, 21, 4), np.uint8), mesh=Mesh(vertices, indices, (8, 7), (-7, -7)))
        try:
            verdicts.append(check_mesh_cover(Frame(rgba(alpha)), baked, 0))
        except BakeError as error:
            verdicts.append("overlap" in str(error))
        overlap = shapely.intersection(*shapes).area
        if verdicts[-1] or overlap > 6:  # a sliver of an overlap need not fill any pixel
            assert overlap > 0
            assert verdicts[-1] is not None
        elif not overlap:
            assert (verdicts[-1] is None) == covered
    assert min(map(verdicts.count, (None, False, True))) > 10
