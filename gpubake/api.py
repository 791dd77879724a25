"""The functions of the library. `gpubake` exports them, with the types that go with them."""

import os
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from gpubake.bakers.image.facts import MeshSettings
from gpubake.devices import check_device, default_threads, run_on_device
from gpubake.errors import BakeError, ConfigError, within
from gpubake.pipeline.request import BakeFailed, BakeRequest, Result
from gpubake.project.loading import PathLike, Project, load_project

if TYPE_CHECKING:
    from gpubake.formats.sprite import Frame, Pixels, Sprite
    from gpubake.meshmaps.baked import BakedMeshMaps
    from gpubake.meshmaps.settings import MeshMapSettings
    from gpubake.packing.package import Packed
    from gpubake.verification.tree import Verified


def _find_program(name: PathLike) -> Path:
    from shutil import which

    if not (found := which(os.path.abspath(name)) or which(name)):
        raise ConfigError(f"the engine's baker {name} is not there, or is not a program")
    return Path(found).absolute()


def _several(names: Collection[str]) -> Collection[str]:
    return [names] if isinstance(names, str) else names


def _check_jobs(jobs: int | None) -> None:
    if jobs is not None and jobs < 1:
        raise ConfigError(f"jobs is {jobs}; it must be at least 1")


def _threads(jobs: int | None) -> int:
    _check_jobs(jobs)
    return jobs or default_threads()


def _opened(project: Project | PathLike) -> Project:
    return project if isinstance(project, Project) else load_project(project)


def _beside_bake(project: Project, ending: str) -> str:
    return f"{project.output if project.output.name else project.output.resolve()}-{ending}"


def bake(
    project: Project | PathLike = ".",
    *,
    device: str = "auto",
    jobs: int | None = None,
    force: bool = False,
    only: Collection[str] = (),
    skip: Collection[str] = (),
    targets: Collection[str] = (),
    hand_over: Collection[str] = (),
    engine_baker: PathLike | None = None,
    engine_timeout: float = 3600,
    build_hash: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    cancel: Event | None = None,
) -> Result:
    """Bring a project's output folder up to date. The options are those of the command line.

    `progress(done, total)` is called on this thread, and counts stale files. Setting `cancel`, from any thread, soon
    raises `Cancelled`. Raises `BakeFailed`, with the result, if anything could not be baked; `ConfigError` if the
    project or an option is wrong.
    """
    from gpubake.pipeline import run
    from gpubake.pipeline.reporting.refusal import reporting_refusal_to_load

    _check_jobs(jobs)
    lists = (_several(only), _several(skip), _several(targets), _several(hand_over))
    program = _find_program(engine_baker) if engine_baker else None
    request = BakeRequest(device, jobs, force, *lists, program, engine_timeout, build_hash, progress, cancel)
    if not isinstance(project, Project):
        with reporting_refusal_to_load(project, None, None):
            project = load_project(project)
    result = run.bake(project, request)
    if result.failures:
        raise BakeFailed(result)
    return result


def pack(
    project: Project | PathLike,
    side: str,
    *,
    to: PathLike | None = None,
    jobs: int | None = None,
    build_hash: str | None = None,
    skip: Collection[str] = (),
) -> list["Packed"]:
    """Put a project's finished bake into the packs of one side: "server", "client" or "mapper".

    `skip` names the bakers that need not have run.
    Raises `BakeError`, with no pack replaced, if the bake is unfinished or out of date, or a pack cannot be written.
    """
    from gpubake.packing.package import make_packs

    project = _opened(project)
    return make_packs(
        project, side, Path(to or _beside_bake(project, side)), _threads(jobs), build_hash, _several(skip)
    )


def verify(project: Project | PathLike = ".", *, device: str = "auto", jobs: int | None = None) -> "Verified":
    """Check a project's bake against its sources. What is wrong with any file is in the result's `faults`.

    Raises `BakeError` if the bake is unfinished or out of date.
    """
    from gpubake.verification.tree import verify_tree

    return verify_tree(_opened(project), device, _threads(jobs))


def preview(
    project: Project | PathLike = ".",
    *,
    to: PathLike | None = None,
    mesh_maps: PathLike | None = None,
    device: str = "auto",
    jobs: int | None = None,
) -> Path:
    """Write one HTML page of a project's bake and mesh maps. Returns its path."""
    from gpubake.viewer.page import write_page

    project = _opened(project)
    path, assets = (
        Path(to or _beside_bake(project, "preview.html")),
        Path(mesh_maps or project.settings.folders.project),
    )
    write_page(project, assets, path, device, _threads(jobs))
    return path


def inspect(path: PathLike) -> dict[str, Any]:
    """What `gpubake inspect --json` prints. Raises `BakeError` if the file is damaged, or of no known kind."""
    from gpubake.inspection.summary import summarize_file

    return summarize_file(Path(path))


def bake_mesh_maps(
    low: PathLike,
    high: PathLike | None = None,
    settings: "MeshMapSettings | None" = None,
    *,
    cage: PathLike | None = None,
    meshes: Collection[str] = (),
    merge: bool = False,
    name: str | None = None,
    match_names: bool = False,
    udim: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    cancel: Event | None = None,
) -> "BakedMeshMaps":
    """Bake a model's maps into PNG files in memory, for `write_mesh_maps`. The options are those of the command line.

    `progress(done, total)` is called on this thread, and counts rows of texels. Setting `cancel`, from any thread, soon
    raises `Cancelled`. Raises `BakeError` if a mesh cannot be baked; `ConfigError` if an option is wrong.
    """
    from gpubake.mesh_map_bake import MeshMapBake
    from gpubake.meshmaps.plan import MeshMapRequest
    from gpubake.meshmaps.settings import MeshMapSettings

    _check_jobs(jobs)
    high_path, cage_path = (None if path is None else Path(path) for path in (high, cage))
    files = Path(low), high_path, settings or MeshMapSettings(), cage_path
    request = MeshMapRequest(*files, _several(meshes), merge, name, match_names, udim, device, jobs, progress, cancel)
    return MeshMapBake(request).run()


def mesh_sprite(
    pixels: "Pixels",
    *,
    alpha_threshold: int = 0,
    max_triangles: int = 4096,
    area_savings_weight: float = 32.0,
    device: str = "cpu",
) -> "Frame":
    """A (height, width, 4) uint8 picture as a bake would store it: with its mesh, and cropped to that mesh's bounds."""
    import numpy as np

    from gpubake.bakers.image.crop import apply_fit
    from gpubake.bakers.image.meshing import Mesher
    from gpubake.formats.sprite import Frame, check_size

    pixels = np.ascontiguousarray(pixels)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 4:
        raise ValueError(f"pixels must be uint8 of the shape (height, width, 4), not {pixels.dtype} of {pixels.shape}")
    if not (0 <= alpha_threshold <= 254 and max_triangles >= 1 and 0 <= area_savings_weight <= 3.4e38):
        raise ValueError("alpha_threshold must be 0 to 254, max_triangles at least 1, area_savings_weight 0 to 3.4e38")
    try:
        check_size(pixels.shape[1], pixels.shape[0])
    except BakeError as error:
        raise ValueError(f"the picture {error}") from None
    check_device(device)
    mesher = Mesher(MeshSettings(int(alpha_threshold), int(max_triangles), area_savings_weight))
    return apply_fit(Frame(pixels), *run_on_device(device, "bakers", partial(mesher.fit, [pixels])))


def read_sprite(source: PathLike | bytes) -> "Sprite":
    """A baked sprite, from its file or its bytes. Raises `BakeError` for all that the engine's loader refuses."""
    from gpubake.formats.sprite import decode_sprite

    with within("the data" if isinstance(source, bytes) else str(source)):
        try:
            return decode_sprite(source if isinstance(source, bytes) else Path(source).read_bytes())
        except OSError as error:
            raise BakeError(error.strerror) from None
