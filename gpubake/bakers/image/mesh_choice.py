"""How a frame's mesh is chosen: the settings, and the score that they give each candidate.

A mesh saves area, but mostly has more triangles than the quad. The candidate with the highest score wins:

    score = weight x share of the frame's area that is saved - triangles

The kernels make that choice. The score is worked out again here only for the report, which even a bake with nothing to
do writes. So this module imports nothing heavy.

Areas are kept *doubled*, which makes them whole numbers for any triangle with whole-number vertices.
"""

from typing import NamedTuple

from gpubake.project.settings import Settings

QUAD_TRIANGLES = 2
QUAD_VERTICES = 4

_MAX_THRESHOLD = 254  # one more would hide every pixel
_MAX_INT32 = 2**31 - 1
_MAX_FLOAT32 = 3.4e38  # rounded down


class MeshSettings(NamedTuple):
    """The `SpriteMesh.*` settings that steer the search, with their defaults."""

    alpha_threshold: int = 0  # a pixel is visible if its alpha is above this
    max_triangles: int = 4096  # in one mesh
    area_savings_weight: float = 32.0  # how many triangles a frame's whole area is worth

    @classmethod
    def read(cls, settings: Settings) -> "MeshSettings":
        """Read them from a project's settings. Raises `ConfigError` for one that is outside its range."""
        return cls(
            settings.integer("SpriteMesh.AlphaThreshold", 0, _MAX_THRESHOLD),
            settings.integer("SpriteMesh.MaxTriangles", 1, _MAX_INT32),
            settings.number("SpriteMesh.AreaSavingsWeight", 0, _MAX_FLOAT32),
        )


class MeshCandidate(NamedTuple):
    """The measurements of a mesh that was considered for a frame, whether it won or lost."""

    family: str  # the report's word for its shape, such as "enclosing_triangle"
    triangle_count: int
    vertex_count: int
    doubled_area: int  # twice its area in pixels, which is a whole number


def score_of(candidate: MeshCandidate, frame_pixels: int, weight: float) -> float:
    """A candidate's score, on a frame whose width times height is `frame_pixels`."""
    doubled_frame_area = 2 * frame_pixels
    share_saved = (doubled_frame_area - candidate.doubled_area) / doubled_frame_area
    return share_saved * weight - candidate.triangle_count
