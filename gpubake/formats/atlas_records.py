"""What the descriptions of an atlas say, whatever their format. Lengths are in pixels, with x to the right and y down.

    (0, 0) +----------------------+        (0, 0) +--------------------------------+
           | source               |               | page                           |
           |   origin +-------+   |               |        position +-------+      |
           |          |picture|   |               |                 |picture|      |
           |          +-------+   |               |                 +-------+      |
           +----------------------+               +--------------------------------+

A frame's *picture* is its source without the clear border.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.sprite import DEFAULT_FRAME_MS

QUAD_TRIANGLE_INDICES = np.array([[0, 1, 2], [0, 2, 3]], np.int64)
"""The `triangles` of every mesh that is its picture's whole rectangle. Compare with `is`."""


class FrameSource(NamedTuple):
    """What a frame's source says of it."""

    name: str
    size: tuple[int, int]  # width and height
    origin: tuple[int, int] = (0, 0)  # x and y of the picture in the source
    duration_ms: int | None = None
    anchor: tuple[int, int] | None = None  # x and y of the point in the source by which the frame is placed
    step: tuple[int, int] = (0, 0)  # x and y by which an animation moves at this frame

    @property
    def playing_ms(self) -> int:
        """How long the frame is shown, for a format in which every frame needs a duration."""
        return self.duration_ms or DEFAULT_FRAME_MS


class AtlasMesh(NamedTuple):
    """The triangles that draw a picture. No vertex lies outside the picture."""

    vertices: NDArray[np.int64]  # (count, 2): x and y in the picture
    triangles: NDArray[np.int64]  # (count, 3): indices of vertices, clockwise on the screen


class AtlasFrame(NamedTuple):
    """A frame, and where its picture is."""

    source: FrameSource
    page: int
    position: tuple[int, int]  # x and y of the picture on the page
    size: tuple[int, int]  # the picture's width and height
    mesh: AtlasMesh

    @property
    def source_vertices(self) -> NDArray[np.int64]:
        """The mesh's (count, 2) vertices in the source."""
        return self.mesh.vertices + self.source.origin

    @property
    def page_vertices(self) -> NDArray[np.int64]:
        """The mesh's (count, 2) vertices on the page."""
        return self.mesh.vertices + self.position


AtlasAnimations = dict[str, list[AtlasFrame]]
"""By name, the frames of each animation in the order in which they play."""


class DescribedPage(NamedTuple):
    """One page, and what lies on it."""

    image: str  # the name of its PNG
    size: tuple[int, int]  # width and height
    frames: list[AtlasFrame]
    animations: AtlasAnimations  # those whose first frame is on this page
