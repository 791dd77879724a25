"""Area drawn against triangles, for several values of `SpriteMesh.AreaSavingsWeight`.

A sample of the baked frames is meshed again. A few large frames hold most of the area and many small ones most of the
triangles, so a frame's chance is half by its size and half even, and it counts by the inverse (Horvitz and Thompson).
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.bakers.image.facts import MeshSettings
from gpubake.bakers.image.meshing import Mesher, MeshFit
from gpubake.devices import run_on_device
from gpubake.formats.sprite import Pixels
from gpubake.formats.sprite_geometry import uncropped
from gpubake.kernels.device import Device
from gpubake.pipeline.baking.pool import map_batches
from gpubake.viewer.sheets import SpriteCard, read_baked

SAMPLE = 500
WEIGHTS = (4, 8, 16, 32, 64, 128, 256)

_Pick = tuple[str, int, float]  # a sprite, its frame, and how many frames that stands for


def _sample(cards: Sequence[SpriteCard]) -> list[_Pick]:
    """At even steps through the frames in the order of their sizes."""
    frames = sorted((size, card.row.name, at) for card in cards for at, size in enumerate(card.sizes))
    sizes = np.array([size for size, _, _ in frames])
    chances = np.clip(SAMPLE / 2 * (1 / len(frames) + sizes / sizes.sum()), len(frames) <= SAMPLE, 1)
    taken = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return sorted((*frames[at][1:], 1 / chances[at]) for at in taken)


def _batches(root: Path, picks: Sequence[_Pick], most_pixels: int) -> Iterator[tuple[list[Pixels], list[float]]]:
    """The picked frames as they were drawn, a launch's worth at a time, with how many frames each stands for."""
    read = lru_cache(1)(partial(read_baked, root))
    frames: list[Pixels] = []
    counts: list[float] = []
    for name, at, count in picks:
        frames.append(uncropped(read(name).frames()[at]).pixels)
        counts.append(count)
        if sum(pixels.size for pixels in frames) >= 4 * most_pixels:
            yield frames, counts
            frames, counts = [], []
    yield frames, counts


def _cost(fit: MeshFit, pixels: int) -> tuple[float, ...]:
    """Triangles, area, and the same of a quad."""
    return (len(fit.mesh.indices) // 3, fit.area / 2, 2, pixels) if fit.mesh else (2, pixels, 2, pixels)


def trace_curve(
    root: Path, cards: Sequence[SpriteCard], settings: MeshSettings, device_name: str, threads: int
) -> dict[str, Any] | None:
    if not cards:
        return None
    picks = _sample(cards)
    weights = sorted({*WEIGHTS, settings.weight})

    def work(device: Device, share: Sequence[_Pick]) -> NDArray[np.float64]:
        sums = np.zeros((len(weights), 4))
        for frames, counts in _batches(root, share, device.batch_pixels):
            for row, weight in zip(sums, weights, strict=True):
                fits = Mesher(settings._replace(weight=weight)).fit(frames, device)
                for fit, pixels, count in zip(fits, frames, counts, strict=True):
                    row += count * np.array(_cost(fit, pixels.size // 4))
        return sums

    shares = run_on_device(
        device_name, "bakers", lambda device: map_batches(partial(work, device), picks, threads, fork=False)
    )
    sums = np.sum(shares, axis=0)
    frames = sum(card.row.frames for card in cards)
    points = [
        {"weight": weight, "triangles": round(2 * frames * triangles / of_quads), "area": 100 * area / pixels}
        for weight, (triangles, area, of_quads, pixels) in zip(weights, sums.tolist(), strict=True)
    ]
    return {"points": points, "weight": settings.weight, "sample": len(picks), "frames": frames}
