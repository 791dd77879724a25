"""Bakes a model's mesh maps on the device that the request names.

Only this module chooses a device. `meshmaps.plan` does the work on any that it is given, so the self-test can use it.
"""

from functools import partial

from gpubake import devices
from gpubake.meshmaps.baked import BakedMeshMaps
from gpubake.meshmaps.plan import MeshMapPlan, MeshMapRequest


class MeshMapBake:
    """One bake of mesh maps. Making it reads the meshes and finds most of their faults, and `run` does the work."""

    def __init__(self, request: MeshMapRequest) -> None:
        devices.check_device(request.device)
        devices.start_early(request.device, "mesh maps", request.cpu_seconds(tiles=1))  # while the meshes are read
        self._request = request
        self._plan = MeshMapPlan(request)
        self.outline = self._plan.outline  # the maps that there will be, without their pictures

    def run(self) -> BakedMeshMaps:
        """Bake the maps into PNG files in memory. Raises `BakeError`, `DeviceError` or `Cancelled`."""
        cpu_seconds = self._request.cpu_seconds(self._plan.tile_count)
        devices.start_early(self._request.device, "mesh maps", cpu_seconds)
        run_on_device = partial(devices.run_on_device, self._request.device, "mesh maps", cpu_seconds=cpu_seconds)
        return self._plan.bake(run_on_device)
