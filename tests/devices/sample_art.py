"""Sprites to bake on the fake card."""

from gpubake import devices
from gpubake.selftest import sprites
from tests.support.files import png, rgba

ART = {f"Art/{number}.png": png(rgba(alpha)) for number, alpha in enumerate(sprites.sample_frames(40, 24))}


def always_worth_a_gpu(monkeypatch):
    monkeypatch.setattr(devices, "GPU_WORTHWHILE_SECONDS", dict.fromkeys(devices.SUBJECTS, 0))
    monkeypatch.setattr(devices, "SELF_TEST_WORTHWHILE_SECONDS", 0)
