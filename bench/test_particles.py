"""Whole processes on 200 generated Effekseer effects: gpubake, and the engine's baker."""

import os

import pytest

from bench.test_command import GPUBAKE, time_command
from tests.bakers.particle.test_effekseer import node, project
from tests.support.files import write_tree
from tests.support.game import pack

SETTINGS = "Baking.BakeOutput = Baking\nView.ScreenWidth = 1024\nView.ScreenHeight = 768\n"


def fountain(speed, children=""):
    velocity = {axis: {"Max": speed, "Min": -speed} for axis in "XYZ"}
    return node(
        children=children,
        CommonValues={"MaxGeneration__Value": 30, "Life": {"Max": 60, "Min": 40}},
        LocationValues={"Type": 1, "PVA__Velocity": velocity},
    )


@pytest.mark.parametrize("baker", ["gpubake", "engine"])
def test_particles(benchmark, request, tmp_path, baker):
    effects = {f"Fx/{index}.efkproj": project(*[fountain(index / 99, fountain(0.1))] * 3) for index in range(200)}
    write_tree(tmp_path, {"Game.fomain": SETTINGS + pack("Fx", "Particle"), **effects})
    command = GPUBAKE
    if baker == "engine":
        engine = request.config.getoption("--engine-baker") or pytest.skip("no --engine-baker")
        command = [os.path.join(request.config.invocation_params.dir, engine)]
    benchmark.group = "200 particle effects"
    time_command(benchmark, [*command, "-ApplyConfig", "Game.fomain"], tmp_path, rounds=3)
    assert len(list(tmp_path.glob("Baking/Fx/*.efk"))) == 200
