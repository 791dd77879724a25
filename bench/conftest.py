from pathlib import Path

import pytest

from gpubake.devices import open_cpu, open_cuda
from gpubake.errors import ConfigError


def pytest_addoption(parser):
    parser.addoption("--engine-baker", metavar="EXE", help="the engine's baker, to time beside gpubake")
    parser.addoption("--art", metavar="DIR", help="a folder of real art, to bake besides the generated sets")
    parser.addoption("--meshes", nargs=2, type=Path, metavar=("LOW", "HIGH"), help="a real pair, to bake mesh maps of")


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def backend(request):
    """The name of a device, and the device."""
    try:
        return request.param, open_cuda() if request.param == "cuda" else open_cpu()
    except ConfigError as error:
        pytest.skip(str(error))
