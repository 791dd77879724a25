"""STL, through trimesh."""

from io import BytesIO
from pathlib import Path

import numpy as np
from trimesh.exchange.stl import load_stl

from gpubake.meshmaps.read.damage import reading
from gpubake.meshmaps.read.mesh import Mesh


def read(path: Path, data: bytes) -> list[Mesh]:
    with reading("STL"):
        loaded, meshes = load_stl(BytesIO(data)), []
        for solid in loaded["geometry"].values() if "geometry" in loaded else [loaded]:
            name, faces = solid["metadata"].get("name", ""), solid["faces"].astype(np.int32)
            meshes.append(Mesh(name, solid["vertices"].astype(float), faces, np.full(len(faces), -1, np.int32)))
        return meshes
