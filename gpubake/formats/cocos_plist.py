"""The property lists of Cocos2d-x and Axmol: format 3 with polygons for `SpriteFrameCache`, and 2 for `AnimationCache`.

A size is the text `{w,h}`, a rectangle is `{{x,y},{w,h}}`, and the mesh's lists are numbers with blanks between them.
The mesh has y down, as in TexturePacker's JSON. `spriteOffset`, from the source's middle to the picture's, and `anchor`
have y up.
"""

import plistlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.atlas_records import AtlasAnimations, AtlasFrame, DescribedPage

_SECONDS_PER_DELAY_UNIT = 0.001


def _pair(first: float, second: float) -> str:
    return f"{{{first:.10g},{second:.10g}}}"


def _numbers(array: NDArray[np.int64]) -> str:
    return " ".join(map(str, array.ravel().tolist()))


def _describe_frame(frame: AtlasFrame) -> dict[str, object]:
    source = frame.source
    width, height = frame.size
    source_width, source_height = source.size
    offset_x = source.origin[0] + (width - source_width) / 2
    offset_y = (source_height - height) / 2 - source.origin[1]
    fields: dict[str, object] = {
        "aliases": [],
        "spriteOffset": _pair(offset_x, offset_y),
        "spriteSize": _pair(width, height),
        "spriteSourceSize": _pair(source_width, source_height),
        "textureRect": f"{{{_pair(*frame.position)},{_pair(width, height)}}}",
        "textureRotated": False,
        "triangles": _numbers(frame.mesh.triangles),
        "vertices": _numbers(frame.source_vertices),
        "verticesUV": _numbers(frame.page_vertices),
    }
    if source.anchor:
        fields["anchor"] = _pair(source.anchor[0] / source_width, 1 - source.anchor[1] / source_height)
    return fields


def encode_cocos_page(page: DescribedPage) -> bytes:
    """The property list of a page. No name may have a control character."""
    metadata = {
        "format": 3,
        "pixelFormat": "RGBA8888",
        "premultiplyAlpha": False,
        "realTextureFileName": page.image,
        "size": _pair(*page.size),
        "textureFileName": page.image,
    }
    frames = {frame.source.name: _describe_frame(frame) for frame in page.frames}
    return plistlib.dumps({"frames": frames, "metadata": metadata})


def encode_cocos_animations(animations: AtlasAnimations, page_files: Sequence[str]) -> bytes:
    """The property list of all animations. Cocos first loads `page_files`, the property lists of the pages."""
    described = {
        name: {
            "delayPerUnit": _SECONDS_PER_DELAY_UNIT,
            "frames": [{"spriteframe": frame.source.name, "delayUnits": frame.source.playing_ms} for frame in frames],
            "loops": 1,
            "restoreOriginalFrame": False,
        }
        for name, frames in animations.items()
    }
    return plistlib.dumps({"animations": described, "properties": {"format": 2, "spritesheets": list(page_files)}})
