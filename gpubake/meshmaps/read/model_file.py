"""Reads the meshes of a model file, with the reader that its extension calls for.

Each reader is a module of this package with a function `read(source, data)` that gives `InputMesh`es. A reader is
imported only when a file needs it, since trimesh and the FBX parser are slow to import.
"""

from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

from gpubake.errors import BakeError, within
from gpubake.meshmaps.read.mesh import InputMesh, check_and_clean, check_triangle_count
from gpubake.meshmaps.read.source import FileDigests, MeshFile, ReadOptions

_SHAPE_ONLY = ReadOptions()

# The names of the readers' modules. `fbx` reads OBJ too.
_READER_BY_EXTENSION = {".obj": "fbx", ".fbx": "fbx", ".gltf": "gltf", ".glb": "gltf", ".ply": "ply", ".stl": "stl"}

MODEL_EXTENSIONS = tuple(_READER_BY_EXTENSION)


def _read_unchecked_meshes(source: MeshFile) -> Iterable[InputMesh]:
    """The file's meshes as its reader gives them. An empty file has none."""
    extension = source.path.suffix.lower()
    if extension not in _READER_BY_EXTENSION:
        raise BakeError(f"is not a kind of mesh that can be read; those are {', '.join(_READER_BY_EXTENSION)}")

    data = source.read_file(source.path)
    if not data:
        return []

    reader = import_module(f"{__package__}.{_READER_BY_EXTENSION[extension]}")
    meshes: Iterable[InputMesh] = reader.read(source, data)
    return meshes


def unique_names(wanted_names: Sequence[str]) -> list[str]:
    """The names, changed so that no two are equal. Repeats of `Cube` become `Cube.001` and so on, as in Blender."""
    # The round trip through UTF-8 replaces lone surrogates, which no sidecar could hold.
    names = [name.encode(errors="replace").decode() for name in wanted_names]
    taken = set(names)
    last_number: dict[str, int] = {}  # for each name that has been met

    renamed = []
    for name in names:
        unique_name = name
        if name in last_number:
            while unique_name in taken:
                last_number[name] += 1
                unique_name = f"{name}.{last_number[name]:03}"
            taken.add(unique_name)
        else:
            last_number[name] = 0
        renamed.append(unique_name)
    return renamed


def with_unique_names(meshes: Sequence[InputMesh], default_name: str) -> list[InputMesh]:
    """The meshes, each with a name that no other has. One without a name gets `default_name`."""
    names = unique_names([mesh.name.strip() or default_name for mesh in meshes])
    return [mesh._replace(name=name) for mesh, name in zip(meshes, names, strict=True)]


@np.errstate(all="ignore")  # NaN and infinity get an error that names the mesh, so NumPy need not warn of them
def read_meshes(path: Path, options: ReadOptions = _SHAPE_ONLY, digests: FileDigests | None = None) -> list[InputMesh]:
    """Read a model file. The result has at least one mesh, and each has triangles and a unique name.

    A mesh without a name is named after the file. All files that are read are added to `digests`. Raises `BakeError`,
    which names the file.
    """
    source = MeshFile(path, options, {} if digests is None else digests)
    meshes = []
    triangle_count = 0
    with within(str(path)):
        for mesh in _read_unchecked_meshes(source):
            triangle_count += len(mesh.triangles)
            check_triangle_count(triangle_count)
            if len(mesh.triangles):
                with within(f"the mesh {mesh.name or path.stem!r}"):
                    meshes.append(check_and_clean(mesh))
        if not meshes:
            raise BakeError("holds no faces")
    return with_unique_names(meshes, path.stem)
