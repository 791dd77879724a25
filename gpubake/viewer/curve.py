"""Area drawn against triangles, for several values of `SpriteMesh.AreaSavingsWeight`.

A sample of the baked frames is meshed again. A few large frames hold most of the area and many small ones most of the
triangles, so a frame's chance is half by its size and half even, and it counts by the inverse (Horvitz and Thompson).
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.bakers.image.facts import MeshSettings
from gpubake.bakers.image.meshing import Fit, Mesher
from gpubake.devices import choose_device
from gpubake.formats.sprite_geometry import uncropped
from gpubake.pipeline.pool import map_shares
from gpubake.viewer.sheets import Card, read_baked

SAMPLE = 500
WEIGHTS = (4, 8, 16, 32, 64, 128, 256)

_Pick = tuple[str, int, float]  # a sprite, its frame, and how many frames that stands for


def _sample(cards: Sequence[Card]) -> list[_Pick]:
    """At even steps through the frames in the order of their sizes."""
    frames = sorted((size, card.row.name, at) for card in cards for at, size in enumerate(card.sizes))
    sizes = np.array([size for size, _, _ in frames])
    chances = np.clip(SAMPLE / 2 * (1 / len(frames) + sizes / sizes.sum()), len(frames) <= SAMPLE, 1)
    taken = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return sorted((*frames[at][1:], 1 / chances[at]) for at in taken)


def _cost(fit: Fit, pixels: int) -> tuple[float, ...]:
    """Triangles, area, and the same of a quad."""
    return (len(fit.mesh.indices) // 3, fit.area / 2, 2, pixels) if fit.mesh else (2, pixels, 2, pixels)


def trace_curve(
    root: Path, cards: Sequence[Card], settings: MeshSettings, device_name: str, threads: int
) -> dict[str, Any] | None:
    if not cards:
        return None
    picks, weights, device = _sample(cards), sorted({*WEIGHTS, settings.weight}), choose_device(device_name, 0)

    def work(share: Sequence[_Pick]) -> NDArray[np.float64]:
        read, sums = lru_cache(1)(partial(read_baked, root)), np.zeros((len(weights), 4))
        for name, at, count in share:
            pixels = uncropped(read(name).frames()[at]).pixels
            for row, weight in zip(sums, weights, strict=True):
                [fit] = Mesher(settings._replace(weight=weight)).fit([pixels], device)
                row += count * np.array(_cost(fit, pixels.size // 4))
        return sums

    sums, frames = np.sum(map_shares(work, picks, threads, fork=False), axis=0), sum(card.row.frames for card in cards)
    points = [
        {"weight": weight, "triangles": round(2 * frames * triangles / of_quads), "area": 100 * area / pixels}
        for weight, (triangles, area, of_quads, pixels) in zip(weights, sums.tolist(), strict=True)
    ]
    return {"points": points, "weight": settings.weight, "sample": len(picks), "frames": frames}
