"""All that can be proved about CUDA without a GPU, and the real check where there is one."""

import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from gpubake import devices
from gpubake.cli import main
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import ConfigError
from gpubake.kernels.sprite.batch import STAGES
from gpubake.selftest import quick_test
from gpubake.selftest.sprites import sample_frames
from tests import fbx, models, surfaces
from tests.files import DOT, PACK, png, read_tree, rgba, write_tree
from tests.game import pack
from tests.shapes import AWKWARD, SLIVER, dots, ring

ROOT = Path(__file__).parents[1]
MAP_KERNELS = ["complete_normals", "measure_curvature", "make_tangents", "average_normals"]
MAP_KERNELS += ["cover_row", "measure_texel", "pad_texel"]
needs_compiler = pytest.mark.skipif(
    find_spec("numba_cuda") is None and not os.environ.get("CI"), reason="numba-cuda is not installed"
)

# Fused or approximate; without a rounding mode, and so free to be fused later; atomic; or loose about NaN and zero,
# which a bound that is a constant is not, unless it is an upper one of 0.
INEXACT = re.compile(
    r"\b(?:(?:fma|mad|atom|red)\.[\w.]*f(?:16|32|64)|(?:add|sub|mul)(?:\.sat)?\.f(?:32|64)"
    r"|(?:min|max)\.[\w.]*f\d\d\s+%\w+, %\w+, %|min\.f\d\d[^;]*0[fd][08]0+;"
    r"|\w+\.[\w.]*(?:approx|full|ftz)[\w.]*)"
)


def python(*arguments, **environment):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
    run = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@needs_compiler
@pytest.mark.parametrize("capability", ["7.5", "9.0"])
def test_every_kernel_compiles_to_a_cubin_with_exact_floats(capability, tmp_path):
    compiled = json.loads(python("-m", "tests.cuda_compile", *capability.split("."), NUMBA_CACHE_DIR=str(tmp_path)))
    assert INEXACT.search(compiled.pop("approximate_control")["ptx"])
    assert list(compiled) == [*(stage.__name__ for stage in STAGES), "bound_samples", *MAP_KERNELS]
    for kernel in compiled.values():
        assert kernel["cubin"] == b"\x7fELF".hex()
        assert kernel["announced"]
        assert not kernel["lto"]
        assert not kernel["has_cpu_flags"]
        assert INEXACT.findall(kernel["ptx"]) == []
        assert "bar.warp.sync" in kernel["ptx"]
        assert not re.search(r"\bbar(rier)?(\.cta)?\.sync", kernel["ptx"])
    assert "mul.rn.f64" in compiled["select_frame"]["ptx"]
    for name in ("bound_samples", *MAP_KERNELS):
        assert "div.rn.f32" in compiled[name]["ptx"]
        assert not re.findall(r"(?:add|sub|mul|div|sqrt|setp)[\w.]*\.f64", compiled[name]["ptx"]), name


@needs_compiler
@pytest.mark.parametrize("setting", ["AreaSavingsWeight=100", "MaxTriangles=2"])
def test_simulator_bakes_the_cpu_bytes_with_several_lanes(setting, tmp_path):
    many_specks = dots((90, 90), *((x, y) for x in range(1, 60, 5) for y in range(1, 60, 5)))
    alphas = [*sample_frames(3, 24, seed=5), ring(40, 1) | dots((40, 40), (20, 20)), SLIVER[::2, ::2], many_specks]
    alphas += [AWKWARD["guard bands that meet at a corner across words"], AWKWARD["1x1"], SLIVER[:3, :3]]
    write_tree(tmp_path, {f"Art/{index}.png": png(rgba(alpha)) for index, alpha in enumerate(alphas)})
    arguments = ["Art", "--set", f"SpriteMesh.{setting}", "--output"]
    assert main([*arguments, "Cpu", "--device", "cpu"]) == 0
    said = python("-m", "gpubake", *arguments, "Gpu", "--device", "cuda", NUMBA_ENABLE_CUDASIM="1")
    assert "on the CUDA simulator" in said
    assert read_tree(tmp_path / "Gpu") == read_tree(tmp_path / "Cpu")


@needs_compiler
@pytest.mark.parametrize("option", ["--set=Baking.PreciseModelBounds=1", "--jobs=1", "--engine-profile=2026.08"])
def test_simulator_bakes_the_cpu_bytes_of_models(option, tmp_path):
    nodes, takes = fbx.character(vertices=90, bones=3, clips=1, keys=3)
    text = "Model a.fbx Anim 1 1 ModelFile ~Clip0\nLayer 1 Value 1 Attach b.fbx Link Bone2 RotX 30"
    files = {"Art/a.fbx": fbx.fbx(nodes, takes), "Art/b.fbx": fbx.fbx([fbx.box()]), "Art/a.fo3d": text}
    write_tree(tmp_path, {"Game.fomain": models.PACK, **files})
    assert main([option, "--output", "Cpu", "--device", "cpu"]) == 0
    said = python("-m", "gpubake", option, "--output", "Gpu", "--device", "cuda", NUMBA_ENABLE_CUDASIM="1")
    assert "on the CUDA simulator" in said
    assert read_tree(tmp_path / "Gpu") == read_tree(tmp_path / "Cpu")


@needs_compiler
def test_verify_compares_the_simulator_with_the_cpu(game):
    files = {"Art/a.png": png(rgba(ring(20, 2))), "Art/a.fbx": fbx.fbx([fbx.box()]), "Art/a.fo3d": "Model a.fbx"}
    game.bake({"Game.fomain": "SpriteMesh.Enabled = True\n" + pack("Art", "Image ModelMesh ModelInfo"), **files})
    said = python("-m", "gpubake", "verify", NUMBA_ENABLE_CUDASIM="1")
    assert "Baked 2 files again on the CPU and the CUDA simulator" in said


@needs_compiler
def test_simulator_bakes_the_cpu_bytes_of_mesh_maps():
    low = [surfaces.cube(name="box_low"), surfaces.floor(z=-1.1, name="floor_low").at((1, 0), (1.5, 0.5))]
    high = [surfaces.ball(1.2, 24, name="box_high").but(normals=None), surfaces.floor(2, -1.2, name="floor_high")]
    files = str(surfaces.save("low.obj", low)), "--high", str(surfaces.save("high.obj", high))
    arguments = ["mesh-maps", "bake", *files, "--resolution=7", "--bits=16", "--udim", "--merge", "--match-names"]
    assert main([*arguments, "--project", "Cpu", "--device", "cpu"]) == 0
    said = python("-m", "gpubake", *arguments, "--project", "Gpu", "--device", "cuda", NUMBA_ENABLE_CUDASIM="1")
    assert "Baked 18 maps" in said and "on the CUDA simulator" in said
    on_cpu, on_gpu = ({path.name: path.read_bytes() for path in Path(side).rglob("*.png")} for side in ("Cpu", "Gpu"))
    assert on_gpu == on_cpu


@needs_compiler
def test_gpu_check_compares_and_times():
    said = python("-m", "gpubake", "devices", "--check", "--frames", "2", NUMBA_ENABLE_CUDASIM="1")
    assert said.count("the same bytes") == 7
    assert "on the CPU" in said
    assert "on the CUDA simulator" in said


def test_real_gpu_gives_the_cpu_bytes():
    try:
        devices.open_cuda.__wrapped__()
    except ConfigError as error:
        assert "self-test" not in str(error)
        pytest.skip(str(error))
    assert main(["devices", "--check", "--frames", "4000"]) == 0


class Wrong(Cpu):
    name = "a faulty GPU"

    def upload(self, array):
        return array[::-1].copy() if array.dtype == "uint8" else array


class Imprecise(Wrong):
    def upload(self, array):
        return array * array.dtype.type(1.000001) if array.dtype == "float32" else array


@pytest.mark.parametrize("faulty", [Wrong, Imprecise])
def test_self_test_refuses_a_device_that_differs(faulty):
    quick_test(Cpu(), Cpu())
    with pytest.raises(ConfigError, match="a faulty GPU failed its self-test"):
        quick_test(faulty(), Cpu())


def test_self_test_covers_mesh_maps():
    with pytest.raises(ConfigError, match="results differ"):
        quick_test(Imprecise(), Cpu(), ["mesh maps"])


@pytest.mark.parametrize("faulty", [Wrong, Imprecise])
def test_gpu_check_fails_on_a_device_that_differs(faulty, monkeypatch, capsys):
    monkeypatch.setattr(devices, "open_cuda", lambda *_: faulty())
    assert main(["devices", "--check", "--frames", "8"]) == 1
    assert "DIFFER" in capsys.readouterr().out


@pytest.fixture
def no_gpu(monkeypatch):
    def refuse():
        raise ConfigError("the reason")

    monkeypatch.setattr(devices, "_find_cuda", refuse)


def test_cuda_never_falls_back(no_gpu, bake):
    result = bake({"Art/a.png": DOT}, "--device", "cuda")
    assert (result.code, result.tree) == (2, {})
    assert "the reason" in result.err


def test_devices_says_why_not(no_gpu, capsys):
    assert main(["devices"]) == 0
    assert "cuda: not usable: the reason" in capsys.readouterr().out


def test_auto_takes_a_working_gpu_only_for_enough_meshing(bake, monkeypatch):
    monkeypatch.setattr(devices, "open_cuda", lambda *_: Wrong())
    files, meshes = {"Art/a.png": DOT}, "SpriteMesh.Enabled = True\n" + PACK
    assert "on CPU" in bake(files, config=meshes).out
    monkeypatch.setattr(devices, "GPU_WORTHWHILE", 1)
    assert "on CPU" in bake(files).out
    assert "on a faulty GPU" in bake(files, config=meshes).out


def test_auto_says_why_it_stays_on_the_cpu(no_gpu, bake, monkeypatch):
    monkeypatch.setattr(devices, "GPU_WORTHWHILE", 1)
    result = bake({"Art/a.png": DOT}, "--set", "SpriteMesh.Enabled=1")
    assert result.code == 0
    assert "the reason" in result.err
