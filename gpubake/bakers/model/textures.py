"""Whether a baked image fits the atlas that the game keeps models' textures in."""

from collections.abc import Sequence

from gpubake.bakers.reader import LAST_OUTPUT
from gpubake.bakers.views import View
from gpubake.errors import BakeError

LARGEST = 1022, 2046
"""Pixels across and down, in a 2026.08 engine. The atlas has 1024 x 2048, and a pixel of padding all round."""


class TextureFit(View):
    """A key is a path, and stands for why that image does not fit. So repainting a texture bakes no model again."""

    def stamp(self, keys: Sequence[str]) -> int:
        return hash(tuple(int(self.others.digest(LAST_OUTPUT + key) or "0", 16) for key in keys))

    def content(self, key: str) -> bytes:
        from gpubake.formats.sprite import decode_sprite

        try:
            frame = decode_sprite(self.others.answer(LAST_OUTPUT + key) or b"").frames()[0]
        except BakeError:  # it is left to another baker
            return b""
        has_mesh = frame.mesh is not None and len(frame.mesh.indices) > 0
        width, height = frame.mesh.source_size if frame.mesh and has_mesh else frame.pixels.shape[1::-1]
        if width <= LARGEST[0] and height <= LARGEST[1]:
            return b""
        return f"is {width}x{height}, and this engine loads textures of {LARGEST[0]}x{LARGEST[1]} at most".encode()

    def subject(self, keys: Sequence[str]) -> str:
        return "whether its textures fit the atlas"
