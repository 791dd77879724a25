"""Image: pictures and animations to sprite containers, with silhouette meshes if the settings ask for them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gpubake.bakers.base import Baked, Failed, Job, Parts, Reader
from gpubake.bakers.image.crop import apply_fit
from gpubake.bakers.image.load import EXTENSIONS, load_sprite, output_name
from gpubake.bakers.image.meshing import Fit, Mesher, MeshSettings
from gpubake.errors import BakeError
from gpubake.formats.sprite import Sprite, encode_sprite
from gpubake.formats.sprite_info import encode_entry, encode_index
from gpubake.kernels.device import Device
from gpubake.project.settings import Settings
from gpubake.project.sources import extension


def _encode(job: Job, sprite: Sprite, fits: Sequence[Fit] | None) -> Baked | Failed:
    """`fits` has one for each of `sprite.frames()`; None when meshes are off."""
    frames = sprite.frames()
    quad_area = area = 2 * sum(frame.pixels.size for frame in frames) // 4
    triangles = 2 * len(frames)
    if fits is not None:
        remaining = iter(fits)
        for direction in sprite.directions:
            for index, frame in enumerate(direction):
                if not isinstance(frame, int):
                    fit = next(remaining)
                    direction[index] = fitted = apply_fit(frame, fit)
                    if fitted.mesh is not None:
                        area += fit.area - frame.pixels.size // 2
                        triangles += len(fitted.mesh.indices) // 3 - 2
    counts = Counter(frames=len(frames), quad_area=quad_area, area=area, triangles=triangles)
    try:
        return Baked(job, encode_sprite(sprite), counts, encode_entry(job.source, job.output, sprite))
    except BakeError as error:
        return Failed(job, str(error))


class ImageBaker:
    def __init__(self, settings: Settings) -> None:
        self._mesher = Mesher(MeshSettings.read(settings))
        self.uses_kernels = settings.flag("SpriteMesh.Enabled")

    def jobs(self, names: Iterable[str]) -> Iterator[Job]:
        return (Job(name, output_name(name)) for name in names if extension(name) in EXTENSIONS)

    def bake(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        waiting: list[tuple[Job, Sprite]] = []
        pixels = 0
        for job, reader in work:
            try:
                sprite = load_sprite(job.source, reader)
            except BakeError as error:
                yield Failed(job, str(error))
                continue
            if not self.uses_kernels:
                yield _encode(job, sprite, None)
                continue
            waiting.append((job, sprite))
            pixels += sum(frame.pixels.size for frame in sprite.frames()) // 4
            if pixels >= device.batch_pixels:
                yield from self._mesh(waiting, device)
                waiting, pixels = [], 0
        yield from self._mesh(waiting, device)

    def _mesh(self, sprites: Sequence[tuple[Job, Sprite]], device: Device) -> Iterator[Baked | Failed]:
        frames = [sprite.frames() for _, sprite in sprites]
        fits = iter(self._mesher.fit([frame.pixels for own in frames for frame in own], device))
        for (job, sprite), own in zip(sprites, frames, strict=True):
            yield _encode(job, sprite, [next(fits) for _ in own])

    def index_name(self, pack: str) -> str:
        return f"SpriteInfo/{pack}.foinfo"

    def index(self, entries: Mapping[str, bytes]) -> Parts:
        return encode_index(entries)
