"""The functions of the library, which docs/api.md describes. `gpubake` exports them, and the command line calls them.

Each function imports what it needs when it is called, so that a bake does not pay for the modules of the others.
"""

import os
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Literal

from gpubake.cache.options import CacheChoice, CacheOptions, choose_cache
from gpubake.devices import check_device, default_threads, run_on_device
from gpubake.errors import BakeError, ConfigError, within
from gpubake.pipeline.request import DEFAULT_ENGINE_TIMEOUT, BakeFailed, BakeRequest, Result
from gpubake.project.loading import PathLike, Project, load_project
from gpubake.project.options import StoredOptions
from gpubake.project.stored_engine import EngineChoice, choose_stored_engine

if TYPE_CHECKING:
    from gpubake.cache.shared import PrunedCache
    from gpubake.formats.sprite import Frame, Pixels, Sprite
    from gpubake.meshmaps.baked import BakedMeshMaps
    from gpubake.meshmaps.settings import MeshMapSettings
    from gpubake.packing.receipt import Packed
    from gpubake.verification.tree import Verified

_MAX_ALPHA_THRESHOLD = 254  # a pixel is visible above the threshold, so 255 would leave none
_MAX_FLOAT32 = 3.4e38


def _find_engine_baker(name: PathLike) -> Path:
    """The absolute path of the engine's baker, which is looked for from the working folder, and then on the PATH."""
    from shutil import which

    found = which(os.path.abspath(name)) or which(name)
    if not found:
        raise ConfigError(f"the engine's baker {name} is not there, or is not a program")
    return Path(found).absolute()


def _as_names(names: Collection[str]) -> Collection[str]:
    """Take a bare string as one name, and not as a collection of letters."""
    return [names] if isinstance(names, str) else names


def _as_project(project: Project | PathLike) -> Project:
    """Load a project that is given by its path."""
    return project if isinstance(project, Project) else load_project(project)


def _check_jobs(jobs: int | None) -> None:
    if jobs is not None and jobs < 1:
        raise ConfigError(f"jobs is {jobs}; it must be at least 1")


def _thread_count(jobs: int | None) -> int:
    """The number of threads that the option `jobs` asks for. Raises `ConfigError` if it is below 1."""
    _check_jobs(jobs)
    return jobs or default_threads()


def _beside_output_tree(project: Project, suffix: str) -> str:
    """A path that is named after the output tree and lies beside it, such as `Baking-client`."""
    output_tree = project.output if project.output.name else project.output.resolve()  # "." has no name
    return f"{output_tree}-{suffix}"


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
    engine_baker: PathLike | Literal[False] | None = None,
    engine_timeout: float | None = None,
    build_hash: str | None = None,
    cache: CacheChoice = None,
    progress: Callable[[int, int], None] | None = None,
    cancel: Event | None = None,
) -> Result:
    """Bring a project's output folder up to date. The options are those of the command line.

    `engine_baker` and `cache` default to what the project stores, and False does without.
    `progress(done, total)` is called on this thread, and counts stale files. Setting `cancel`, from any thread, soon
    raises `Cancelled`. Raises `BakeFailed`, with the result, if anything could not be baked; `ConfigError` if the
    project or an option is wrong.
    """
    from gpubake.pipeline import run
    from gpubake.pipeline.reporting.refusal import reporting_refusal_to_load

    _check_jobs(jobs)
    engine = EngineChoice(_find_engine_baker(engine_baker) if engine_baker else None)
    if not isinstance(project, Project):
        with reporting_refusal_to_load(project, output=None, output_root=None):
            project = load_project(project)
    stored = project.settings.options
    if engine_baker is None:
        engine = choose_stored_engine(stored)

    request = BakeRequest(
        device=device,
        jobs=jobs,
        force=force,
        only=_as_names(only),
        skip=_as_names(skip),
        targets=_as_names(targets),
        hand_over=_as_names(hand_over),
        engine_baker=engine.program,
        engine_advice=engine.advice,
        engine_timeout=engine_timeout or stored.engine_timeout or DEFAULT_ENGINE_TIMEOUT,
        build_hash=build_hash,
        cache=choose_cache(cache, stored),
        progress=progress,
        cancel=cancel,
    )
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

    `to` is the folder for the packs; by default it lies beside the output folder, as `Baking-client` does. `skip` names
    the bakers that need not have run. Returns the path and the sizes of each pack.

    Raises `BakeError`, with no pack replaced, if the bake is unfinished or out of date, or a pack cannot be written.
    """
    from gpubake.packing.package import make_package

    project = _as_project(project)
    return make_package(
        project,
        side,
        folder=Path(to or _beside_output_tree(project, side)),
        thread_count=_thread_count(jobs),
        build_hash=build_hash,
        excused_bakers=_as_names(skip),
    )


def verify(project: Project | PathLike = ".", *, device: str = "auto", jobs: int | None = None) -> "Verified":
    """Check a project's bake against its sources. What is wrong with any file is in the result's `faults`.

    Raises `BakeError` if the bake is unfinished or out of date.
    """
    from gpubake.verification.tree import verify_tree

    return verify_tree(_as_project(project), device, _thread_count(jobs))


def preview(
    project: Project | PathLike = ".",
    *,
    to: PathLike | None = None,
    mesh_maps: PathLike | None = None,
    device: str = "auto",
    jobs: int | None = None,
) -> Path:
    """Write one HTML page of a project's bake and mesh maps, or of the atlas in a folder. Returns its path.

    `to` is the page; by default it lies beside the output folder, as `Baking-preview.html` does. `mesh_maps` is the
    folder whose `Assets` has the mesh maps; by default it is the project's folder.
    """
    from gpubake.viewer.atlas_tab import holds_only_atlas
    from gpubake.viewer.page import write_page

    project = _as_project(project)
    if not project.is_output_given and not project.output.is_dir() and holds_only_atlas(project.path):
        project = project._replace(output=project.path)
    page_path = Path(to or _beside_output_tree(project, "preview.html"))
    mesh_maps_folder = None if mesh_maps is None else Path(mesh_maps)
    write_page(project, mesh_maps_folder, page_path, device, _thread_count(jobs))
    return page_path


def inspect(path: PathLike) -> dict[str, Any]:
    """Check a file that gpubake wrote, and return the summary of it that `gpubake inspect --json` prints.

    Raises `BakeError` if the file is damaged, or of no known kind.
    """
    from gpubake.inspection.summary import summarize_file

    return summarize_file(Path(path))


def bake_mesh_maps(
    low: PathLike,
    high: PathLike | Collection[PathLike] | None = None,
    settings: "MeshMapSettings | None" = None,
    *,
    cage: PathLike | None = None,
    meshes: Collection[str] = (),
    merge: bool = False,
    name: str | None = None,
    match_names: bool = False,
    udim: bool = False,
    uv_set: int | None = None,
    sets: str = "auto",
    ids: str = "auto",
    occluders: str = "all",
    ground: str = "none",
    device: str = "auto",
    jobs: int | None = None,
    cache: CacheChoice = None,
    progress: Callable[[int, int], None] | None = None,
    cancel: Event | None = None,
) -> "BakedMeshMaps":
    """Bake a model's maps into files in memory, for `write_mesh_maps`. The options are those of the command line.

    `progress(done, total)` is called on this thread, and counts rows of texels. Setting `cancel`, from any thread, soon
    raises `Cancelled`. Raises `BakeError` if a mesh cannot be baked; `ConfigError` if an option is wrong.
    """
    from gpubake.mesh_map_bake import fetch_or_bake, plan_bake
    from gpubake.meshmaps.local_bake import BakeControls
    from gpubake.meshmaps.recipe import MeshMapRecipe
    from gpubake.meshmaps.settings import MeshMapSettings

    _check_jobs(jobs)
    high_files = [high] if isinstance(high, str | os.PathLike) else high or []
    recipe = MeshMapRecipe(
        low=Path(low),
        high=tuple(map(Path, high_files)),
        settings=settings or MeshMapSettings(),
        cage=None if cage is None else Path(cage),
        meshes=tuple(_as_names(meshes)),
        merge=bool(merge),
        name=name,
        match_names=bool(match_names),
        udim=bool(udim),
        uv_set=uv_set,
        sets=sets,
        ids=ids,
        occluders=occluders,
        ground=ground,
    )
    controls = BakeControls(device, jobs, progress, cancel)
    return fetch_or_bake(plan_bake(recipe, controls), controls, choose_cache(cache, StoredOptions()))


def prune_cache(cache: CacheOptions | PathLike, max_bytes: int | None) -> "PrunedCache":
    """Remove a cache's entries that were used longest ago, until at most `max_bytes` remain. None only counts them.

    Raises `BakeError` if the cache cannot be reached.
    """
    from gpubake.cache.shared import prune

    return prune(cache if isinstance(cache, CacheOptions) else CacheOptions(cache), max_bytes)


def mesh_sprite(
    pixels: "Pixels",
    *,
    alpha_threshold: int = 0,
    max_triangles: int = 4096,
    area_savings_weight: float = 32.0,
    device: str = "cpu",
) -> "Frame":
    """Turn a picture into the frame that a bake would store: with its mesh, and cropped to that mesh's bounds.

    `pixels` is (height, width, 4) uint8, in RGBA. The three numbers are the `SpriteMesh` settings of the same names: a
    pixel is visible if its alpha is above `alpha_threshold`, the mesh has at most `max_triangles`, and
    `area_savings_weight` is how many triangles the picture's whole area is worth.

    Raises `ValueError` if the picture or one of the numbers is unfit; `ConfigError` if the device is wrong.
    """
    import numpy as np

    from gpubake.bakers.image.crop import crop_to_mesh
    from gpubake.bakers.image.mesh_choice import MeshSettings
    from gpubake.bakers.image.meshing import Mesher
    from gpubake.formats.sprite import Frame, check_size

    pixels = np.ascontiguousarray(pixels)
    is_rgba = pixels.dtype == np.uint8 and pixels.ndim == 3 and pixels.shape[2] == 4
    if not is_rgba:
        raise ValueError(f"pixels must be uint8 of the shape (height, width, 4), not {pixels.dtype} of {pixels.shape}")
    numbers_are_in_range = (
        0 <= alpha_threshold <= _MAX_ALPHA_THRESHOLD and max_triangles >= 1 and 0 <= area_savings_weight <= _MAX_FLOAT32
    )
    if not numbers_are_in_range:
        raise ValueError("alpha_threshold must be 0 to 254, max_triangles at least 1, area_savings_weight 0 to 3.4e38")
    height, width = pixels.shape[:2]
    try:
        check_size(width, height)
    except BakeError as error:
        raise ValueError(f"the picture {error}") from None
    check_device(device)

    mesher = Mesher(MeshSettings(int(alpha_threshold), int(max_triangles), area_savings_weight))
    [fit] = run_on_device(device, "bakers", partial(mesher.fit, [pixels]))
    return crop_to_mesh(Frame(pixels), fit)


def read_sprite(source: PathLike | bytes) -> "Sprite":
    """Decode a baked sprite, from its file or its bytes. Raises `BakeError` for all that the engine would refuse."""
    from gpubake.formats.sprite import decode_sprite

    place = "the data" if isinstance(source, bytes) else str(source)
    with within(place):
        try:
            data = source if isinstance(source, bytes) else Path(source).read_bytes()
            return decode_sprite(data)
        except OSError as error:
            raise BakeError(error.strerror) from None
