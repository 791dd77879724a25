"""All that can be proved about the kernels without a GPU, and the real check where there is one."""

import itertools
import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from gpubake import devices
from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.cli import main
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import DeviceError
from gpubake.kernels import dsl
from gpubake.kernels.cuda.cubins import CompileRequest, compile_kernel
from gpubake.kernels.cuda.simulator import Simulator
from gpubake.kernels.sprite.batch import STAGES, plan_frames, upload_frames
from gpubake.selftest.quick import self_test
from gpubake.selftest.sprites import count_differences, sample_frames
from tests.kernels.test_stages import Counting
from tests.support import cuda_compile, fbx, models, surfaces
from tests.support.files import png, read_tree, rgba, write_tree
from tests.support.game import pack
from tests.support.shapes import AWKWARD, SLIVER, dots, ring

ROOT = Path(__file__).parents[3]
FLOAT_KERNELS = ["bound_samples", "rasterize_row", "measure_texel", "smooth_thickness", "dilate_texel"]
COPYING_KERNELS = ["store_smoothed_thickness", "find_nearest_rows", "find_nearest_texels", "fill_from_nearest"]
OLDEST_CUDA = os.environ.get("GPUBAKE_TEST_CUDA_13_0_PYTHON")  # a Python whose environment has that CUDA's compilers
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


BLOCK_BARRIER = re.compile(r"\bbar(?:rier)?(?:\.cta)?\.(?:sync|red|arrive)")


def python(*arguments, program=sys.executable, **environment):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
    run = subprocess.run([program, *arguments], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def check_compiled(compiled):
    control = compiled.pop("control")["ptx"]
    assert INEXACT.search(control) and BLOCK_BARRIER.search(control)
    assert set(compiled) == {*(stage.__name__ for stage in STAGES), *FLOAT_KERNELS, *COPYING_KERNELS}
    for kernel in compiled.values():
        assert kernel["cubin"] == b"\x7fELF".hex()
        # A float4's `minimum` and `maximum` are never given NaN, and the sign of their zeros does not matter.
        assert INEXACT.findall(re.sub(r".*// of a float4", "", kernel["ptx"])) == []
        assert "bar.warp.sync" in kernel["ptx"]
        assert BLOCK_BARRIER.findall(kernel["ptx"]) == []
    assert "mul.rn.f64" in compiled["select_frame"]["ptx"]
    for name in FLOAT_KERNELS:
        assert "div.rn.f32" in compiled[name]["ptx"]
        assert not re.findall(r"(?:add|sub|mul|div|sqrt|setp)[\w.]*\.f64", compiled[name]["ptx"]), name


@needs_compiler
def test_every_kernel_compiles_from_empty_caches_to_a_cubin_with_exact_floats(tmp_path):
    by_capability = json.loads(python("-m", "tests.support.cuda_compile", "7.5", "9.0", NUMBA_CACHE_DIR=str(tmp_path)))
    assert list(by_capability) == ["7.5", "9.0"]
    for capability, compiled in by_capability.items():
        assert f".target sm_{capability.replace('.', '')}" in compiled["mask_frame"]["ptx"]
        check_compiled(compiled)


@pytest.mark.skipif(not OLDEST_CUDA, reason="GPUBAKE_TEST_CUDA_13_0_PYTHON is not set")
def test_the_same_with_cuda_13_0(tmp_path):
    said = python("-m", "tests.support.cuda_compile", "9.0", program=OLDEST_CUDA, NUMBA_CACHE_DIR=str(tmp_path))
    compiled = json.loads(said)["9.0"]
    assert "release 13.0," in compiled["measure_texel"]["ptx"]
    check_compiled(compiled)


@needs_compiler
def test_a_kernel_that_does_not_compile_is_named():
    with pytest.raises(DeviceError, match=r"the kernel untypable cannot be compiled: .*\S"):
        compile_kernel(CompileRequest(cuda_compile.untypable, np.int64, (1,), (9, 0)))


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


def test_verify_compares_the_simulator_with_the_cpu(game):
    files = {"Art/a.png": png(rgba(ring(20, 2))), "Art/a.fbx": fbx.fbx([fbx.box()]), "Art/a.fo3d": "Model a.fbx"}
    game.bake({"Game.fomain": "SpriteMesh.Enabled = True\n" + pack("Art", "Image ModelMesh ModelInfo"), **files})
    said = python("-m", "gpubake", "verify", NUMBA_ENABLE_CUDASIM="1")
    assert "Baked 2 files again on the CPU and the CUDA simulator" in said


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


def test_gpu_check_compares_and_times():
    said = python("-m", "gpubake", "devices", "--check", "--frames", "2", NUMBA_ENABLE_CUDASIM="1")
    assert said.count("the same bytes") == 7
    assert "on the CPU" in said
    assert "on the CUDA simulator" in said


def test_a_frame_that_is_abandoned_at_any_point_gets_the_cpu_bytes(monkeypatch):
    """The clock passes the deadline at its first reading, then at its second, and so on."""
    specks = np.zeros((20, 20), np.uint8)
    specks[[2, 5, 2, 17, 17], [2, 5, 17, 2, 17]] = 255  # the first two meet at a corner once they are guarded
    for in_time in itertools.count():
        readings = itertools.chain(itertools.repeat(0, in_time), itertools.repeat(dsl.INFINITE))
        monkeypatch.setattr(dsl, "clock", readings.__next__)
        simulator = Simulator(host := Counting())
        simulator.warp_size = 1
        assert count_differences([specks], MeshSettings(area_savings_weight=100), simulator, Cpu()) == 0
        if host.frames == 0:
            break
    assert in_time > 20


def test_all_lanes_abandon_a_frame_together():
    simulator = Simulator(host := Counting())
    simulator.item_seconds = 0
    assert count_differences(sample_frames(3, 24), MeshSettings(area_savings_weight=100), simulator, Cpu()) == 0
    assert host.frames == 3


def test_a_whole_warp_gives_the_cpu_bytes_in_launches_of_one_item():
    simulator = Simulator(host := Counting())
    simulator.warp_size = 32
    simulator.launch_seconds = 0
    self_test(simulator, "bakers")
    assert host.frames == 0


def test_a_launch_begins_no_item_once_its_time_is_up():
    simulator, alphas, finished = Simulator(Cpu()), sample_frames(5, 8), []
    launch = upload_frames(simulator, alphas, plan_frames(alphas, 8, 32.0), 0, 32.0)
    for simulator.launch_seconds in (0, 3600):
        simulator.launch(STAGES[0], *launch, on_progress=finished.append)
    assert finished[-6:] == [1, 2, 3, 4, 5, 5]


def test_real_gpu_gives_the_cpu_bytes():
    try:
        devices.describe_card()
    except DeviceError as error:
        pytest.skip(str(error))
    assert main(["devices", "--check", "--frames", "4000"]) == 0
