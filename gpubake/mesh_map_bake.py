"""Bakes a model's mesh maps on the device that the request names.

`meshmaps.plan` does the work on whichever device it is given. The choice is made here, outside that package, because
choosing a GPU can run the self-test, and the self-test bakes mesh maps itself.
"""

from functools import partial

from gpubake import devices
from gpubake.meshmaps.baked import BakedMeshMaps
from gpubake.meshmaps.plan import MeshMapPlan, MeshMapRequest

_SUBJECT = "mesh maps"  # what `devices` calls this kind of work


class MeshMapBake:
    """One bake of mesh maps. Making it reads the meshes and finds most of their faults, and `run` does the work.

    In between, a caller can look at `outline`, which lists the maps that there will be, without their pictures.
    """

    def __init__(self, request: MeshMapRequest) -> None:
        devices.check_device(request.device)
        # If even one tile (a unit square of UV space) is worth a GPU, the card can open while the meshes are read.
        devices.start_early(request.device, _SUBJECT, request.cpu_seconds(tile_count=1))
        self._request = request
        self._plan = MeshMapPlan(request)
        self.outline = self._plan.outline

    def run(self) -> BakedMeshMaps:
        """Bake the maps into PNG files in memory. Raises `BakeError`, `DeviceError` or `Cancelled`."""
        device_name = self._request.device
        cpu_seconds = self._request.cpu_seconds(self._plan.tile_count)
        # If only all tiles together are worth a GPU, the card can still open while the meshes are prepared.
        devices.start_early(device_name, _SUBJECT, cpu_seconds)
        run_on_device = partial(devices.run_on_device, device_name, _SUBJECT, cpu_seconds=cpu_seconds)
        return self._plan.bake(run_on_device)
