"""Gathers the data of the preview's Atlas tab, from the files that `gpubake atlas` has written."""

import json
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypedDict

from gpubake.atlas.output_folder import ATLAS_STATE_FOLDER, digest_of_output, page_name, read_receipt
from gpubake.project.mounts import STATE_FOLDER


class _AtlasPictureView(TypedDict):
    """One picture of a page. Lengths are in the page's pixels."""

    names: list[str]  # of all frames that show it
    box: list[int]  # x, y, width and height
    corners: list[int]  # x and y of the three corners of each triangle


class AtlasPageView(TypedDict):
    """One page of an atlas."""

    name: str  # of its PNG, which is also the key of that resource
    size: list[int]  # width and height
    pictures: list[_AtlasPictureView]


class AtlasTab(NamedTuple):
    """The Atlas tab, and what it fetches."""

    pages: list[AtlasPageView]
    resources: dict[str, bytes]
    faults: list[str]  # a message for each page that cannot be shown


def holds_only_atlas(folder: Path) -> bool:
    """Whether a folder is the output of `gpubake atlas`, and not of a bake too."""
    return (folder / ATLAS_STATE_FOLDER).is_dir() and not (folder / STATE_FOLDER).is_dir()


def _view_of_page(description: bytes) -> AtlasPageView:
    document = json.loads(description)
    pictures: dict[tuple[int, ...], _AtlasPictureView] = {}
    for name, frame in document["frames"].items():
        vertices = frame["verticesUV"]
        corners = [coordinate for index in chain(*frame["triangles"]) for coordinate in vertices[index]]
        picture = _AtlasPictureView(names=[], box=[frame["frame"][key] for key in "xywh"], corners=corners)
        pictures.setdefault(tuple(corners), picture)["names"].append(name)
    meta = document["meta"]
    return AtlasPageView(name=meta["image"], size=[meta["size"][key] for key in "wh"], pictures=list(pictures.values()))


def describe_atlas(folder: Path) -> AtlasTab:
    """The pages of the atlas in a folder. There are none if it has no atlas."""
    receipt = read_receipt(folder)
    tab = AtlasTab([], {}, [])
    if not receipt.page_sizes and holds_only_atlas(folder):
        tab.faults.append("The atlas is unfinished; run `gpubake atlas` again.")
    for page in range(len(receipt.page_sizes)):
        image_name = page_name(page, "png")
        json_name = page_name(page, "json")
        try:
            image = (folder / image_name).read_bytes()
            description = (folder / json_name).read_bytes()
        except OSError as error:
            tab.faults.append(f"{Path(error.filename).name}: {error.strerror}")
            continue
        # The PNG may have been through an optimiser, but the page's script must be able to trust the JSON.
        if digest_of_output(json_name, description) not in receipt.digests.get(json_name, ()):
            tab.faults.append(f"{json_name}: has changed since gpubake wrote it; run `gpubake atlas` again")
            continue
        tab.pages.append(_view_of_page(description))
        tab.resources[image_name] = image
    return tab
