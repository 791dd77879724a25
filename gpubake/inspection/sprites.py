"""Sprites and their index."""

from collections.abc import Iterator
from pathlib import Path

from gpubake.errors import BakeError
from gpubake.formats.sprite import Frame, Sprite, decode_sprite
from gpubake.formats.sprite_geometry import drawn_area, uncropped
from gpubake.formats.sprite_info import read_index
from gpubake.inspection.summary import Summary


def _frame(frame: Frame | int) -> Summary:
    if isinstance(frame, int):
        return {"repeats": frame}
    row = {"size": frame.pixels.shape[1::-1], "offset": frame.offset, "step": frame.step, "area": drawn_area(frame)}
    if not (mesh := frame.mesh) or not len(mesh.indices):
        return {"form": "empty" if mesh else "quad", **row}
    geometry = {"triangles": len(mesh.indices) // 3, "vertices": len(mesh.vertices)}
    return {"form": "mesh", **row, **geometry, "sourceSize": mesh.source_size, "origin": mesh.origin}


def sprite(data: bytes) -> Summary:
    decoded = decode_sprite(data)
    rows = [
        {"direction": direction, "frame": number, **_frame(frame)}
        for direction, frames in enumerate(decoded.directions)
        for number, frame in enumerate(frames)
    ]
    return {"kind": "sprite", "durationMs": decoded.duration, "directions": len(decoded.directions), "frames": rows}


def index(data: bytes) -> Summary:
    return {"kind": "sprite index", "sprites": [entry._asdict() for entry in read_index(data)]}


def _pictures(sprite: Sprite, stem: str) -> Iterator[tuple[str, bytes]]:
    from gpubake.formats.png import encode_png

    for direction, frames in enumerate(sprite.directions):
        for number, frame in enumerate(frames):
            while isinstance(frame, int):
                frame = frames[frame]
            parts = [stem, *[f"d{direction}"] * (len(sprite.directions) > 1)]
            parts += [str(number).zfill(len(str(len(frames) - 1)))] * (len(frames) > 1)
            yield f"{'_'.join(parts)}.png", encode_png(uncropped(frame).pixels)


def export_frames(sprite: Sprite, stem: str, folder: Path) -> list[Path]:
    """Each as a PNG of its source's size. Writes none if that would replace another file, which may be the source."""
    pictures = {folder / name: data for name, data in _pictures(sprite, stem)}
    try:
        for path, data in pictures.items():
            if path.exists() and path.read_bytes() != data:
                raise BakeError(f"{path} is there already, with other content; remove it, or name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for path, data in pictures.items():
            path.write_bytes(data)
    except OSError as error:
        raise BakeError(f"{error.filename or folder}: {error.strerror}") from None
    return list(pictures)
