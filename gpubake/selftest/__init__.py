"""Compares a device with the CPU on everything that has a kernel."""

from collections.abc import Callable, Collection

from gpubake.errors import ConfigError
from gpubake.kernels.device import Device


def _test_bakers(device: Device, cpu: Device) -> int:
    """Three small frames, and two small clips."""
    from gpubake.bakers.image.facts import MeshSettings
    from gpubake.selftest import bounds, sprites

    differing = sprites.count_differences(sprites.sample_frames(3, side=20), MeshSettings(weight=64), device, cpu)
    return differing + bounds.count_differences(bounds.sample_tasks(1, 80, 3, 2, 0.1), device, cpu)


def _test_mesh_maps(device: Device, cpu: Device) -> int:
    """All nine of a small mesh."""
    from gpubake.selftest import maps

    return maps.count_differences(next(maps.sample_bakes(6, 8))[1], device, cpu)


TESTS: dict[str, Callable[[Device, Device], int]] = {"bakers": _test_bakers, "mesh maps": _test_mesh_maps}


def quick_test(device: Device, cpu: Device, subjects: Collection[str] = ()) -> None:
    """Raise `ConfigError` unless it gives exactly the CPU's results. `subjects` are some of TESTS; none means all."""
    try:
        differing = sum(TESTS[subject](device, cpu) for subject in subjects or TESTS)
    except Exception as error:  # drivers and compilers fail in many ways
        raise ConfigError(f"{device.name} failed its self-test: {type(error).__name__}: {error}") from None
    if differing:
        raise ConfigError(f"{device.name} failed its self-test: {differing} results differ from the CPU's")
