"""Sums up sprites, their index, PNG pictures and sounds for `gpubake inspect`.

Each `summarize_` function takes a file's bytes, and raises `BakeError` if they are damaged. It imports its own reader,
so that inspecting one format does not load the readers of the others.
"""

from typing import TYPE_CHECKING

from gpubake.inspection.plain_data import Summary, SummaryRow

if TYPE_CHECKING:
    from gpubake.formats.sprite import Frame


def summarize_sprite(data: bytes) -> Summary:
    """List every frame of a baked sprite, direction by direction. A *repeat* gives the index of an earlier frame."""
    from gpubake.formats.sprite import decode_sprite
    from gpubake.formats.sprite_geometry import drawn_area

    sprite = decode_sprite(data)
    rows = []
    for direction, frames in enumerate(sprite.directions):
        for frame_index, frame in enumerate(frames):
            row: SummaryRow = {"direction": direction, "frame": frame_index}
            if isinstance(frame, int):
                row["repeats"] = frame
            else:
                row |= _describe_frame(frame, drawn_area(frame))
            rows.append(row)
    return {"kind": "sprite", "durationMs": sprite.duration, "directions": len(sprite.directions), "frames": rows}


def _describe_frame(frame: "Frame", area_pixels: float) -> SummaryRow:
    """The columns for a frame that is not a repeat. Its `form` says whether it is a quad, empty, or a mesh."""
    height, width, _ = frame.pixels.shape
    placement = {"size": (width, height), "offset": frame.offset, "step": frame.step, "area": area_pixels}

    mesh = frame.mesh
    if mesh is None:
        return {"form": "quad", **placement}
    if len(mesh.indices) == 0:
        return {"form": "empty", **placement}
    return {
        "form": "mesh",
        **placement,
        "triangles": len(mesh.indices) // 3,
        "vertices": len(mesh.vertices),
        "sourceSize": mesh.source_size,
        "origin": mesh.origin,
    }


def summarize_sprite_index(data: bytes) -> Summary:
    """List the sprites in a pack's index, each with its source and its timing."""
    from gpubake.formats.sprite_info import read_index

    return {"kind": "sprite index", "sprites": [entry._asdict() for entry in read_index(data)]}


def summarize_picture(data: bytes) -> Summary:
    """Give the size of a mesh map or another picture, and each channel's range, from 0 to 255 at any bit depth."""
    from gpubake.formats.map_picture import decode_map_picture

    format_name, bits, pixels = decode_map_picture(data)
    height, width, _ = pixels.shape
    rows = []
    for channel, name in enumerate("RGBA"):
        samples = pixels[..., channel]
        rows.append(
            {"name": name, "least": int(samples.min()), "mean": float(samples.mean()), "most": int(samples.max())}
        )
    return {"kind": f"{format_name} picture", "size": (width, height), "bits": bits, "channels": rows}


def summarize_sound(data: bytes) -> Summary:
    """Give the channels, the rate and the length of an Ogg Vorbis sound, after checking every page's checksum."""
    from gpubake.formats.vorbis import measure_vorbis

    sound = measure_vorbis(data)
    seconds = sound.frame_count / sound.rate_hz
    return {"kind": "Vorbis sound", "channels": sound.channel_count, "rate": sound.rate_hz, "seconds": seconds}
