"""The model files of one bake. Each is parsed once, for ModelMesh, ModelInfo and all descriptions that name it.

A *description* is a `.fo3d` file, which the baker ModelInfo turns into a skeleton with animations. A model file has a
*scene*, which is a tree of *nodes*, and *clips*, which are animations. A node with a mesh has a *skin*: the mesh's
points and their weights. A *corner* is one vertex of one face. ufbx is the library that parses the files.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpubake.bakers.model.clips import Clip, ClipTable, UnusableClip, clip_key, read_clips
from gpubake.bakers.model.memo import Memo
from gpubake.bakers.model.scene import MeshTriangles, Scene, read_scene
from gpubake.bakers.model.turns import in_turn
from gpubake.errors import BakeError
from gpubake.fbx.parsers import ParserPool
from gpubake.fbx.records import FbxFile
from gpubake.project.profile import EngineLimits
from gpubake.project.sources import extension
from gpubake.workers.exchange import Exchange

_OBJ_STATEMENT = re.compile(rb"^(v|mtllib)\s", re.MULTILINE)
_FIRST_CLIP = "Base"  # what a description calls a file's first clip, whatever its name
_MAX_LISTED_CHARACTERS = 500  # of a file's clip names in a message


class ModelSource:
    """One FBX or OBJ file, checked and converted. It is equal only to itself, so it is cheap as a cache's key."""

    def __init__(self, path: str, scene: Scene, clip_count: int, clips: ClipTable) -> None:
        self.path = path
        self.scene = scene
        self.clip_count = clip_count  # in the file, whether or not they were read
        self._clips = clips

        self.node_by_name = {name: node for node, name in enumerate(scene.names)}  # each node's index, by its name
        self.mesh_names = {scene.names[node] for node in scene.skins}  # of the nodes that have triangles to draw
        self.corner_count = sum(skin.corner_count for skin in scene.skins.values())  # an upper bound on its vertices

    def check_names(self) -> None:
        """Raise `BakeError` unless each node has a name of its own, as a skeleton needs. The root's may be empty."""
        names = self.scene.names
        if "" in names[1:]:
            raise BakeError(f"{self.path} has a node without a name; in an OBJ, a line `o Name` gives it one")
        if len(self.node_by_name) < len(names):
            [(repeated_name, _)] = Counter(names).most_common(1)
            raise BakeError(f"{self.path} has more than one node named {repeated_name!r}")

    def find_clip(self, name: str) -> Clip:
        """The clip of this name in any letter case, or for `Base` the first. Raises `BakeError` if none can be used."""
        self.check_names()
        if self._clips.fault:
            raise BakeError(f"{self.path}: {self._clips.fault}")

        clips = self._clips.by_key
        clip = next(iter(clips.values()), None) if name == _FIRST_CLIP else clips.get(clip_key(name))
        if clip is None:
            known_names = ", ".join(known.name for known in clips.values()) or "none"
            raise BakeError(f"{self.path} has no clip {name!r}; it has {known_names[:_MAX_LISTED_CHARACTERS]}")
        if isinstance(clip, UnusableClip):
            raise BakeError(f"{self.path}: {clip.fault}")
        return clip


class ParsedModel(NamedTuple):
    """A model file that ufbx has parsed, and that is not yet checked."""

    path: str
    data: bytes
    file: FbxFile


class ModelSources:
    """Reads model files in two phases, `parse` and `convert`, and keeps those that descriptions need.

    Threads may share it. A kept file is known by its path and digest, since several packs may have the same path.
    """

    def __init__(self, parsers: ParserPool, exchange: Exchange, limits: EngineLimits) -> None:
        self._exchange = exchange
        self._parsers = parsers
        self._limits = limits
        self._kept = Memo()

    def parse(self, path: str, data: bytes, wants_clips: bool) -> ParsedModel:
        """Have a worker process parse a file, and wait for it. Raises `BakeError` if the file cannot be read."""
        file = self._parsers.parse(data, is_obj=extension(path) == "obj", wants_clips=wants_clips)
        return ParsedModel(path, data, file)

    def end_parsers(self) -> None:
        """End the idle worker processes. A later `parse` starts a new one."""
        self._parsers.close()

    def convert(self, parsed: ParsedModel) -> tuple[ModelSource, dict[int, MeshTriangles]]:
        """Check and convert a parsed file. Returns it, and by node the triangles of its meshes.

        Raises `BakeError` for a fault in its scene. A fault in a clip is raised only when that clip is asked for.
        """
        with in_turn(parsed.file.scene.face_count()):  # on small files, threads take turns and do not fight for the GIL
            scene, triangles = read_scene(parsed.file.scene, self._limits)
            clips = read_clips(parsed.file, scene.names)

        # ufbx reads any text at all as an empty OBJ file.
        if not triangles and extension(parsed.path) == "obj" and not _OBJ_STATEMENT.search(parsed.data):
            raise BakeError("has no vertices, or is no OBJ file")
        return ModelSource(parsed.path, scene, parsed.file.scene.clip_count, clips), triangles

    def load(self, path: str, data: bytes) -> ModelSource:
        """Parse and convert a file with its clips, without keeping it. Raises `BakeError` as those two phases do."""
        source, _ = self.convert(self.parse(path, data, wants_clips=True))
        return source

    def get(self, path: str, digest: str, load: Callable[[], ModelSource]) -> ModelSource:
        """The kept file with this path and digest. If no process of the bake has one, `load` gives the one to keep."""

        def fetch_or_load() -> ModelSource:
            source: ModelSource | None = self._exchange.fetch((path, digest))
            if source is None:
                source = load()
                self._exchange.offer({(path, digest): source})
            return source

        return self._kept.get((path, digest), fetch_or_load)

    def keep(self, digests: Mapping[ModelSource, str]) -> None:
        """Keep some converted files, each given with its digest, so that no description needs them parsed again."""
        by_key = {(source.path, digest): source for source, digest in digests.items()}
        for key, source in by_key.items():
            self._kept.put(key, source)
        self._exchange.offer(by_key)
