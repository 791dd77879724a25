"""The model files of one bake. Each is parsed once, for both bakers and for all descriptions that name it."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from gpubake.bakers.model.clips import Clip, Unusable, read_clips
from gpubake.bakers.model.memo import Memo
from gpubake.bakers.model.scene import CornerData, Scene, read_scene
from gpubake.bakers.model.turns import in_turn
from gpubake.errors import BakeError
from gpubake.fbx.parsers import Parsers
from gpubake.project.profile import Limits
from gpubake.project.sources import extension

_OBJ_LINE = re.compile(rb"^(v|mtllib)\s", re.MULTILINE)


class ModelSource:
    """Equal only to itself, so that it can be part of a `Memo`'s key."""

    def __init__(self, path: str, scene: Scene, clip_count: int, clips: dict[bytes, Clip | Unusable] | str) -> None:
        """`clips` may be why they cannot be used, which matters only if one is."""
        self.path, self.scene, self.clip_count, self._clips = path, scene, clip_count, clips
        self.drawn = {scene.names[node] for node in scene.skins}
        self.all_corners = sum(skin.corners for skin in scene.skins.values())  # its vertices are at most so many
        self.numbers = {name: number for number, name in enumerate(scene.names)}

    def check_names(self) -> None:
        """A rig knows its joints by name."""
        names = self.scene.names
        if "" in names[1:]:
            raise BakeError(f"{self.path} has a node without a name; in an OBJ, a line `o Name` gives it one")
        if len(self.numbers) < len(names):
            raise BakeError(f"{self.path} has more than one node named {Counter(names).most_common(1)[0][0]!r}")

    def clip(self, name: str) -> Clip:
        """`Base` is the first."""
        self.check_names()
        if isinstance(clips := self._clips, str):
            raise BakeError(f"{self.path}: {clips}")
        key = next(iter(clips), b"") if name == "Base" else name.encode("utf-8", "surrogateescape").lower()
        if key not in clips:
            known = ", ".join(clip.name for clip in clips.values()) or "none"
            raise BakeError(f"{self.path} has no clip {name!r}; it has {known[:500]}")
        clip = clips[key]
        if isinstance(clip, Unusable):
            raise BakeError(f"{self.path}: {clip.cause}")
        return clip


class Answer(NamedTuple):
    """A file, and what `fbx_worker` sent for it."""

    path: str
    data: bytes
    scene: Any
    clips: Any

    @property
    def faces(self) -> int:
        return sum(len(mesh["faces"]) for mesh in self.scene[2].values()) // 8


class ModelSources:
    def __init__(self, parsers: Parsers, limits: Limits) -> None:
        self._parsers, self._limits = parsers, limits
        self._memo = Memo()

    def parse(self, path: str, data: bytes, clips: bool) -> tuple[ModelSource, dict[int, CornerData]]:
        return self.read(self.ask(path, data, clips))

    def ask(self, path: str, data: bytes, clips: bool) -> Answer:
        """The half of `parse` that waits for a worker."""
        return Answer(path, data, *self._parsers.parse(data, extension(path) == "obj", clips))

    def read(self, answer: Answer) -> tuple[ModelSource, dict[int, CornerData]]:
        """The half that checks and converts."""
        path, (nodes, _, _, clip_count) = answer.path, answer.scene
        with in_turn(answer.faces):
            scene, surfaces = read_scene(answer.scene, self._limits)
            try:
                found: dict[bytes, Clip | Unusable] | str = read_clips(
                    answer.clips or (), [n[2] for n in nodes], scene.names
                )
            except BakeError as error:
                found = str(error)
        if not surfaces and extension(path) == "obj" and not _OBJ_LINE.search(answer.data):
            raise BakeError("has no vertices, or is no OBJ file")  # any text at all reads as an empty one
        return ModelSource(path, scene, clip_count, found), surfaces

    def get(self, path: str, digest: str, make: Callable[[], ModelSource]) -> ModelSource:
        """`make` is called if the file with this digest is not known yet."""
        return self._memo.get((path, digest), make)

    def keep(self, source: ModelSource, digest: str) -> None:
        self.get(source.path, digest, lambda: source)
