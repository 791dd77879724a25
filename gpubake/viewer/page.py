"""Writes the preview: one HTML page that needs no other file. Python gathers the data, and `page.js` shows it.

The page is, in this order:

    page.html, filled in with    page.css
                                 the JSON block `data`, which is a `_PageData`
                                 page.js
    a JSON block `sprite-<n>` for each sprite, with its meshes and its pixels

The sprites' blocks are nearly all of the page. They come last, in the order in which they are first shown, so that the
page works before it has finished loading.
"""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TypedDict

from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.devices import check_device
from gpubake.errors import BakeError
from gpubake.files.replacing import replace_file
from gpubake.files.set_aside import set_aside
from gpubake.pipeline.staleness.finished_bake import list_pack_folders, lock_output_tree
from gpubake.project.loading import Project
from gpubake.viewer.cards import SpriteCard, SpriteFigures, make_cards
from gpubake.viewer.charts import ReportTab, describe_bake
from gpubake.viewer.curve import WeightCurve, estimate_curve
from gpubake.viewer.mesh_maps import ThumbnailSet, describe_mesh_maps

# An earlier preview is known by this text from page.html, within this many bytes of its start.
_PREVIEW_MARK = b"\n<title>gpubake</title>\n<style>"
_PREVIEW_MARK_RANGE = 1024


class _PageData(TypedDict):
    """All that `page.js` shows, but for the sprites' meshes and pixels. A tab without data is left out."""

    title: str
    sprites: list[SpriteFigures]  # the Sprites tab; item `n` belongs to the block `sprite-<n>`
    curve: WeightCurve | None  # the Weight tab: what other values of SpriteMesh.AreaSavingsWeight would give
    bake: ReportTab | None  # the Report tab
    sets: list[ThumbnailSet]  # the Mesh maps tab
    faults: list[str]  # a message for each sprite or mesh map that could not be read


def write_page(project: Project, mesh_map_folder: Path, path: Path, device_name: str, threads: int) -> None:
    """Write the preview of a project's output tree, and of the mesh maps under `Assets` in `mesh_map_folder`.

    `device_name` is the value of `--device`. Raises `BakeError` if there is neither a tree nor a mesh map, or if `path`
    cannot be written.
    """
    check_device(device_name)
    settings = MeshSettings.read(project.settings.copy())
    mesh_map_sets, mesh_map_faults = describe_mesh_maps(mesh_map_folder, threads)

    with ExitStack() as closing:
        has_only_mesh_maps = bool(mesh_map_sets) and not project.output.is_dir()
        if has_only_mesh_maps:
            tree_files = {}
        else:
            lock_output_tree(project, closing)
            tree_files = list_pack_folders(project)

        cards, sprite_faults = make_cards(project, tree_files, settings.alpha_threshold, threads)
        data = _PageData(
            title=project.path.resolve().stem,
            sprites=[card.figures for card in cards],
            curve=estimate_curve(project.output, cards, settings, device_name, threads),
            bake=describe_bake(project.output, tree_files),
            sets=mesh_map_sets,
            faults=sprite_faults + mesh_map_faults,
        )
    _save_page(path, _render_page(data, cards))


def _render_page(data: _PageData, cards: list[SpriteCard]) -> Iterator[str]:
    """Yield the text of the page in pieces, since it can be hundreds of megabytes. A *card* is one sprite's data."""
    script = _read_page_file("page.js")
    script_hash = b64encode(sha256(script.encode()).digest()).decode()  # the page's policy lets no other script run
    yield Template(_read_page_file("page.html")).substitute(
        style=_read_page_file("page.css"),
        script=script,
        script_hash=script_hash,
        data_block=_json_block("data", json.dumps(data)),
    )
    for index, card in enumerate(cards):
        yield _json_block(f"sprite-{index}", card.drawing_json)


def _read_page_file(name: str) -> str:
    return files("gpubake.viewer").joinpath(name).read_text("utf-8")


def _json_block(block_id: str, json_text: str) -> str:
    """An HTML element that holds JSON, and a line break, by which `page.js` sees that the element is whole."""
    escaped = json_text.replace("<", "\\u003c")  # so that no file's name can end the element, or start a comment
    return f'<script type="application/json" id="{block_id}">{escaped}</script>\n'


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
