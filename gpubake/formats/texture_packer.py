"""TexturePacker's "JSON (hash)" with polygons, which PixiJS, Phaser and many others load. One file describes one page.

    frames       by name: frame {x, y, w, h} on the page, rotated, trimmed, spriteSourceSize {x, y, w, h} in the source,
                 sourceSize {w, h}, vertices [[x, y]] in the source, verticesUV [[x, y]] on the page, and triangles
                 [[a, b, c]]. If the source has them: anchor {x, y} in fractions of it, duration in ms, step {x, y}
    animations   by name, the names of the frames
    meta         image, size {w, h}, related_multi_packs, and more

`duration` is as Aseprite writes it. `step` and `meta.interlocked` are gpubake's own, and loaders ignore them.
"""

import json
from collections.abc import Iterable, Sequence

from gpubake.formats.atlas_records import AtlasFrame, DescribedPage

_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _describe_frame(frame: AtlasFrame) -> dict[str, object]:
    source = frame.source
    width, height = frame.size
    source_width, source_height = source.size
    fields: dict[str, object] = {
        "frame": {"x": frame.position[0], "y": frame.position[1], "w": width, "h": height},
        "rotated": False,
        "trimmed": frame.size != source.size,
        "spriteSourceSize": {"x": source.origin[0], "y": source.origin[1], "w": width, "h": height},
        "sourceSize": {"w": source_width, "h": source_height},
        "vertices": frame.source_vertices.tolist(),
        "verticesUV": frame.page_vertices.tolist(),
        "triangles": frame.mesh.triangles.tolist(),
    }
    if source.anchor:
        fields["anchor"] = {"x": source.anchor[0] / source_width, "y": source.anchor[1] / source_height}
    if source.duration_ms:
        fields["duration"] = source.duration_ms
    if any(source.step):
        fields["step"] = {"x": source.step[0], "y": source.step[1]}
    return fields


def _object_in_lines(members: Iterable[tuple[str, object]]) -> str:
    """A JSON object with one member on each line, so that version control can show which have changed."""
    return "{" + ",".join(f"\n{_to_json(name)}:{_to_json(value)}" for name, value in members) + "\n}"


def encode_texture_packer(page: DescribedPage, other_files: Sequence[str], is_interlocked: bool) -> bytes:
    """The JSON of a page. `other_files` are the JSON files that PixiJS is to load with it."""
    meta: dict[str, object] = {
        "app": "gpubake",
        "version": "1.0",
        "image": page.image,
        "format": "RGBA8888",
        "size": {"w": page.size[0], "h": page.size[1]},
        "scale": "1",
        "interlocked": is_interlocked,
        "related_multi_packs": other_files,  # even if empty, or PixiJS throws when asked for a page that it has linked
    }

    frames = _object_in_lines((frame.source.name, _describe_frame(frame)) for frame in page.frames)
    animations = _object_in_lines(
        (name, [frame.source.name for frame in animation]) for name, animation in page.animations.items()
    )
    return f'{{"frames":{frames},\n"animations":{animations},\n"meta":{_to_json(meta)}}}\n'.encode()
