"""Turns all sources into frames that share distinct pictures, and finds the mesh of each picture."""

from concurrent.futures import Executor
from threading import Lock
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from gpubake.atlas.batches import batches_of
from gpubake.atlas.loading import LoadedSource, load_source
from gpubake.atlas.sequences import find_sequences
from gpubake.atlas.settings import AtlasSettings
from gpubake.atlas.sources import AtlasSource, AtlasSources
from gpubake.atlas.trimming import trim_frames
from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.bakers.image.mesh_fit import MeshFit
from gpubake.bakers.image.meshing import Mesher
from gpubake.devices import run_on_device
from gpubake.errors import BakeError
from gpubake.formats.atlas_records import QUAD_TRIANGLE_INDICES, AtlasMesh, FrameSource
from gpubake.formats.sprite import EMPTY_MESH, Pixels
from gpubake.kernels.device import Device, check_stop
from gpubake.kernels.run_all import run_all

MAX_ATLAS_FRAMES = 1 << 20
MAX_ATLAS_PIXELS = 1 << 30
"""In all distinct pictures together. They are held in memory, at four bytes a pixel."""

_MAX_BATCH_BYTES = 1 << 20  # of the sources that one thread decodes at a time
_TINY_SOURCE_BYTES = 4096  # smaller sources all go to one thread, since several would only queue for the GIL
_TRIMMED_TOGETHER_BYTES = 512 << 10  # of decoded frames; few enough to stay in the processor's cache
_BATCHES_PER_THREAD = 4  # at least, so that a thread that is done early finds more to do
_MESHED_PIXELS_PER_SECOND = 30e6  # by one core. It decides whether `auto` opens the GPU


class FrameOfPicture(NamedTuple):
    """A frame, and which of the distinct pictures it shows."""

    source: FrameSource
    picture: int


class AtlasContent(NamedTuple):
    """All that is to be packed. The order follows from the sources' names alone."""

    frames: dict[str, FrameOfPicture]  # by name
    animations: dict[str, list[str]]  # by name, the names of its frames
    pictures: list[Pixels]  # distinct, and trimmed


class _PictureKey(NamedTuple):
    """Is equal for pictures that are stored once."""

    width: int
    digest: bytes
    owner: str  # the source of an animation's blank frame, so that one clear pixel ties no animations to one page


class _TrimmedSource(NamedTuple):
    """What is kept of a source once its pictures are in the store."""

    frames: list[tuple[FrameSource, _PictureKey]]
    animations: dict[str, list[str]]


class _PictureStore:
    """Keeps one of each picture. Several threads may add sources at once."""

    def __init__(self, sources: AtlasSources, settings: AtlasSettings) -> None:
        self.pictures: dict[_PictureKey, Pixels] = {}
        self.trimmed_by_name: dict[str, _TrimmedSource] = {}
        self.fault_by_name: dict[str, str] = {}  # of the sources that cannot be used
        self._files = sources.files
        self._settings = settings
        self._frame_count = 0
        self._pixel_count = 0
        self._lock = Lock()

    def add_batch(self, batch: list[AtlasSource]) -> None:
        """Decode, trim and keep some sources. Raises `BakeError` only if the atlas is past a limit."""
        loaded_by_name: dict[str, LoadedSource] = {}
        byte_count = 0
        for source in batch:
            check_stop()
            try:
                loaded_by_name[source.name] = load_source(source, self._files)
            except BakeError as error:
                self.fault_by_name[source.name] = str(error)
                continue
            byte_count += sum(frame.pixels.size for frame in loaded_by_name[source.name].frames)
            if byte_count >= _TRIMMED_TOGETHER_BYTES:
                self._add_loaded(loaded_by_name)
                loaded_by_name = {}
                byte_count = 0
        if loaded_by_name:
            self._add_loaded(loaded_by_name)

    def _size_fault(self, source_name: str, frame_name: str, width: int, height: int) -> str:
        """Why a picture of this size has no room on a page."""
        settings = self._settings
        subject = "is" if frame_name == source_name else f"its frame {frame_name} is"
        extrusion = f" and needs {settings.extrude} more on each side" if settings.extrude else ""
        return (
            f"{subject} {width}x{height} without its clear border{extrusion}, but a page is at most "
            f"{settings.page_side}x{settings.page_side}; raise --max-size"
        )

    def _add_loaded(self, loaded_by_name: dict[str, LoadedSource]) -> None:
        """Trim the frames of some sources together, and keep those of their pictures that are new."""
        all_pixels = [frame.pixels for loaded in loaded_by_name.values() for frame in loaded.frames]
        all_trimmed = iter(trim_frames(all_pixels, self._settings.alpha_threshold))
        max_side = self._settings.page_side - 2 * self._settings.extrude
        pictures = {}
        for name, loaded in loaded_by_name.items():
            frames = []
            for (source, _), trimmed in zip(loaded.frames, all_trimmed, strict=False):
                height, width, _ = trimmed.pixels.shape
                if width > max_side or height > max_side:
                    self.fault_by_name.setdefault(name, self._size_fault(name, source.name, width, height))
                owner = name if trimmed.is_blank and loaded.animations else ""
                key = _PictureKey(width, xxh3_128_digest(trimmed.pixels.data), owner)
                pictures[key] = trimmed.pixels
                origin = (
                    (0, 0) if trimmed.is_blank else (source.origin[0] + trimmed.left, source.origin[1] + trimmed.top)
                )
                frames.append((source if origin == source.origin else source._replace(origin=origin), key))
            self.trimmed_by_name[name] = _TrimmedSource(frames, loaded.animations)

        with self._lock:
            new_pictures = {key: pixels for key, pixels in pictures.items() if key not in self.pictures}
            new_bytes = sum(pixels.size for pixels in new_pictures.values())
            if 2 * new_bytes < sum(pixels.size for pixels in all_pixels):  # a view would keep all that in memory
                new_pictures = {key: pixels.copy() for key, pixels in new_pictures.items()}
            self.pictures |= new_pictures
            self._pixel_count += new_bytes // 4
            self._frame_count += len(all_pixels)
        if self._frame_count > MAX_ATLAS_FRAMES or self._pixel_count > MAX_ATLAS_PIXELS:
            raise BakeError(
                f"the images are past an atlas's limit of {MAX_ATLAS_FRAMES:,} frames or {MAX_ATLAS_PIXELS:,} pixels; "
                "make an atlas of each subfolder"
            )


def _encoding_faults(source_name: str, trimmed: _TrimmedSource) -> list[str]:
    """A message if the name of a source or of its animations cannot stand in a description or in a file's name."""
    for name in (source_name, *trimmed.animations):
        if not name.isprintable() and any(ord(letter) < 0x20 or 0xD800 <= ord(letter) < 0xE000 for letter in name):
            return [f"{name!a}: has a control character or bytes that are not UTF-8 in its name; rename it"]
    return []


def gather_content(sources: AtlasSources, settings: AtlasSettings, pool: Executor, thread_count: int) -> AtlasContent:
    """Decode and trim all images. Raises `BakeError`, with a line for each source that cannot be used."""
    store = _PictureStore(sources, settings)
    size_by_name = {image.name: sources.files.stats[image.name].size for image in sources.images}
    tiny = [image for image in sources.images if size_by_name[image.name] < _TINY_SOURCE_BYTES]
    others = [image for image in sources.images if size_by_name[image.name] >= _TINY_SOURCE_BYTES]
    sizes = [size_by_name[image.name] for image in others]
    budget = min(sum(sizes) // (_BATCHES_PER_THREAD * thread_count), _MAX_BATCH_BYTES)
    run_all(pool, store.add_batch, [tiny, *batches_of(others, sizes, budget)])

    faults = list(sources.faults)
    frames = {}
    animations: dict[str, list[str]] = {}
    index_by_key: dict[_PictureKey, int] = {}
    for image in sources.images:
        if image.name in store.fault_by_name:
            faults.append(f"{sources.files.place(image.name)}: {store.fault_by_name[image.name]}")
            continue
        trimmed = store.trimmed_by_name[image.name]
        faults += _encoding_faults(image.name, trimmed)
        animations |= trimmed.animations
        for source, key in trimmed.frames:
            frames[source.name] = FrameOfPicture(source, index_by_key.setdefault(key, len(index_by_key)))
    if faults:
        raise BakeError("\nerror: ".join(faults))

    still_names = [image.name for image in sources.images if image.name in frames]
    animations |= find_sequences(still_names, animations)
    return AtlasContent(frames, animations, [store.pictures[key] for key in index_by_key])


def _mesh_of(picture: Pixels, fit: MeshFit) -> AtlasMesh:
    if fit.mesh is None or fit.mesh is EMPTY_MESH:
        height, width, _ = picture.shape
        return AtlasMesh(np.array([[0, 0], [width, 0], [width, height], [0, height]]), QUAD_TRIANGLE_INDICES)
    return AtlasMesh(fit.mesh.vertices + np.array(fit.mesh.origin), fit.mesh.indices.astype(np.int64).reshape(-1, 3))


def find_meshes(
    pictures: list[Pixels], settings: AtlasSettings, device_name: str, pool: Executor, thread_count: int
) -> list[AtlasMesh]:
    """The mesh of each picture, which is its quad if no other scores higher. Raises `DeviceError`."""
    mesh_settings = MeshSettings(settings.alpha_threshold, settings.max_triangles, settings.area_savings_weight)
    areas = [picture.size // 4 for picture in pictures]

    def mesh_all(device: Device) -> list[AtlasMesh]:
        mesher = Mesher(mesh_settings, may_overhang=False)

        def mesh_batch(indices: list[int]) -> dict[int, AtlasMesh]:
            fits = mesher.fit([pictures[index] for index in indices], device)
            return {index: _mesh_of(pictures[index], fit) for index, fit in zip(indices, fits, strict=True)}

        budget = min(sum(areas) // (_BATCHES_PER_THREAD * thread_count), device.batch_pixels)
        meshes: dict[int, AtlasMesh] = {}
        for batch_meshes in run_all(pool, mesh_batch, batches_of(range(len(pictures)), areas, budget)):
            meshes |= batch_meshes
        return [meshes[index] for index in range(len(pictures))]

    return run_on_device(device_name, "bakers", mesh_all, sum(areas) / _MESHED_PIXELS_PER_SECOND / thread_count)
