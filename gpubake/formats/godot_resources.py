"""Godot's text resources (`.tres`) and scenes (`.tscn`), in format 2: that of Godot 3, which Godot 4 converts.

                    as rectangles     as meshes
    a frame         AtlasTexture      a scene with a Polygon2D
    an animation    SpriteFrames      a scene with a Polygon2D and an AnimationPlayer

A mesh is not an ArrayMesh, since the two versions store those differently. A scene's origin is the frame's anchor, or
else the middle of its source, as for a Sprite. The files hold no name of the user's, so nothing needs quoting.

Each function takes `page_paths`: by page, the path of its PNG from the folder of the file that is being made.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

from gpubake.formats.atlas_records import AtlasFrame

_MS_PER_SECOND = 1000
_MAX_TICKS_PER_FRAME = 32  # how often SpriteFrames may repeat the longest frame


def _call(type_name: str, numbers: Iterable[float]) -> str:
    return f"{type_name}( {', '.join(map(str, numbers))} )"


def _array(items: Iterable[str]) -> str:
    return f"[ {', '.join(items)} ]"


def _assignments(properties: dict[str, str]) -> str:
    return "".join(f"{name} = {value}\n" for name, value in properties.items())


def _page_of(frame: AtlasFrame) -> str:
    return f"ExtResource( {frame.page + 1} )"


def _document(heading: str, frames: Iterable[AtlasFrame], page_paths: Sequence[str], sections: Iterable[str]) -> bytes:
    """A whole file: its heading, a line for each page that the frames are on, and the other sections."""
    pages = sorted({frame.page for frame in frames})
    links = "".join(f'[ext_resource path="{page_paths[page]}" type="Texture" id={page + 1}]\n' for page in pages)
    return "\n".join([f"[{heading} format=2]\n", links, *sections]).encode()


def _texture_properties(frame: AtlasFrame) -> str:
    """Of an AtlasTexture. The size of its margin is all that trimming has taken off."""
    trimmed_off = (frame.source.size[0] - frame.size[0], frame.source.size[1] - frame.size[1])
    region = _call("Rect2", (*frame.position, *frame.size))
    margin = _call("Rect2", (*frame.source.origin, *trimmed_off))
    return _assignments({"atlas": _page_of(frame), "region": region, "margin": margin})


def _polygon_properties(frame: AtlasFrame) -> dict[str, str]:
    """Of a Polygon2D. With `polygons` set, it draws those and does not triangulate."""
    width, height = frame.source.size
    anchor_x, anchor_y = frame.source.anchor or (width // 2, height // 2)
    return {
        "texture": _page_of(frame),
        "offset": _call("Vector2", (-anchor_x, -anchor_y)),
        "polygon": _call("PoolVector2Array", frame.source_vertices.ravel().tolist()),
        "uv": _call("PoolVector2Array", frame.page_vertices.ravel().tolist()),
        "polygons": _array(_call("PoolIntArray", triangle) for triangle in frame.mesh.triangles.tolist()),
    }


def _polygon_node(frame: AtlasFrame) -> str:
    return '[node name="Sprite" type="Polygon2D"]\n' + _assignments(_polygon_properties(frame))


def encode_atlas_texture(frame: AtlasFrame, page_paths: Sequence[str]) -> bytes:
    """A frame as an AtlasTexture, which has the size of the source."""
    return _document(
        'gd_resource type="AtlasTexture"', [frame], page_paths, ["[resource]\n" + _texture_properties(frame)]
    )


def encode_polygon_scene(frame: AtlasFrame, page_paths: Sequence[str]) -> bytes:
    """A frame as a scene that draws its mesh."""
    return _document("gd_scene", [frame], page_paths, [_polygon_node(frame)])


def encode_sprite_frames(frames: Sequence[AtlasFrame], page_paths: Sequence[str]) -> bytes:
    """An animation as SpriteFrames, under the name `default`. Its speed is fixed, so a long frame is repeated."""
    durations = [frame.source.playing_ms for frame in frames]
    tick_ms = max(math.gcd(*durations), max(durations) // _MAX_TICKS_PER_FRAME)
    sections = []
    textures = []
    for number, frame in enumerate(frames, 1):
        sections.append(f'[sub_resource type="AtlasTexture" id={number}]\n' + _texture_properties(frame))
        textures += [f"SubResource( {number} )"] * max(round(frame.source.playing_ms / tick_ms), 1)
    animation = (
        f'{{\n"frames": {_array(textures)},\n"loop": true,\n"name": "default",\n"speed": {_MS_PER_SECOND / tick_ms}\n}}'
    )
    sections.append(f"[resource]\nanimations = [ {animation} ]\n")
    return _document('gd_resource type="SpriteFrames"', frames, page_paths, sections)


def encode_animated_scene(frames: Sequence[AtlasFrame], page_paths: Sequence[str]) -> bytes:
    """An animation as a scene that loops through its meshes, with a discrete track for each property."""
    *start_times, length = (
        ms / _MS_PER_SECOND for ms in accumulate((frame.source.playing_ms for frame in frames), initial=0)
    )
    keyframes = [_polygon_properties(frame) for frame in frames]
    properties = {"length": str(length), "loop": "true"}
    for track, name in enumerate(keyframes[0]):
        keys = [
            f'"times": {_call("PoolRealArray", start_times)}',
            f'"transitions": {_call("PoolRealArray", [1] * len(frames))}',
            '"update": 1',
            f'"values": {_array(keyframe[name] for keyframe in keyframes)}',
        ]
        properties[f"tracks/{track}/type"] = '"value"'
        properties[f"tracks/{track}/path"] = f'NodePath(".:{name}")'
        properties[f"tracks/{track}/keys"] = "{\n" + ",\n".join(keys) + "\n}"

    sections = [
        '[sub_resource type="Animation" id=1]\n' + _assignments(properties),
        _polygon_node(frames[0]),
        '[node name="AnimationPlayer" type="AnimationPlayer" parent="."]\n'
        + _assignments({"autoplay": '"default"', "anims/default": "SubResource( 1 )"}),
    ]
    return _document("gd_scene", frames, page_paths, sections)
