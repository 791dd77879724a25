"""Checks that a baked image fits the atlas in which the game keeps the textures of models."""

from collections.abc import Sequence

from gpubake.bakers.views import View
from gpubake.errors import BakeError

# In pixels, for a 2026.08 engine. Its atlas has 1024 x 2048, and puts a pixel of padding all round a texture.
MAX_WIDTH = 1022
MAX_HEIGHT = 2046


class TextureFit(View):
    """Whether textures fit. A key is an image's path, and its content is why that image does not fit.

    A model depends on that answer and not on the pixels, so repainting a texture bakes no model again.
    """

    def content(self, key: str) -> bytes:
        """The text of an error. Empty if the image fits, or is not one of gpubake's sprites."""
        from gpubake.formats.sprite import decode_sprite  # an idle bake imports this module, and must not load NumPy

        baked = self.resources.read_output(self.resources.find_resource(key))
        try:
            frame = decode_sprite(baked or b"").frames()[0]
        except BakeError:  # it is left to another baker
            return b""
        height, width, _ = frame.pixels.shape
        if frame.mesh is not None and len(frame.mesh.indices) > 0:  # the game undoes the cropping for a texture
            width, height = frame.mesh.source_size
        if width <= MAX_WIDTH and height <= MAX_HEIGHT:
            return b""
        return f"is {width}x{height}, and this engine loads textures of {MAX_WIDTH}x{MAX_HEIGHT} at most".encode()

    def stamp(self, keys: Sequence[str]) -> int:
        """A stamp of the baked images."""
        return self.stamp_of_outputs([self.resources.find_resource(key) for key in keys])

    def describe(self, keys: Sequence[str]) -> str:
        """What has changed, for `--explain`."""
        return "whether its textures fit the atlas"
