"""Writes a shield to bake mesh maps of, into the working folder: a plain low.obj, and a carved high.ply.

The shield is a dome over the unit disc, and faces +z. Both meshes are square grids that are bent into that disc.
"""

import numpy as np
import trimesh
from numpy.typing import NDArray

Grid = NDArray[np.float64]  # (steps + 1, steps + 1): a number for each vertex

DOME_HEIGHT = 0.3
HIGH_MESH_RADIUS = 1.06  # a little past the low mesh, so that the texels at its edge find the high mesh too


def disc_grid(steps: int) -> tuple[Grid, Grid]:
    """The x and y of the vertices of a square grid, with `steps` cells a side, that is bent into the unit disc."""
    side = np.linspace(-1, 1, steps + 1)
    u, v = np.meshgrid(side, side)
    return u * np.sqrt(1 - v * v / 2), v * np.sqrt(1 - u * u / 2)


def dome_height(x: Grid, y: Grid) -> Grid:
    """The z of the plain shield."""
    return DOME_HEIGHT * (1 - np.hypot(x, y) ** 2)


def carving_height(x: Grid, y: Grid) -> Grid:
    """What the carving adds to the z of the plain shield."""
    radius = np.hypot(x, y)
    angle = np.arctan2(y, x)

    # Parts of spheres: a flattened one in the middle, and 16 small ones round the rim.
    boss = np.sqrt(np.maximum(0.26**2 - radius**2, 0)) * 0.4
    rivets = np.sqrt(np.maximum(0.055**2 - (radius - 0.9) ** 2 - (np.sin(8 * angle) / 8) ** 2, 0))

    # Raised plates: each is 1 inside and 0 outside, with a steep slope between.
    rim = np.clip((radius - 0.8) * 40, 0, 1)
    star = np.clip((0.5 + 0.2 * np.cos(8 * angle) - radius) * 30, 0, 1)

    # The grooves between the planks, down to -1. The plates cover them.
    seams = np.clip(abs(np.sin(x * 12)) * 7, 0, 1) - 1
    return boss + rivets + 0.05 * (rim + star) + 0.03 * seams * (1 - rim - star)


def grid_mesh(x: Grid, y: Grid, z: Grid) -> trimesh.Trimesh:
    """A mesh with these vertices, and two triangles in each cell of the grid."""
    row_length = len(x)
    cells = np.arange(row_length - 1)
    first_vertex_of_cell = (cells[:, None] * row_length + cells).reshape(-1, 1)
    offsets_in_cell = np.array([0, 1, row_length + 1, 0, row_length + 1, row_length])
    faces = (first_vertex_of_cell + offsets_in_cell).reshape(-1, 3)
    return trimesh.Trimesh(np.dstack([x, y, z]).reshape(-1, 3), faces, process=False)


def low_mesh() -> trimesh.Trimesh:
    """The plain shield, with UVs and the dome's exact normals."""
    x, y = disc_grid(steps=16)
    mesh = grid_mesh(x, y, dome_height(x, y))
    uvs = mesh.vertices[:, :2] * 0.48 + 0.5  # the disc nearly fills the map
    mesh.visual = trimesh.visual.TextureVisuals(uvs)
    slope = 2 * DOME_HEIGHT
    mesh.vertex_normals = trimesh.unitize(mesh.vertices * (slope, slope, 0) + (0, 0, 1))
    return mesh


def high_mesh() -> trimesh.Trimesh:
    """The carved shield, of nearly a million triangles."""
    x, y = disc_grid(steps=700)
    x *= HIGH_MESH_RADIUS
    y *= HIGH_MESH_RADIUS
    return grid_mesh(x, y, dome_height(x, y) + carving_height(x, y))


if __name__ == "__main__":
    low_mesh().export("low.obj", write_texture=False, include_normals=True)
    high_mesh().export("high.ply")
