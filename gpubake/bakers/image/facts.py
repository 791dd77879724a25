"""What goes into meshing, and what the report learns from it. Imports nothing heavy."""

from typing import NamedTuple

from gpubake.project.settings import Settings


class MeshSettings(NamedTuple):
    threshold: int = 0
    max_triangles: int = 4096
    weight: float = 32.0

    @classmethod
    def read(cls, settings: Settings) -> "MeshSettings":
        return cls(
            settings.integer("SpriteMesh.AlphaThreshold", 0, 254),
            settings.integer("SpriteMesh.MaxTriangles", 1, 2**31 - 1),
            settings.number("SpriteMesh.AreaSavingsWeight", 0, 3.4e38),
        )


class Candidate(NamedTuple):
    origin: str
    triangles: int
    vertices: int
    area: int  # doubled, as are all areas here


class FrameFacts(NamedTuple):
    output: str  # the first four identify the frame, and break ties
    source: str
    direction: int
    frame: int
    pixels: int  # as it was drawn
    visible: int
    components: int  # of the visible pixels
    canvas: int  # pixels stored
    area: int  # that the game draws
    form: str = "quad"
    origin: str = "disabled"  # the mesh's family, or why there is none
    dilated: int | None = None  # components with the guard band, if they were counted
    triangles: int = 0
    vertices: int = 0
    padding: int = 0
    rejected: Candidate | None = None  # the best mesh that lost to the quad


class SpriteFacts(NamedTuple):
    directions: int
    slots: int  # frames, repeated ones included
    frames: list[FrameFacts]
