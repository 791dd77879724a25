"""Takes source images to containers in batches: load, measure, mesh, crop, encode."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.image.census import take_census
from gpubake.bakers.image.crop import apply_fit
from gpubake.bakers.image.facts import FrameFacts, MeshSettings, SpriteFacts
from gpubake.bakers.image.load import load_sprite
from gpubake.bakers.image.meshing import Mesher, MeshFit
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.sprite import ATLAS_SIDES, EMPTY_MESH, Frame, Sprite, encode_sprite
from gpubake.formats.sprite_info import encode_entry
from gpubake.kernels.device import Device

_PIXELS_WITHOUT_MESHES = 1 << 18  # in a batch: few enough to stay in the processor's cache


def _outcome(frame: Frame, fit: MeshFit, pixels: int) -> tuple[object, ...]:
    """The fields of `FrameFacts` from `canvas` on, for a frame that `fit` was applied to."""
    mesh = frame.mesh
    if mesh is None:
        reason = fit.origin if fit.mesh is None else "no_valid_candidate"
        return pixels, 2 * pixels, "quad", reason, fit.components, 0, 0, 0, fit.rejected
    if mesh is EMPTY_MESH:
        return pixels, 0, "empty", fit.origin, 0
    (left, top), (width, height), (source_width, source_height) = mesh.origin, fit.size, mesh.source_size
    padding = max(0, -left, -top, left + width - source_width, top + height - source_height)
    triangles, vertices = len(mesh.indices) // 3, len(mesh.vertices)
    return width * height, fit.area, "mesh", fit.origin, fit.components, triangles, vertices, padding


def _encode(
    job: Job, sprite: Sprite, census: Iterator[tuple[int, int]], fits: Iterator[MeshFit] | None
) -> Baked | Failed:
    """Takes an item of `census` and of `fits` for each of `sprite.frames()`. There are no fits when meshes are off."""
    facts = []
    for direction, frames in enumerate(sprite.directions):
        for index, frame in enumerate(frames):
            if not isinstance(frame, int):
                pixels = frame.pixels.size // 4
                outcome: tuple[object, ...] = (pixels, 2 * pixels)
                if fits is not None:
                    frames[index] = fitted = apply_fit(frame, fit := next(fits))
                    outcome = _outcome(fitted, fit, pixels)
                known = (job.output, job.source, direction, index, pixels, *next(census))
                facts.append(FrameFacts(*known, *outcome))  # type: ignore[arg-type]
    try:
        content, entry = encode_sprite(sprite), encode_entry(job.source, job.output, sprite)
    except BakeError as error:
        return Failed(job, str(error))
    directions = len(sprite.directions)
    return Baked(job, content, entry=entry, facts=SpriteFacts(directions, directions * len(frames), facts))


class SpriteConverter:
    """Threads may share one."""

    def __init__(self, settings: MeshSettings, meshes: bool, directions: int) -> None:
        self._mesher = Mesher(settings) if meshes else None
        self._threshold, self._directions = settings.threshold, directions

    def warm_up(self, device: Device) -> None:
        take_census(frames := [np.zeros((1, 1, 4), np.uint8)], 0)
        if self._mesher:
            self._mesher.fit(frames, device)

    def convert(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        remaining = deque(work)
        while remaining:
            yield from self._convert_batch(remaining, device)

    def _convert_batch(self, work: deque[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Take jobs from `work` until their frames fill a launch."""
        sprites: deque[tuple[Job, Sprite]] = deque()
        frames = []
        room = 4 * (device.batch_pixels if self._mesher else _PIXELS_WITHOUT_MESHES)
        while work and room > 0:
            job, reader = work.popleft()
            try:
                sprites.append((job, load_sprite(job.source, reader, self._directions)))
            except BakeError as error:
                yield Failed(job, str(error))
            else:
                longest = 0
                for frame in sprites[-1][1].frames():
                    frames.append(frame.pixels)
                    room -= frame.pixels.size
                    longest = max(longest, *frame.pixels.shape)
                if longest > ATLAS_SIDES[-1]:  # a server's scripts can still read it
                    reader.warn(
                        job.source, f"has a side of {longest:,} pixels; the game draws {ATLAS_SIDES[-1]:,} at most"
                    )
        census = iter(take_census(frames, self._threshold))
        fits = iter(self._mesher.fit(frames, device)) if self._mesher else None
        frames.clear()
        while sprites:
            yield _encode(*sprites.popleft(), census, fits)
