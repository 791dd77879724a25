"""Each kernel stage, and the whole search with its triangulation, on one thread of each backend."""

import pytest

from bench.inputs import INPUTS, alphas
from gpubake.bakers.image.facts import MeshSettings
from gpubake.bakers.image.search import search
from gpubake.kernels.sprite.batch import STAGES, plan_frames, upload
from gpubake.kernels.sprite.layout import GPU_SPAN

SETTINGS = MeshSettings()


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.__name__)
@pytest.mark.parametrize("frames", INPUTS)
def test_stage(benchmark, backend, frames, stage):
    benchmark.group = f"stages: {frames}"
    _, device = backend
    plan = plan_frames(alphas(frames), SETTINGS.max_triangles, SETTINGS.weight)
    if device.cpu_for_long_items and max(sum(alpha.shape) for alpha in alphas(frames)) > GPU_SPAN:
        pytest.skip("a GPU leaves these to the CPU")
    with device.reserve():
        launch = upload(device, alphas(frames), plan, SETTINGS.threshold, SETTINGS.weight)

        def run(*stages):
            for each in stages:
                device.launch(each, *launch)

        earlier = STAGES[: STAGES.index(stage)]
        benchmark.pedantic(run, (stage,), setup=lambda: run(*earlier), rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("frames", INPUTS)
def test_search(benchmark, backend, frames):
    benchmark.group = f"stages: {frames}"
    fits = benchmark.pedantic(search, (alphas(frames), SETTINGS, backend[1]), rounds=3, warmup_rounds=1)
    assert len(fits) == len(alphas(frames))
