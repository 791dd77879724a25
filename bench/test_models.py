"""Models: whole processes beside the engine's baker, with exact bounds; and the bounds stage on each backend."""

import os

import pytest

from bench.test_command import CONFIG, GPUBAKE, time_command
from gpubake.selftest.bounds import run_kernel, sample_tasks
from tests.support import fbx
from tests.support.files import write_tree
from tests.support.game import pack

_BEFORE = "Baking.ModelAttachmentMaxExtent = 50\n" + pack("Metadata", "Metadata", "Scripts")
MODELS = CONFIG.replace("= Image", "= ModelMesh ModelInfo").replace("[ResourcePack]", _BEFORE + "[ResourcePack]")
ACTIONS = 200


def anims(files):
    return "".join(f"Anim 1 {1000 + number} {file} Clip{number}\n" for number, file in enumerate(files))


def characters(count, vertices, clips):
    for number in range(count):
        yield f"{number}.fbx", fbx.fbx(*fbx.character(number, vertices, 24, clips))
        yield f"{number}.fo3d", f"Model {number}.fbx\n" + anims(["ModelFile"] * clips)


def wardrobe(bodies=10, weapons=100, suits=20):
    """Bodies that share a file for each clip, and a template of things to hold and to wear."""
    nodes, takes = fbx.character(0, 200, 24, ACTIONS)
    yield from ((f"anims/{take.name}.fbx", fbx.fbx(nodes[:-1], [take])) for take in takes)
    yield from ((f"weapon{n}.fbx", fbx.fbx([fbx.character(n, 300, 1, 0)[0][-1].rigid()])) for n in range(weapons))
    yield from ((f"suit{n}.fbx", fbx.fbx(fbx.character(0, 2000 + 100 * n, 24, 0)[0])) for n in range(suits))
    text = anims(f"anims/{take.name}.fbx" for take in takes)
    text += "".join(f"Layer 1 Value {n + 1} Attach weapon{n}.fbx Link Bone7 RotX {n}\n" for n in range(weapons))
    yield "TEMPLATE_All.fo3d", text + "".join(f"Layer 2 Value {n + 1} Attach suit{n}.fbx\n" for n in range(suits))
    for number in range(bodies):
        yield f"{number}.fbx", fbx.fbx(fbx.character(0, 3000 + 100 * number, 24, 0)[0])
        yield f"{number}.fo3d", f"Model {number}.fbx\nInclude TEMPLATE_All.fo3d"


def props(count, vertices):
    for number in range(count):
        body = fbx.character(number, vertices, 1, 0)[0][-1]
        lines = [f"v {x} {y} {z}" for x, y, z in body.points] + [f"f {a + 1} {b + 1} {c + 1}" for a, b, c in body.faces]
        yield f"{number}.obj", "\n".join(["o Prop", "s 1", *lines])
        yield f"{number}.fo3d", f"Model {number}.obj"


SETS = {
    "1 character": lambda: characters(1, 4000, 12),
    "32 characters": lambda: characters(32, 4000, 12),
    "6,000 vertices, 20 clips": lambda: characters(1, 6000, 20),
    "60,000 vertices, 20 clips": lambda: characters(1, 60_000, 20),
    "6,000 vertices, 200 clips": lambda: characters(1, 6000, ACTIONS),
    "60,000 vertices, 200 clips": lambda: characters(1, 60_000, ACTIONS),
    "wardrobe": wardrobe,
    "1,000 small props": lambda: props(1000, 200),
    "16 large props": lambda: props(16, 60_000),
}


@pytest.fixture(scope="module", params=SETS)
def project(request, tmp_path_factory):
    tags = "".join(f"///@ Enum CritterActionAnim Made{n} = {1000 + n}\n" for n in range(ACTIONS))
    files = {f"Art/{name}": content for name, content in SETS[request.param]()}
    write_tree(folder := tmp_path_factory.mktemp("models"), {"Game.fomain": MODELS, "Scripts/a.fos": tags, **files})
    return request.param, folder


def time_models(benchmark, project, command, rounds=5):
    benchmark.group, before = f"models: {project[0]}", os.times()
    time_command(benchmark, [*command, "-ApplyConfig", "Game.fomain"], project[1], rounds=rounds)
    benchmark.extra_info["CPU seconds"] = (sum(os.times()[2:4]) - sum(before[2:4])) / (rounds + (rounds > 1))
    assert (project[1] / "Baking/Art/ModelAnimationInfo.foinfo").exists()


@pytest.mark.parametrize("profile", ["2026.08", "2026.10"])
def test_gpubake(benchmark, project, backend, profile):
    options = ["--engine-profile", profile, "--set", "Baking.PreciseModelBounds=1", "--skip", "Metadata"]
    time_models(benchmark, project, [*GPUBAKE, "--device", backend[0], *options])


def test_engine(benchmark, project, request):
    engine = request.config.getoption("--engine-baker") or pytest.skip("no --engine-baker")
    time_models(benchmark, project, [os.path.join(request.config.invocation_params.dir, engine)], rounds=1)


@pytest.mark.parametrize("clips", [20, 200])
@pytest.mark.parametrize("vertices", [600, 6000, 60_000])
def test_bounds_stage(benchmark, backend, vertices, clips):
    benchmark.group = "models: the bounds stage"
    benchmark.pedantic(run_kernel, (sample_tasks(1, vertices, 30, clips, 1), backend[1]), rounds=5, warmup_rounds=1)
