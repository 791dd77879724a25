"""Reads the meshes in a model file."""

from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np

from gpubake.errors import BakeError, within
from gpubake.formats.mishaps import check_not_lfs_pointer
from gpubake.meshmaps.read.mesh import InputMesh, check_count, checked

_READERS = {".obj": "fbx", ".fbx": "fbx", ".gltf": "gltf", ".glb": "gltf", ".ply": "ply", ".stl": "stl"}


def _named_apart(meshes: list[InputMesh], stem: str) -> list[InputMesh]:
    """A name's second use gets `.001`, as in Blender."""
    names = [(mesh.name.strip() or stem).encode(errors="replace").decode() for mesh in meshes]  # no lone surrogate
    taken, uses = set(names), Counter[str]()
    for at, name in enumerate(list(names)):
        while uses[name] and names[at] in taken:
            names[at], uses[name] = f"{name}.{uses[name]:03}", uses[name] + 1
        taken.add(names[at])
        uses[name] = max(uses[name], 1)
    return [mesh._replace(name=name) for mesh, name in zip(meshes, names, strict=True)]


@np.errstate(all="ignore")  # what is no number is refused by name
def read_meshes(path: Path) -> list[InputMesh]:
    """At least one, each with triangles and a name of its own. Raises `BakeError`, which names the file."""
    with within(str(path)):
        if path.suffix.lower() not in _READERS:
            raise BakeError(f"is not a kind of mesh that can be read; those are {', '.join(_READERS)}")
        try:
            data = path.read_bytes()
        except OSError as error:
            raise BakeError(error.strerror) from None
        check_not_lfs_pointer(data)
        meshes, count, reader = [], 0, import_module(f"{__package__}.{_READERS[path.suffix.lower()]}")
        for mesh in reader.read(path, data) if data else ():
            check_count(count := count + len(mesh.triangles))
            if len(mesh.triangles):
                with within(f"the mesh {mesh.name or path.stem!r}"):
                    meshes.append(checked(mesh))
        if not meshes:
            raise BakeError("holds no faces")
    return _named_apart(meshes, path.stem)
