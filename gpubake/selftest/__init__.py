"""Compares a device with the CPU on everything that has a kernel."""

from gpubake.bakers.image.facts import MeshSettings
from gpubake.errors import ConfigError
from gpubake.kernels.device import Device
from gpubake.selftest import bounds, sprites


def quick_test(device: Device, cpu: Device) -> None:
    """Raise `ConfigError` unless it meshes three small frames, and bounds two small clips, exactly as the CPU does."""
    try:
        differing = sprites.count_differences(sprites.sample_frames(3, side=20), MeshSettings(weight=64), device, cpu)
        differing += bounds.count_differences(bounds.sample_tasks(1, 80, 3, 2, 0.1), device, cpu)
    except Exception as error:  # drivers and compilers fail in many ways
        raise ConfigError(f"{device.name} failed its self-test: {type(error).__name__}: {error}") from None
    if differing:
        raise ConfigError(f"{device.name} failed its self-test: {differing} of 5 results differ from the CPU's")
