"""Takes the Image baker's jobs from their sources to sprite containers, a batch at a time.

Sources are loaded until their frames fill a batch. The visible pixels of all those frames are counted, and their meshes
are searched for together. Then one sprite after another is cropped and encoded. So a device gets enough work at once,
while memory holds only one batch for each thread.

A *fit* is the result of that search for one frame: its mesh, or the reason why it has none. Areas are in pixels, but
*doubled*, so that those of triangles are whole numbers. A *component* is a connected set of visible pixels.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.image.crop import crop_to_mesh
from gpubake.bakers.image.frame_facts import EMPTY_FORM, MESH_FORM, QUAD_FORM, FrameFacts, FrameOutcome, SpriteFacts
from gpubake.bakers.image.load import load_sprite
from gpubake.bakers.image.mesh_choice import MeshCandidate, MeshSettings
from gpubake.bakers.image.mesh_fit import MeshFit
from gpubake.bakers.image.meshing import Mesher
from gpubake.bakers.image.visible_pixels import count_visible_pixels
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.sprite import ATLAS_SIDES, EMPTY_MESH, Frame, Mesh, Pixels, Sprite, encode_sprite
from gpubake.formats.sprite_info import encode_entry
from gpubake.kernels.device import Device

_BATCH_PIXELS_WITHOUT_MESHES = 1 << 18  # few enough to stay in the processor's cache
_MAX_DRAWN_SIDE = ATLAS_SIDES[-1]  # a frame must fit in the game's largest texture atlas
_CHANNELS = 4


class _LoadedBatch(NamedTuple):
    """The jobs of one batch, with their sources decoded."""

    sprites: deque[tuple[Job, Sprite]]
    pictures: list[Pixels]  # of the `frames()` of all those sprites, in order
    failures: list[Failed]  # the jobs whose sources could not be loaded


def _clear_pixel() -> Pixels:
    return np.zeros((1, 1, _CHANNELS), np.uint8)


class SpriteConverter:
    """Bakes the jobs of the Image baker. Several threads may use one converter at once."""

    def __init__(self, settings: MeshSettings, makes_meshes: bool, direction_count: int) -> None:
        """`direction_count` is the engine's: six, or eight on a square grid."""
        self._mesher = Mesher(settings) if makes_meshes else None
        self._alpha_threshold = settings.alpha_threshold
        self._direction_count = direction_count
        self._call_numbers = count()  # of `convert`

    def warm_up(self, device: Device) -> None:
        """Load or compile the machine code that converting needs, by running it on one clear pixel."""
        pictures = [_clear_pixel()]
        count_visible_pixels(pictures, self._alpha_threshold)
        if self._mesher:
            self._mesher.fit(pictures, device)

    def convert(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Yield one result for each job, though not in the jobs' order. A `Baked` has `SpriteFacts` as its facts."""
        # In a first bake the search takes longest to compile. So one thread starts with it, while others decode.
        if self._mesher and not device.is_gpu and next(self._call_numbers) == 0:
            self._mesher.fit([_clear_pixel()], device)

        remaining = deque(work)
        while remaining:
            yield from self._convert_batch(remaining, device)

    def _convert_batch(self, remaining: deque[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Take one batch of jobs from the front of `remaining`, and yield their results."""
        pixel_budget = device.batch_pixels if self._mesher else _BATCH_PIXELS_WITHOUT_MESHES
        batch = self._load_batch(remaining, pixel_budget)
        yield from batch.failures

        visible_counts = zip(*count_visible_pixels(batch.pictures, self._alpha_threshold), strict=True)
        fits = iter(self._mesher.fit(batch.pictures, device)) if self._mesher else None

        # The batch lets go of each sprite as it is encoded, so that sources and outputs are not all in memory at once.
        batch.pictures.clear()
        while batch.sprites:
            yield _finish_sprite(*batch.sprites.popleft(), visible_counts, fits)

    def _load_batch(self, remaining: deque[tuple[Job, Reader]], pixel_budget: int) -> _LoadedBatch:
        """Take jobs from the front of `remaining` and load them, until none is left or their pixels reach a budget."""
        batch = _LoadedBatch(sprites=deque(), pictures=[], failures=[])
        pixel_count = 0
        while remaining and pixel_count < pixel_budget:
            job, reader = remaining.popleft()
            try:
                sprite = load_sprite(job.source, reader, self._direction_count)
            except BakeError as error:
                batch.failures.append(Failed(job, str(error)))
                continue

            batch.sprites.append((job, sprite))
            longest_side = 0
            for frame in sprite.frames():
                batch.pictures.append(frame.pixels)
                height, width, _ = frame.pixels.shape
                pixel_count += width * height
                longest_side = max(longest_side, width, height)

            if longest_side > _MAX_DRAWN_SIDE:  # no failure, since a server's scripts can still read the picture
                warning = f"has a side of {longest_side:,} pixels; the game draws {_MAX_DRAWN_SIDE:,} at most"
                reader.warn(job.source, warning)
        return batch


def _finish_sprite(
    job: Job, sprite: Sprite, visible_counts: Iterator[tuple[int, int]], fits: Iterator[MeshFit] | None
) -> Baked | Failed:
    """Give a sprite's frames their meshes, in place, and encode it.

    `visible_counts` and `fits` run over the frames of the whole batch, and this takes one item of each for each of
    `sprite.frames()`. With meshes off, `fits` is None.
    """
    frame_facts = []
    for direction, frames in enumerate(sprite.directions):
        for index, frame in enumerate(frames):
            if isinstance(frame, int):  # it repeats an earlier frame
                continue

            source_pixels = frame.pixels.size // _CHANNELS
            if fits is None:
                outcome = _outcome_without_meshes(source_pixels)
            else:
                fit = next(fits)
                stored_frame = crop_to_mesh(frame, fit)
                frames[index] = stored_frame
                outcome = _outcome_of_fit(stored_frame, fit)

            visible_pixels, component_count = next(visible_counts)
            frame_facts.append(
                FrameFacts(
                    job.output, job.source, direction, index, source_pixels, visible_pixels, component_count, outcome
                )
            )

    try:
        content = encode_sprite(sprite)
        index_entry = encode_entry(job.source, job.output, sprite)
    except BakeError as error:
        return Failed(job, str(error))

    direction_count = len(sprite.directions)
    slot_count = direction_count * len(sprite.directions[0])  # the frames, with those that repeat an earlier one
    return Baked(job, content, entry=index_entry, facts=SpriteFacts(direction_count, slot_count, frame_facts))


@lru_cache(1024)  # the frames of an animation often have one size
def _outcome_without_meshes(source_pixels: int) -> FrameOutcome:
    return FrameOutcome(QUAD_FORM, source_pixels, 2 * source_pixels, quad_reason="disabled")


def _outcome_of_fit(stored_frame: Frame, fit: MeshFit) -> FrameOutcome:
    """What the report needs to know of a frame that `crop_to_mesh` has returned for this fit."""
    stored_pixels = stored_frame.pixels.size // _CHANNELS
    mesh = stored_frame.mesh

    if mesh is None:
        was_mesh_refused = fit.mesh is not None  # the search found one, but the frame could not be stored with it
        return FrameOutcome(
            QUAD_FORM,
            stored_pixels,
            doubled_drawn_area=2 * stored_pixels,
            dilated_component_count=fit.component_count,
            quad_reason="no_valid_candidate" if was_mesh_refused else fit.origin,
            rejected=fit.rejected,
        )

    if mesh is EMPTY_MESH:
        return FrameOutcome(EMPTY_FORM, stored_pixels, doubled_drawn_area=0, dilated_component_count=0)

    triangle_count = len(mesh.indices) // 3
    return FrameOutcome(
        MESH_FORM,
        stored_pixels,
        doubled_drawn_area=fit.doubled_area,
        dilated_component_count=fit.component_count,
        mesh=MeshCandidate(fit.origin, triangle_count, len(mesh.vertices), fit.doubled_area),
        padding=_widest_padding(mesh, fit.size),
    )


def _widest_padding(mesh: Mesh, stored_size: tuple[int, int]) -> int:
    """The most pixels by which a mesh, whose bounds have this width and height, reaches out of its source frame."""
    left, top = mesh.origin
    stored_width, stored_height = stored_size
    source_width, source_height = mesh.source_size
    return max(0, -left, -top, left + stored_width - source_width, top + stored_height - source_height)
