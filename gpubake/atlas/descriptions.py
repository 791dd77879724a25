"""Makes the files that tell a game where each frame is, in every format that is asked for."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from gpubake.atlas.output_folder import ANIMATIONS_FOLDER, FRAMES_FOLDER, page_name
from gpubake.atlas.paging import PageLayout
from gpubake.atlas.pictures import AtlasContent
from gpubake.atlas.settings import AtlasSettings
from gpubake.formats import godot_resources
from gpubake.formats.atlas_records import AtlasFrame, AtlasMesh, DescribedPage
from gpubake.formats.texture_packer import encode_texture_packer

# What Windows or Godot refuses in a file's name; the sign that escapes it; and a dot or blank at an end of a part.
_UNFIT_FOR_PATH = r'[\\:*?"<>|%]|(?<![^/])[. /]|[. ](?=/)|/$'

_Described = TypeVar("_Described")


def describe_pages(
    content: AtlasContent, meshes: Sequence[AtlasMesh], layouts: Sequence[PageLayout]
) -> list[DescribedPage]:
    """Sort the frames and animations by page, and name the animations that need more than one."""
    pages = []
    place_by_picture: dict[int, tuple[int, tuple[int, int]]] = {}
    for page, layout in enumerate(layouts):
        pages.append(DescribedPage(page_name(page, "png"), (layout.width, layout.height), [], {}))
        for picture, (x, y) in zip(layout.pictures, layout.positions.tolist(), strict=True):
            place_by_picture[picture] = (page, (x, y))

    frames = {}
    for name, (source, picture) in content.frames.items():
        page, position = place_by_picture[picture]
        height, width, _ = content.pictures[picture].shape
        frames[name] = AtlasFrame(source, page, position, (width, height), meshes[picture])
        pages[page].frames.append(frames[name])

    divided_names = []
    for name, frame_names in content.animations.items():
        animation = [frames[frame_name] for frame_name in frame_names]
        pages[animation[0].page].animations[name] = animation
        if any(frame.page != animation[0].page for frame in animation):
            divided_names.append(name)
    if divided_names:
        message = "These animations lie on several pages, which a larger --max-size would avoid: %s"
        logging.getLogger("gpubake").info(message, ", ".join(divided_names))
    return pages


def _godot_stems(names: Iterable[str]) -> dict[str, str]:
    """By name, the path of a frame's or an animation's files, without their extension.

    An unfit character becomes `%XX`. Of names that differ only in letter case, the second gets `%~2`, and so on.
    """
    stems = {}
    uses: Counter[str] = Counter()
    for name in sorted(names):
        stem = re.sub(_UNFIT_FOR_PATH, lambda match: f"%{ord(match[0]):02X}", name)
        uses[stem.lower()] += 1
        stems[name] = stem if uses[stem.lower()] == 1 else f"{stem}%~{uses[stem.lower()]}"
    return stems


def _godot_files(
    folder: str,
    described_by_name: Mapping[str, _Described],
    encoders: Mapping[str, Callable[[_Described, Sequence[str]], bytes]],
    pages: Sequence[DescribedPage],
) -> Iterator[tuple[str, bytes]]:
    """A file for each frame or animation, and for each extension in `encoders`."""
    page_paths_by_depth: dict[int, list[str]] = {}
    for name, stem in _godot_stems(described_by_name).items():
        depth = 1 + stem.count("/")
        if depth not in page_paths_by_depth:
            page_paths_by_depth[depth] = ["../" * depth + page.image for page in pages]
        for extension, encode in encoders.items():
            yield f"{folder}/{stem}.{extension}", encode(described_by_name[name], page_paths_by_depth[depth])


def description_files(pages: Sequence[DescribedPage], settings: AtlasSettings) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each description."""
    json_names = [page_name(number, "json") for number in range(len(pages))]
    for number, page in enumerate(pages):
        # Only the first page names the others. Were it mutual, PixiJS would wait for ever when asked for two at once.
        other_names = [] if number else json_names[1:]
        yield json_names[number], encode_texture_packer(page, other_names, settings.interlock)

    animations = {name: frames for page in pages for name, frames in page.animations.items()}
    if "cocos" in settings.formats:
        from gpubake.formats.cocos_plist import encode_cocos_animations, encode_cocos_page  # plistlib is slow to import

        plist_names = [page_name(number, "plist") for number in range(len(pages))]
        yield from zip(plist_names, map(encode_cocos_page, pages), strict=True)
        if animations:
            yield "atlas-animations.plist", encode_cocos_animations(animations, plist_names)

    if "godot" in settings.formats:
        frame_encoders = {"tscn": godot_resources.encode_polygon_scene}
        animation_encoders = {"tscn": godot_resources.encode_animated_scene}
        if not settings.interlock:  # a rectangle would show its neighbours
            frame_encoders["tres"] = godot_resources.encode_atlas_texture
            animation_encoders["tres"] = godot_resources.encode_sprite_frames
        frames = {frame.source.name: frame for page in pages for frame in page.frames}
        yield from _godot_files(FRAMES_FOLDER, frames, frame_encoders, pages)
        yield from _godot_files(ANIMATIONS_FOLDER, animations, animation_encoders, pages)
