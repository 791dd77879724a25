"""The result of meshing one frame. It has a module of its own so that using it does not import the kernels."""

from typing import NamedTuple

from gpubake.bakers.image.mesh_choice import MeshCandidate
from gpubake.formats.sprite import Mesh


class MeshFit(NamedTuple):
    """The mesh that was found for a frame, and what the report says about the search."""

    mesh: Mesh | None  # None keeps the quad, and EMPTY_MESH draws nothing
    size: tuple[int, int]  # the width and height of the mesh's bounds, in pixels; (0, 0) without a mesh
    doubled_area: int  # of the mesh, in pixels and doubled; 0 without one
    origin: str  # the report's name for the kind of mesh, or for the reason why there is none
    component_count: int | None  # of the visible pixels with their guard band; None if they were too intricate to count
    rejected: MeshCandidate | None = None  # the best mesh, if it lost to the quad
