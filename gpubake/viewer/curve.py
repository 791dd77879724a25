"""Estimates the area drawn and the triangles used for several values of `SpriteMesh.AreaSavingsWeight`.

That *weight* is how many triangles a frame's whole area is worth. The preview page plots the estimates as a curve.

Meshing a whole game once for each weight would take too long, so a sample of the baked frames is meshed again. A few
large frames hold most of the area, and many small ones most of the triangles. To estimate both well, a frame's chance
of being sampled is half in proportion to its size, and half the same for all. A sampled frame then stands for
1 / chance frames (Horvitz and Thompson, 1952). Nothing is random, so one bake always gives one curve.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.bakers.image.mesh_fit import MeshFit
from gpubake.bakers.image.meshing import Mesher
from gpubake.devices import run_on_device
from gpubake.formats.sprite import Pixels
from gpubake.formats.sprite_geometry import uncropped
from gpubake.kernels.device import Device
from gpubake.viewer.cards import SpriteCard, read_baked_sprite
from gpubake.workers.pool import map_batches

SAMPLE_SIZE = 500
"""About how many frames are meshed again. A bake with no more than this is meshed whole, and its curve is exact."""

WEIGHTS = (4, 8, 16, 32, 64, 128, 256)
"""The weights that every curve has a point for. The project's own weight is added to them."""

_TRIANGLES_PER_QUAD = 2
_MIN_LAUNCH_PIXELS = 1 << 16  # fewer are not worth sharing among threads


class CurvePoint(TypedDict):
    """What the bake would draw with one weight."""

    weight: float
    triangles: int  # in all frames
    area: float  # in percent of what quads would draw


class WeightCurve(TypedDict):
    """The data of the page's Weight tab."""

    points: list[CurvePoint]  # by rising weight
    weight: float  # the project's own
    sample: int  # how many frames were meshed
    frames: int  # how many the bake has, not counting those that repeat another frame


class _SampledFrame(NamedTuple):
    sprite_name: str
    frame_index: int  # into `Sprite.frames`
    pixel_count: int  # of its source
    multiplicity: float  # how many of the bake's frames it stands for


class _DrawCost(NamedTuple):
    """What it takes to draw one or more frames with their meshes, and as quads. Areas are in pixels."""

    triangles: float
    area: float
    triangles_as_quads: float
    area_as_quads: float


def estimate_curve(
    output_tree: Path, cards: Sequence[SpriteCard], settings: MeshSettings, device_name: str, threads: int
) -> WeightCurve | None:
    """Estimate the curve of some sprites, each given by its *card* on the preview page. None if there are none.

    `settings` are the project's, of which only the weight is varied. `device_name` is the value of `--device`.
    """
    if not cards:
        return None
    sample = _sample_frames(cards)
    weights = sorted({*WEIGHTS, settings.area_savings_weight})
    settings_by_point = [settings._replace(area_savings_weight=weight) for weight in weights]

    def mesh_sample(device: Device) -> list[NDArray[np.float64]]:
        sum_launches = partial(_sum_costs, output_tree, settings_by_point, device)
        return map_batches(sum_launches, _divide_into_launches(sample, device, threads), threads)

    costs_by_batch = run_on_device(device_name, "bakers", mesh_sample)
    total_costs = [_DrawCost._make(row) for row in np.sum(costs_by_batch, axis=0).tolist()]

    frame_count = sum(card.figures.frame_count for card in cards)
    points = [_make_point(weight, cost, frame_count) for weight, cost in zip(weights, total_costs, strict=True)]
    return {"points": points, "weight": settings.area_savings_weight, "sample": len(sample), "frames": frame_count}


def _make_point(weight: float, cost: _DrawCost, frame_count: int) -> CurvePoint:
    """Turn an estimated cost into a point. Only its ratios to quads are used, in which errors of the sample cancel."""
    exact_triangles_as_quads = _TRIANGLES_PER_QUAD * frame_count
    return {
        "weight": weight,
        "triangles": round(exact_triangles_as_quads * cost.triangles / cost.triangles_as_quads),
        "area": 100 * cost.area / cost.area_as_quads,
    }


def _sample_frames(cards: Sequence[SpriteCard]) -> list[_SampledFrame]:
    """Choose about `SAMPLE_SIZE` frames, spread evenly over all sizes. They are returned sprite by sprite."""
    frames_by_size = sorted(
        (pixel_count, card.figures.name, frame_index)
        for card in cards
        for frame_index, pixel_count in enumerate(card.source_pixels_by_frame)
    )
    frame_count = len(frames_by_size)
    pixel_counts = np.array([pixel_count for pixel_count, _, _ in frames_by_size])
    if frame_count <= SAMPLE_SIZE:
        chances = np.ones(frame_count)
    else:
        chances = np.minimum(SAMPLE_SIZE / 2 * (1 / frame_count + pixel_counts / pixel_counts.sum()), 1)

    # Systematic sampling: a frame is taken whenever the running sum of the chances rounds to a new whole number.
    taken_so_far = np.floor(np.cumsum(chances) + 0.5)
    sample = []
    for position in np.flatnonzero(np.diff(taken_so_far, prepend=0)):
        pixel_count, sprite_name, frame_index = frames_by_size[position]
        sample.append(_SampledFrame(sprite_name, frame_index, pixel_count, multiplicity=1 / chances[position]))
    return sorted(sample)


def _divide_into_launches(sample: Sequence[_SampledFrame], device: Device, threads: int) -> list[list[_SampledFrame]]:
    """Divide the sample into as few launches as the device takes. On the CPU, a launch has only one thread."""
    launch_pixels = device.batch_pixels
    if not device.is_gpu:
        pixels_per_thread = sum(sampled.pixel_count for sampled in sample) // threads
        launch_pixels = min(launch_pixels, max(pixels_per_thread, _MIN_LAUNCH_PIXELS))

    launches: list[list[_SampledFrame]] = []
    room = 0
    for sampled in sample:
        if room <= 0:
            launches.append([])
            room = launch_pixels
        launches[-1].append(sampled)
        room -= sampled.pixel_count
    return launches


def _sum_costs(
    output_tree: Path,
    settings_by_point: Sequence[MeshSettings],
    device: Device,
    launches: Sequence[Sequence[_SampledFrame]],
) -> NDArray[np.float64]:
    """Mesh some sampled frames with each of the settings, and sum the costs of all the frames that they stand for.

    Returns (len(settings_by_point), 4): for each of the settings, the fields of a `_DrawCost`.
    """
    read_sprite = lru_cache(maxsize=1)(partial(read_baked_sprite, output_tree))  # a sprite's frames come together
    sums = np.zeros((len(settings_by_point), len(_DrawCost._fields)))
    for launch in launches:
        frames = (read_sprite(sampled.sprite_name).frames()[sampled.frame_index] for sampled in launch)
        pictures = [uncropped(frame).pixels for frame in frames]
        for point_index, settings in enumerate(settings_by_point):
            fits = Mesher(settings).fit(pictures, device)
            for fit, picture, sampled in zip(fits, pictures, launch, strict=True):
                sums[point_index] += sampled.multiplicity * np.array(_draw_cost(fit, picture))
    return sums


def _count_pixels(picture: Pixels) -> int:
    return picture.size // 4


def _draw_cost(fit: MeshFit, picture: Pixels) -> _DrawCost:
    """The cost of one frame, which is drawn with the mesh in `fit`, or as a quad if that has none."""
    pixel_count = _count_pixels(picture)
    if fit.mesh is None:
        return _DrawCost(_TRIANGLES_PER_QUAD, pixel_count, _TRIANGLES_PER_QUAD, pixel_count)
    mesh_area = fit.doubled_area / 2  # a fit has twice the area, which is a whole number
    return _DrawCost(len(fit.mesh.indices) // 3, mesh_area, _TRIANGLES_PER_QUAD, pixel_count)
