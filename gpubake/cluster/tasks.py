"""What the workers of a cluster run. A task gets all that it needs as arguments, and touches no file of the project.

    prepare --+--> measure rows 0 to 127 ----+--> encode the tile
              +--> measure rows 128 to 255 --+
              +--> ...                     --+

A *tile* is a unit square of UV space, and a *band* is some of its rows of texels. A texel's values do not depend on its
band, so the maps are those of a bake on one machine. Each task takes one thread, and a worker runs several at once.
"""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake import devices
from gpubake.errors import ConfigError
from gpubake.kernels.device import Device
from gpubake.kernels.maps.layout import MapPlanes
from gpubake.kernels.maps.tile import TileMeasurer, allocate_planes
from gpubake.mesh_map_bake import SUBJECT
from gpubake.meshmaps.encode import MapEncoding
from gpubake.meshmaps.plan import MeshMapPlan, PreparedBake
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.recipe import baker_identity
from gpubake.meshmaps.tile_encoder import EncodedTiles, SetTile, TileEncoder, download_map, usages_of

_gpu_lock = Lock()  # a worker's threads take turns on its card, so that it holds only one scene


class MeasuredBand(NamedTuple):
    """The values of some rows of a tile, before any padding."""

    rows: range
    planes_by_usage: dict[str, FloatArray]  # each (1 or 3, rows, width)
    dilation_rounds: NDArray[np.int16]  # (rows * width,): 0 where a UV chart covers the texel
    marks: NDArray[np.uint8]  # (rows * width,)
    device_name: str


class EncodedPart(NamedTuple):
    """Some files of a bake, and the names of the devices that measured them."""

    tiles: EncodedTiles
    id_count: int  # the size of the id map's palette
    device_names: set[str]


def _require_identity(client_identity: str) -> None:
    """Refuse to work for a client with other code. It catches a worker that has joined since the client's own check."""
    if baker_identity() != client_identity:
        raise ConfigError(
            f"a worker has gpubake {baker_identity()}, and this machine {client_identity}; install the same one on both"
        )


def prepare(*, client_identity: str, plan: MeshMapPlan) -> PreparedBake:
    """Work out all that the kernels read of a plan's meshes."""
    _require_identity(client_identity)
    return plan.prepare(devices.open_cpu())


def encoding_of(prepared: PreparedBake) -> MapEncoding:
    """The small part of a prepared bake that encoding needs."""
    return prepared.encoding


def measure_band(
    prepared: PreparedBake, *, client_identity: str, place: SetTile, rows: range, device_name: str, cpu_seconds: float
) -> MeasuredBand:
    """Measure some rows of a tile. "auto" goes by `cpu_seconds`, which is how long the whole bake takes one core."""
    _require_identity(client_identity)

    def measure(device: Device) -> MeasuredBand:
        with _gpu_lock if device.is_gpu else nullcontext(), device.reserve():
            measurer = TileMeasurer(device, device.upload_args(prepared.meshes.scene), prepared.encoding.settings.maps)
            planes_by_usage: dict[str, FloatArray] = {}
            for planes in measurer.measure(prepared.tile_layout(place), rows, progress=lambda _: None):
                planes_by_usage |= {usage: download_map(device, planes, usage) for usage in usages_of(planes)}
            dilation_rounds = device.download(planes.dilation_rounds)  # every pass covers and marks the same texels
            return MeasuredBand(rows, planes_by_usage, dilation_rounds, device.download(planes.marks), device.name)

    return devices.run_on_device(device_name, SUBJECT, measure, cpu_seconds)


def select_maps(band: MeasuredBand, *, usages: Collection[str]) -> MeasuredBand:
    """A copy of a band with only some of its maps, so that the others can be freed while these wait for their scale."""
    return band._replace(planes_by_usage={usage: band.planes_by_usage[usage].copy() for usage in usages})


def _join_bands(cpu: Device, bands: Sequence[MeasuredBand], width: int, height: int) -> MapPlanes:
    """The planes of a whole tile."""
    planes = allocate_planes(cpu, bands[0].planes_by_usage, width, range(height))
    for band in bands:
        rows = slice(band.rows.start, band.rows.stop)
        planes.dilation_rounds.reshape(height, width)[rows] = band.dilation_rounds.reshape(-1, width)
        planes.marks.reshape(height, width)[rows] = band.marks.reshape(-1, width)
        for usage, values in band.planes_by_usage.items():
            first_plane = getattr(planes.first_planes, usage)
            planes.values.reshape(-1, height, width)[first_plane : first_plane + len(values), rows] = values
    return planes


def encode_tiles(
    encoding: MapEncoding, *bands: MeasuredBand, client_identity: str, places: Sequence[SetTile]
) -> EncodedPart:
    """Pad and encode some tiles. `bands` has the same number for each of them, one tile after another."""
    _require_identity(client_identity)
    cpu = devices.open_cpu()
    bands_per_tile = len(bands) // len(places)
    with ThreadPoolExecutor(1) as pool:
        encoder = TileEncoder(cpu, pool, encoding, places)
        for index, place in enumerate(places):
            own_bands = bands[index * bands_per_tile :][:bands_per_tile]
            encoder.add_tile(place, [_join_bands(cpu, own_bands, *encoding.settings.size)])
        return EncodedPart(encoder.finish(), encoding.id_palette.shape[1], {band.device_name for band in bands})
