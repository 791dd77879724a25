"""`gpubake inspect --png`: writes the frames of a baked sprite as PNG files."""

from collections.abc import Iterator
from pathlib import Path

from gpubake.errors import BakeError
from gpubake.formats.png import encode_png
from gpubake.formats.sprite import Sprite
from gpubake.formats.sprite_geometry import uncropped


def export_frames(sprite: Sprite, stem: str, folder: Path) -> list[Path]:
    """Write each frame into `folder` as a PNG of its source's size, with a name that starts with `stem`.

    Returns the paths. Raises `BakeError` if a file cannot be written. It also does so, before writing any, if one would
    replace a file with other content, which may well be the sprite's source.
    """
    contents = {folder / name: content for name, content in _encode_frames(sprite, stem)}
    try:
        for path, content in contents.items():
            if path.exists() and path.read_bytes() != content:
                raise BakeError(f"{path} is there already, with other content; remove it, or name another folder")

        folder.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            path.write_bytes(content)
    except OSError as error:
        raise BakeError(f"{error.filename or folder}: {error.strerror}") from None
    return list(contents)


def _encode_frames(sprite: Sprite, stem: str) -> Iterator[tuple[str, bytes]]:
    """The file name and the PNG of every frame. A repeat, which is the index of another frame, gets a file too."""
    for direction, frames in enumerate(sprite.directions):
        for frame_index, frame in enumerate(frames):
            while isinstance(frame, int):  # a repeat may repeat another
                frame = frames[frame]
            yield _file_name(sprite, stem, direction, frame_index), encode_png(uncropped(frame).pixels)


def _file_name(sprite: Sprite, stem: str, direction: int, frame_index: int) -> str:
    """`<stem>_d<direction>_<frame>.png`, without the direction or the frame if the sprite has only one."""
    name = stem
    if len(sprite.directions) > 1:
        name += f"_d{direction}"

    frame_count = len(sprite.directions[direction])
    if frame_count > 1:
        digit_count = len(str(frame_count - 1))  # the same for all frames, so that their names sort in order
        name += f"_{frame_index:0{digit_count}}"
    return f"{name}.png"
