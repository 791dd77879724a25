"""Which meshes a bake takes, and which go together: low with high by name, and low with its cage."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError, ConfigError, within
from gpubake.meshmaps.read.mesh import InputMesh
from gpubake.meshmaps.read.model_file import read_meshes
from gpubake.meshmaps.surface import box_of
from gpubake.meshmaps.topology import following

_SIDES = "high|low|hi|lo|hp|lp"
_MARKED = re.compile(rf"(.*)_({_SIDES})|(.*?)_({_SIDES})[_\d].*", re.DOTALL)


class Pairing(NamedTuple):
    names: list[str]  # of all the meshes in the low file
    low: list[InputMesh]
    high: list[InputMesh] | None  # None in a self-bake
    partners: dict[str, tuple[str, ...]]  # for each low mesh, the high ones that it is projected on; empty for all
    cage: NDArray[np.float64] | None  # for each of the low meshes' corners


def listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, list(names)[:12])) + f" and {len(names) - 12:,} more" * (len(names) > 12)


def _parse(name: str) -> tuple[str, bool]:
    """What it is matched by, and whether it is marked as high."""
    name = re.sub(r"\.\d{3}$", "", name.lower())
    marked = _MARKED.fullmatch(name)
    return (marked[1] or marked[3] or "", (marked[2] or marked[4])[0] == "h") if marked else (name, False)


def _partners(low: Sequence[InputMesh], high: Sequence[InputMesh]) -> dict[str, tuple[str, ...]]:
    groups: dict[str, list[str]] = {}
    for mesh in high:
        groups.setdefault(_parse(mesh.name)[0], []).append(mesh.name)
    baked = [mesh.name for mesh in low if mesh.uvs is not None]
    if lonely := [name for name in baked if _parse(name)[0] not in groups]:
        found = f"the high meshes are {listed([mesh.name for mesh in high])}" if high else "no name ends in _high"
        raise BakeError(f"no high mesh matches {listed(lonely)}, as body_high would match body_low; {found}")
    return {name: tuple(groups[_parse(name)[0]]) for name in baked}


def _read_beside(path: Path, low: Sequence[InputMesh]) -> list[InputMesh]:
    """In the low file's units, if that makes the sizes agree: Blender writes FBX in centimetres, and OBJ in metres."""
    meshes = read_meshes(path)
    factor = meshes[0].metres_per_unit / low[0].metres_per_unit
    if 0.5 <= factor <= 2:
        return meshes
    size, wanted = box_of(meshes).diagonal, box_of(low).diagonal
    agrees = wanted / 2 < size * factor < 2 * wanted and not wanted / 2 < size < 2 * wanted
    return [mesh._replace(points=mesh.points * factor) for mesh in meshes] if agrees else meshes


def _edges(mesh: InputMesh) -> NDArray[np.int64]:
    edges: NDArray[np.int64] = mesh.triangles.ravel().astype(np.int64) << 32 | following(mesh.triangles)
    return edges


def _cage_corners(low: InputMesh, cage: InputMesh) -> NDArray[np.float64]:
    """Corner for corner; or vertex for vertex, since a moved quad may be split along its other diagonal."""
    if len(cage.triangles) != len(low.triangles):
        raise BakeError(f"it has {len(cage.triangles):,} triangles for the {len(low.triangles):,} of {low.name!r}")
    by_corner = np.empty_like(low.points)
    by_corner[low.triangles] = cage.points[cage.triangles]
    readings = [by_corner] * bool((by_corner[low.triangles] == cage.points[cage.triangles]).all())
    if len(cage.points) == len(low.points) and np.isin(_edges(cage), _edges(low)).mean() > 0.5:
        readings.append(cage.points)
    if not readings:
        raise BakeError(f"its faces are not those of {low.name!r}; make it from a copy, and only move vertices")
    return min(readings, key=lambda points: np.square(points - low.points).sum())[low.triangles]


def _read_cage(path: Path, everything: Sequence[InputMesh], low: Sequence[InputMesh]) -> NDArray[np.float64]:
    cages = _read_beside(path, everything)
    with within(str(path)):
        if len(cages) not in (len(everything), len(low)):
            raise BakeError(f"a cage needs one mesh for each low one, in order; it has {len(cages)} for {len(low)}")
        cage_of = {
            mesh.name: cage for mesh, cage in zip(low if len(cages) == len(low) else everything, cages, strict=True)
        }
        return np.concatenate([_cage_corners(mesh, cage_of[mesh.name]) for mesh in low])


def pair(path: Path, high_path: Path | None, cage: Path | None, chosen: Collection[str], by_name: bool) -> Pairing:
    """With `by_name` and no other file, the high meshes are those in `path` that are marked so."""
    everything = read_meshes(path)
    is_alone = high_path is None or (high_path.exists() and high_path.samefile(path))
    high = None if is_alone or not high_path else _read_beside(high_path, everything)
    if by_name and high is None:
        high = [mesh for mesh in everything if _parse(mesh.name)[1]]
        everything = [mesh for mesh in everything if not _parse(mesh.name)[1]]
    if cage and high is None:
        raise ConfigError("a cage is for projecting on a high mesh, and there is none")
    names = [mesh.name for mesh in everything]
    if unknown := [name for name in chosen if name not in names]:
        raise ConfigError(f"{path} has no mesh called {listed(unknown)}; it has {listed(names)}")
    low = [mesh for mesh in everything if not chosen or mesh.name in chosen]
    with within(str(path)):
        if not any(mesh.uvs is not None for mesh in low):
            raise BakeError("has no low mesh with texture coordinates; unwrap it, and export it with its UVs")
        partners = _partners(low, high or []) if by_name else {}
    return Pairing(names, low, high, partners, _read_cage(cage, everything, low) if cage else None)
