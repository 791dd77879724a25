"""`gpubake preview`: one HTML page that needs no other file. Python gathers the data, and `page.js` shows it."""

import json
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from string import Template

from gpubake.bakers.image.facts import MeshSettings
from gpubake.devices import check_device
from gpubake.errors import BakeError
from gpubake.files.replacing import replace_file
from gpubake.files.set_aside import set_aside
from gpubake.pipeline.staleness.finished_bake import list_pack_folders, lock_output_tree
from gpubake.project.loading import Project
from gpubake.viewer.charts import describe_bake
from gpubake.viewer.curve import trace_curve
from gpubake.viewer.maps import describe_sets
from gpubake.viewer.sheets import SpriteCard, make_cards


def _block(name: str, text: str) -> str:
    """JSON in which no text can end the block, or start a comment."""
    return '<script type="application/json" id="{}">{}</script>\n'.format(name, text.replace("<", "\\u003c"))


def _parts(data: Mapping[str, object], cards: list[SpriteCard]) -> Iterator[str]:
    """The pictures come last, in the order in which they are first shown, so the page works before it has loaded."""
    page, style, script = (
        files("gpubake.viewer").joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    digest = b64encode(sha256(script.encode()).digest()).decode()
    yield Template(page).substitute(style=style, script=script, digest=digest, data=_block("data", json.dumps(data)))
    yield from (_block(f"sprite-{number}", card.drawing) for number, card in enumerate(cards))


def _is_preview(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\n<title>gpubake</title>\n<style>" in file.read(1024)


def _save(path: Path, parts: Iterator[str]) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        if path.exists() and path.suffix.lower() not in (".html", ".htm"):
            raise BakeError(f"{path} is there already, and is no page; name a file that ends in .html")
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as closing:
            closing.callback(draft.unlink, missing_ok=True)
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(parts)
            if path.is_file() and not _is_preview(path):
                set_aside(path, path.parent, path.name)
            replace_file(draft, path)
    except OSError as error:
        raise BakeError(f"{path} cannot be written: {error.strerror}") from None


def write_page(project: Project, assets: Path, path: Path, device: str, threads: int) -> None:
    """`assets` is the project folder of the mesh maps."""
    check_device(device)
    settings, (sets, faults) = MeshSettings.read(project.settings.copy()), describe_sets(assets, threads)
    with ExitStack() as closing:
        found = {}
        if project.output.is_dir() or not sets:
            lock_output_tree(project, closing)
            found = list_pack_folders(project)
        cards, unreadable = make_cards(project, found, settings.threshold, threads)
        data = {
            "title": project.path.resolve().stem,
            "sprites": [card.row for card in cards],
            "curve": trace_curve(project.output, cards, settings, device, threads),
            "bake": describe_bake(project.output, found),
            "sets": sets,
            "faults": unreadable + faults,
        }
    _save(path, _parts(data, cards))
