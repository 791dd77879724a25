"""Image: pictures and animations to sprite containers, with silhouette meshes if the settings ask for them."""

from collections import Counter, deque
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


def _encode(job: Job, sprite: Sprite, fits: Iterator[Fit] | None) -> Baked | Failed:
    """Takes one of `fits` for each of `sprite.frames()`. There are none when meshes are off."""
    frames = sprite.frames()
    quad_area = area = 2 * sum(frame.pixels.size for frame in frames) // 4
    triangles = 2 * len(frames)
    if fits is not None:
        for direction in sprite.directions:
            for index, frame in enumerate(direction):
                if not isinstance(frame, int):
                    fit = next(fits)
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
        remaining = deque(work)
        while remaining:
            yield from self._bake_batch(remaining, device)

    def _bake_batch(self, work: deque[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Take jobs from `work` until their frames fill a launch. Without meshes, one is enough."""
        sprites: deque[tuple[Job, Sprite]] = deque()
        room = device.batch_pixels if self.uses_kernels else 1
        while work and room > 0:
            job, reader = work.popleft()
            try:
                sprites.append((job, load_sprite(job.source, reader)))
                room -= sum(frame.pixels.size for frame in sprites[-1][1].frames()) // 4
            except BakeError as error:
                yield Failed(job, str(error))
        fits = None
        if self.uses_kernels:
            fits = iter(self._mesher.fit([frame.pixels for _, own in sprites for frame in own.frames()], device))
        while sprites:
            yield _encode(*sprites.popleft(), fits)

    def index_name(self, pack: str) -> str:
        return f"SpriteInfo/{pack}.foinfo"

    def index(self, entries: Mapping[str, bytes]) -> Parts:
        return encode_index(entries)
