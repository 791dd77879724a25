"""The model files of one bake. Each is parsed once, for both bakers and for all descriptions that name it."""

import re
from collections import Counter
from collections.abc import Callable

from gpubake.bakers.model.clips import Clip, read_clips
from gpubake.bakers.model.fbx import Parsers
from gpubake.bakers.model.memo import Memo
from gpubake.bakers.model.scene import Scene, Surface, read_scene
from gpubake.bakers.model.turns import in_turn
from gpubake.errors import BakeError
from gpubake.project.profile import Limits
from gpubake.project.sources import extension

_OBJ_LINE = re.compile(rb"^(v|mtllib)\s", re.MULTILINE)


class Source:
    """Equal only to itself, so that it can be part of a `Memo`'s key."""

    def __init__(self, path: str, scene: Scene, clip_count: int, clips: dict[bytes, Clip] | str) -> None:
        """`clips` may be why they cannot be used, which matters only if one is."""
        self.path, self.scene, self.clip_count, self._clips = path, scene, clip_count, clips
        self.drawn = {scene.names[node] for node in scene.skins}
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
        return clips[key]


class Sources:
    def __init__(self, parsers: Parsers, limits: Limits) -> None:
        self._parsers, self._limits = parsers, limits
        self._memo = Memo()

    def parse(self, path: str, data: bytes, clips: bool) -> tuple[Source, dict[int, Surface]]:
        is_obj = extension(path) == "obj"
        answer, clip_answer = self._parsers.parse(data, is_obj, clips)
        with in_turn(sum(len(mesh["faces"]) for mesh in answer[2].values()) // 8):
            scene, surfaces = read_scene(answer, self._limits)
            try:
                found: dict[bytes, Clip] | str = read_clips(clip_answer or (), [n[2] for n in answer[0]], scene.names)
            except BakeError as error:
                found = str(error)
        if is_obj and not surfaces and not _OBJ_LINE.search(data):  # any text at all reads as an empty OBJ
            raise BakeError("has no vertices, or is no OBJ file")
        return Source(path, scene, answer[3], found), surfaces

    def get(self, path: str, digest: str, make: Callable[[], Source]) -> Source:
        """`make` is called if the file with this digest is not known yet."""
        return self._memo.get((path, digest), make)
