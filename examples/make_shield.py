"""Writes a shield to bake mesh maps of, into the working folder: a plain low.obj, and a carved high.ply."""

import numpy as np
import trimesh


def dome(steps: int, carved: bool) -> trimesh.Trimesh:
    """A square grid, bent into a disc."""
    u, v = np.meshgrid(*[np.linspace(-1, 1, steps + 1)] * 2)
    x, y = np.array([u * np.sqrt(1 - v * v / 2), v * np.sqrt(1 - u * u / 2)]) * (1.06 if carved else 1)
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    z = 0.3 * (1 - radius**2)
    if carved:
        boss = np.sqrt(np.maximum(0.26**2 - radius**2, 0)) * 0.4
        rim, star = np.clip((radius - 0.8) * 40, 0, 1), np.clip((0.5 + 0.2 * np.cos(8 * angle) - radius) * 30, 0, 1)
        rivets = np.sqrt(np.maximum(0.055**2 - (radius - 0.9) ** 2 - (np.sin(8 * angle) / 8) ** 2, 0))
        seams = np.clip(abs(np.sin(x * 12)) * 7, 0, 1) - 1
        z += boss + rivets + 0.05 * (rim + star) + 0.03 * seams * (1 - rim - star)
    corner = (np.arange(steps)[:, None] * (steps + 1) + np.arange(steps)).reshape(-1, 1)
    faces = (corner + np.array([0, 1, steps + 2, 0, steps + 2, steps + 1])).reshape(-1, 3)
    mesh = trimesh.Trimesh(np.dstack([x, y, z]).reshape(-1, 3), faces, process=False)
    if not carved:
        mesh.visual = trimesh.visual.TextureVisuals(mesh.vertices[:, :2] * 0.48 + 0.5)
        mesh.vertex_normals = trimesh.unitize(mesh.vertices * (0.6, 0.6, 0) + (0, 0, 1))
    return mesh


if __name__ == "__main__":
    dome(16, carved=False).export("low.obj", write_texture=False, include_normals=True)
    dome(700, carved=True).export("high.ply")
