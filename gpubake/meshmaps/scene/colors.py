"""Prepares the high mesh's colours for the `color` map.

In glTF, a material's colour, its texture and the vertex colours tint one another. In other formats the texture counts,
or else the vertex colours, or else the material's colour. A face with none of them is white.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.srgb import srgb_to_linear
from gpubake.kernels.maps.color import CLAMP, MIRROR, REPEAT, TextureLayout
from gpubake.kernels.maps.layout import NO_TEXTURE, Colors
from gpubake.meshmaps.read.materials import Texture, transform_uvs
from gpubake.meshmaps.read.mesh import InputMesh
from gpubake.meshmaps.scene.surface import UNUSED_FLOATS, UNUSED_INDICES

UNUSED_COLORS = Colors(
    UNUSED_FLOATS, UNUSED_FLOATS, UNUSED_INDICES, np.zeros(1, np.int64), np.zeros(1, np.uint8), UNUSED_FLOATS
)

_WRAP_CODES = {"repeat": REPEAT, "clamp": CLAMP, "mirror": MIRROR}


class _TextureTable:
    """Gathers textures, and keeps a picture that several of them use only once."""

    def __init__(self) -> None:
        self.layouts: list[TextureLayout] = []
        self.pictures: list[NDArray[np.uint8]] = []
        self._first_pixels: dict[int, int] = {}  # by the `id` of a picture
        self._pixel_count = 0

    def add(self, texture: Texture) -> int:
        """Add a texture, and return its index in `layouts`."""
        height, width, _ = texture.pixels.shape
        if id(texture.pixels) not in self._first_pixels:
            self._first_pixels[id(texture.pixels)] = self._pixel_count
            self._pixel_count += width * height
            self.pictures.append(texture.pixels.ravel())
        wrap_u, wrap_v = (_WRAP_CODES[wrap] for wrap in texture.wraps)
        self.layouts.append(TextureLayout(self._first_pixels[id(texture.pixels)], width, height, wrap_u, wrap_v))
        return len(self.layouts) - 1


def has_colors(meshes: Sequence[InputMesh]) -> bool:
    """Whether any of the meshes has vertex colours, or a material with a colour or a texture."""
    materials = (material for mesh in meshes for material in mesh.material_by_number.values())
    return any(mesh.colors is not None for mesh in meshes) or any(one.color or one.texture for one in materials)


def make_colors(meshes: Sequence[InputMesh]) -> Colors:
    """All that the kernels need for the colour map of these meshes."""
    triangle_count = sum(len(mesh.triangles) for mesh in meshes)
    tints = np.ones((triangle_count, 3, 3), np.float32)
    uvs = np.zeros((triangle_count, 3, 2), np.float32)
    triangle_textures = np.full(triangle_count, NO_TEXTURE, np.int32)
    table = _TextureTable()

    first_triangle = 0
    for mesh in meshes:
        mesh_uvs = mesh.uvs if mesh.color_uvs is None else mesh.color_uvs
        for number in np.unique(mesh.materials):
            material = mesh.material(number)
            in_mesh = np.flatnonzero(mesh.materials == number)
            in_all = first_triangle + in_mesh
            is_colored = False
            if material.texture and mesh_uvs is not None:
                triangle_textures[in_all] = table.add(material.texture)
                uvs[in_all] = transform_uvs(mesh_uvs[in_mesh], material.texture.uv_transform)
                is_colored = True
            if mesh.colors is not None and (material.multiplies or not is_colored):
                tints[in_all] = mesh.colors[in_mesh]
                is_colored = True
            if material.color and (material.multiplies or not is_colored):
                tints[in_all] *= np.nan_to_num(material.color).clip(0, 1).astype(np.float32)
        first_triangle += len(mesh.triangles)

    colors = UNUSED_COLORS._replace(at_corners=tints, triangle_textures=triangle_textures)
    if not table.layouts:
        return colors
    return colors._replace(
        corner_uvs=uvs,
        textures=np.array(table.layouts, np.int64),
        pixels=np.concatenate(table.pictures),
        to_linear=srgb_to_linear(np.arange(256) / 255),
    )
