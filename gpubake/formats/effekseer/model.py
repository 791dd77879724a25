"""Reading an `.efkmodel`: the triangles that an effect draws, or spawns its instances on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError

_MAX_BYTES = 64 << 20
_MAX_FRAMES = 4096
_MAX_VERTICES = 64_000
_MAX_FACES = _MAX_VERTICES // 3
# By version. Four vectors and a UV, then a colour from version 1 and a second UV from version 6.
_VERTEX_WORDS = (14, 15, 15, 15, 15, 15, 17)


class EffectModelFrame(NamedTuple):
    """One frame of a model's animation."""

    vertices: NDArray[np.float32]  # (vertices, 4, 3): position, normal, binormal, tangent
    faces: NDArray[np.int32]  # (faces, 3), indices of vertices


class _ModelWords:
    """A cursor over the file, all of whose fields are 32 bits wide."""

    def __init__(self, data: bytes) -> None:
        self._rest = np.frombuffer(data, "<i4", len(data) // 4)

    def take(self, count: int, what: str) -> NDArray[np.int32]:
        if count > len(self._rest):
            raise BakeError(f"the file ends inside {what}")
        taken = self._rest[:count]
        self._rest = self._rest[count:]
        return taken

    def number(self, what: str, least: int, most: int) -> int:
        value = int(self.take(1, what)[0])
        if not least <= value <= most:
            raise BakeError(f"{what} is {value}, and must be from {least} to {most}")
        return value


def read_effect_model(data: bytes) -> list[EffectModelFrame]:
    """The frames of a model, at least one. A file that is damaged, or past the engine's limits, is refused."""
    if len(data) > _MAX_BYTES:
        raise BakeError(f"the file has {len(data)} bytes, and the engine takes at most {_MAX_BYTES}")
    words = _ModelWords(data)
    version = words.number("the version", 0, len(_VERTEX_WORDS) - 1)
    if version == 2 or version >= 5:
        words.take(1, "the scale")
    words.number("the model count", 1, 2**31 - 1)
    frame_count = words.number("the frame count", 1, _MAX_FRAMES) if version >= 5 else 1
    return [_read_frame(words, _VERTEX_WORDS[version], f"frame {index}") for index in range(frame_count)]


def _read_frame(words: _ModelWords, stride: int, frame: str) -> EffectModelFrame:
    vertex_count = words.number(f"the vertex count of {frame}", 0, _MAX_VERTICES)
    vertices = words.take(vertex_count * stride, f"the vertices of {frame}").view("<f4").reshape(-1, stride)
    face_count = words.number(f"the face count of {frame}", 0, _MAX_FACES)
    faces = words.take(face_count * 3, f"the faces of {frame}").reshape(-1, 3)
    wrong = faces[(faces < 0) | (faces >= vertex_count)]
    if wrong.size:
        raise BakeError(f"a face of {frame} uses vertex {wrong[0]}, and there are {vertex_count}")
    return EffectModelFrame(vertices[:, :12].reshape(-1, 4, 3), faces)
