"""Each kernel stage, and the whole search with its triangulation, on one thread of each backend."""

import pytest

from bench.inputs import INPUTS, alphas
from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.bakers.image.search import search_meshes
from gpubake.kernels.sprite.batch import STAGES, plan_frames, upload_frames
from gpubake.kernels.sprite.layout import GPU_SPAN

SETTINGS = MeshSettings()


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.__name__)
@pytest.mark.parametrize("frames", INPUTS)
def test_stage(benchmark, backend, frames, stage):
    benchmark.group = f"stages: {frames}"
    _, device = backend
    plan = plan_frames(alphas(frames), SETTINGS.max_triangles, SETTINGS.area_savings_weight)
    if device.cpu_for_long_items and max(sum(alpha.shape) for alpha in alphas(frames)) > GPU_SPAN:
        pytest.skip("a GPU leaves these to the CPU")
    with device.reserve():
        launch = upload_frames(device, alphas(frames), plan, SETTINGS.alpha_threshold, SETTINGS.area_savings_weight)

        def run(*stages):
            for each in stages:
                device.launch(each, *launch)

        earlier = STAGES[: STAGES.index(stage)]
        benchmark.pedantic(run, (stage,), setup=lambda: run(*earlier), rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("frames", INPUTS)
def test_search(benchmark, backend, frames):
    benchmark.group = f"stages: {frames}"
    fits = benchmark.pedantic(search_meshes, (alphas(frames), SETTINGS, backend[1]), rounds=3, warmup_rounds=1)
    assert len(fits) == len(alphas(frames))
