"""Writes the preview: one HTML page that needs no other file. Python gathers the data, and `web/static` shows it.

The page is, in this order:

    page.html, filled in with    the style
                                 the JSON block `data`, which is a `_PageData`
                                 the scripts
    a JSON block `sprite-<n>` for each sprite, with its meshes and its pixels
    a JSON block `resource-<key>` for each picture or array of the mesh maps or an atlas, as a text in Base64

Those blocks are nearly all of the page. They come last, the sprites in the order in which they are first shown, so that
the page works before it has finished loading.
"""

import logging
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypedDict

from gpubake.bakers.image.mesh_rules import MeshRules
from gpubake.devices import check_device
from gpubake.errors import BakeError, ConfigError, UsageError
from gpubake.files.replacing import replace_file
from gpubake.files.set_aside import set_aside
from gpubake.pipeline.staleness.finished_bake import FinishedBake, list_pack_folders, lock_output_tree
from gpubake.project.loading import Project
from gpubake.viewer.atlas_tab import AtlasPageView, describe_atlas, holds_only_atlas
from gpubake.viewer.cards import SpriteCard, SpriteFigures, make_cards
from gpubake.viewer.charts import ReportTab, describe_bake
from gpubake.viewer.curve import WeightCurve, estimate_curve
from gpubake.viewer.mesh_maps import MeshMapsTab, describe_mesh_maps
from gpubake.viewer.sources import SpriteSources
from gpubake.web.page import json_block, render_page
from gpubake.web.set_view import SetView, shorten_paths

# An earlier preview is known by this text from page.html, within this many bytes of its start.
_PREVIEW_MARK = b"\n<title>gpubake</title>\n<style>"
_PREVIEW_MARK_RANGE = 1024

_log = logging.getLogger("gpubake")


class _PageData(TypedDict):
    """All that the page shows, but for what is in its later blocks. A tab without data is left out."""

    title: str
    sprites: list[SpriteFigures]  # the Sprites tab; item `n` belongs to the block `sprite-<n>`
    hasMeshes: bool  # SpriteMesh.Enabled
    curve: WeightCurve | None  # the Weight tab: what other values of SpriteMesh.AreaSavingsWeight would give
    bake: ReportTab | None  # the Report tab
    sets: list[SetView]  # the Mesh maps tab
    atlas: list[AtlasPageView]  # the Atlas tab
    notice: str | None  # that the bake is stale, or that there is none
    faults: list[str]  # a message for each sprite or mesh map that could not be read


def write_page(project: Project, mesh_map_folder: Path | None, path: Path, device_name: str, threads: int) -> None:
    """Write the preview of a project's output tree, and of the mesh maps under `Assets` in `mesh_map_folder`.

    If that is None, it is the project's folder, and need not have any. `device_name` is the value of `--device`. Raises
    `BakeError` if there is nothing to show or `path` cannot be written, and `UsageError` for a folder without maps.
    """
    check_device(device_name)
    rules = MeshRules(project.settings.copy())
    mesh_maps = _gather_mesh_maps(project, mesh_map_folder, threads)
    atlas = describe_atlas(project.output)

    with ExitStack() as closing:
        notice: str | None
        is_unbaked = not project.output.is_dir() and not project.is_output_given
        if (is_unbaked and mesh_maps.sets) or holds_only_atlas(project.output):
            tree_files = {}
            finished = None
            notice = "The project has not been baked, so only its mesh maps are shown." if is_unbaked else None
        else:
            lock_output_tree(project, closing)
            tree_files = list_pack_folders(project)
            if project.is_output_given and not tree_files:
                raise BakeError(f"{project.output} has no file of this project's packs; bake the project there first")
            finished, notice = _check_freshness(project, closing) if tree_files else (None, None)

        cards, sprite_faults = make_cards(project, tree_files, SpriteSources(finished, rules), threads)
        data = _PageData(
            title=project.path.resolve().stem,
            sprites=[card.figures for card in cards],
            hasMeshes=rules.default.makes_meshes,
            curve=estimate_curve(project.output, cards, rules.default.settings, device_name, threads),
            bake=describe_bake(project.output, tree_files),
            sets=mesh_maps.sets,
            atlas=atlas.pages,
            notice=notice,
            faults=sprite_faults + mesh_maps.faults + atlas.faults,
        )
    _save_page(path, _render_page(data, cards, {**mesh_maps.resources, **atlas.resources}))


def _gather_mesh_maps(project: Project, given_folder: Path | None, threads: int) -> MeshMapsTab:
    """The Mesh maps tab. Raises `UsageError` if a folder is given, and has no maps."""
    if given_folder and not given_folder.is_dir():
        raise UsageError(f"{given_folder} is not a folder, so it has no mesh maps")
    tab = describe_mesh_maps(given_folder or project.settings.folders.project, threads)
    if given_folder and not tab.sets and not tab.faults:
        raise UsageError(f"there are no mesh maps under {given_folder / 'Assets'}; name the folder that has Assets")
    return tab


def _check_freshness(project: Project, closing: ExitStack) -> tuple[FinishedBake | None, str | None]:
    """The locked output tree as its journal has it, if that can be read; and a notice unless it is up to date."""
    try:
        finished = FinishedBake(project, closing)
        change = finished.first_change()
    except (BakeError, ConfigError) as error:
        _log.warning("warning: the bake may be stale: %s", error)
        return None, f"This bake may be stale: {shorten_paths(str(error), project.settings.folders.project)}."
    if change is None:
        return finished, None
    _log.warning("warning: the bake is stale: %s", change)
    return finished, f"This bake is stale: {change}. Bake again, and make a new preview."


def _render_page(data: _PageData, cards: list[SpriteCard], resources: Mapping[str, bytes]) -> Iterator[str]:
    """Yield the text of the page in pieces, since it can be hundreds of megabytes. A *card* is one sprite's data."""
    yield render_page("preview", data, shows_meshes=bool(data["sets"]), has_server=False)
    for index, card in enumerate(cards):
        yield json_block(f"sprite-{index}", card.drawing_json)
    for key in sorted(resources):  # threads have added them in any order
        yield json_block(f"resource-{key}", f'"{b64encode(resources[key]).decode()}"')


def _save_page(path: Path, pieces: Iterable[str]) -> None:
    """Write a page beside `path`, and put it in place once it is whole. Raises `BakeError` if that fails.

    An earlier preview at `path` is replaced, another HTML page is moved to `.displaced` beside it, and any other file
    is refused.
    """
    draft = path.with_name(f".{path.name}.draft")
    try:
        if path.exists() and path.suffix.lower() not in (".html", ".htm"):
            raise BakeError(f"{path} is there already, and is no page; name a file that ends in .html")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(pieces)
            if path.is_file() and not _is_preview(path):
                set_aside(path, path.parent, path.name)
            replace_file(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BakeError(f"{path} cannot be written: {error.strerror}") from None


def _is_preview(path: Path) -> bool:
    with path.open("rb") as file:
        return _PREVIEW_MARK in file.read(_PREVIEW_MARK_RANGE)
