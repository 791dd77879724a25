"""How the job of one description finds the files that it names, which may lie in any pack.

A *description* is a `.fo3d` file, which the ModelInfo baker bakes. It names a *model file* (FBX or OBJ, which ModelMesh
bakes), the files of its *clips* (animations), and its textures, effects and particle systems.

Where several packs have a path, the game loads the last pack's. But descriptions and clips are read only at bake time,
and for those the job's own pack comes first, as in the engine's baker.
"""

from gpubake.bakers.model.rules import ModelRules
from gpubake.bakers.model.sources import ModelSource, ModelSources
from gpubake.bakers.model.textures import TextureFit
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError, within
from gpubake.files.stamps import digest_of
from gpubake.formats.model_mesh import read_model_mesh

# By the extension of a baked particle system, that of its source.
_PARTICLE_SOURCE_EXTENSIONS = {"spk": "spark", "efk": "efkproj"}


class ModelFiles:
    """One job's access to the project's files. All goes through the job's `Reader`, which notes the dependencies."""

    def __init__(self, reader: Reader, sources: ModelSources, rules: ModelRules) -> None:
        self._reader = reader
        self._sources = sources
        self._rules = rules
        self._models: dict[tuple[str, bool], ModelSource] = {}  # by the arguments of `model`

    def read_text(self, path: str) -> bytes:
        """A description or an include, from the job's own pack if that has it. Raises `BakeError` if no pack has."""
        if self._is_in_own_pack(path):
            return self._reader.read(path)
        return self._read_from_last_pack("ModelInfo", path)

    def model(self, path: str, for_clips: bool = False) -> ModelSource:
        """The model file whose mesh the game loads for a path. With `for_clips`, the job's own pack comes first.

        Raises `BakeError` if no pack has the file, it is faulty, or it has no baked mesh.
        """
        if (path, for_clips) not in self._models:
            uses_own = self._is_in_own_pack(path) and (for_clips or not self._reader.is_overridden("ModelMesh", path))
            self._models[path, for_clips] = self._own_model(path) if uses_own else self._last_model(path)
            self._require_output("model", path, baker="ModelMesh", source=path)
        return self._models[path, for_clips]

    def vertex_counts(self, model: ModelSource) -> dict[int, int]:
        """By node, the number of vertices in each of a model's baked meshes.

        If ModelMesh is left out or handed over, only a lower bound is known: a mesh's number of positions.
        """
        baked = self._reader.read_resource(model.path)
        if baked is None:
            return {node: len(skin.positions) for node, skin in model.scene.skins.items()}
        limits = self._rules.limits
        index_bytes = 4 if limits.render_32bit_index else 2
        nodes = read_model_mesh(baked, limits.model_bones_per_vertex, index_bytes)
        return {index: len(node.mesh.vertices) for index, node in enumerate(nodes) if node.mesh}

    def require_texture(self, path: str, subject: str = "texture") -> None:
        """Raise `BakeError` unless an image is baked, and fits the engine's atlas. The message calls it `subject`."""
        self._require_output(subject, path, baker="Image", source=path)
        if self._rules.has_small_atlas:
            fault = self._reader.consult(TextureFit, [path]).content(path)
            if fault:
                raise BakeError(f"the {subject} {path} {fault.decode()}")

    def require_effect(self, path: str) -> None:
        """Raise `BakeError` unless an effect is baked."""
        self._require_output("effect", path, baker="Effect", source=path)

    def require_particle_system(self, path: str) -> None:
        """Raise `BakeError` unless a particle system is baked. `path` is that of the output."""
        stem, _, output_extension = path.rpartition(".")
        source_extension = _PARTICLE_SOURCE_EXTENSIONS.get(output_extension, "")
        self._require_output("particle system", path, baker="Particle", source=f"{stem}.{source_extension}")

    def _require_output(self, subject: str, path: str, baker: str, source: str) -> None:
        """Raise `BakeError` unless some pack has this output. If `baker` does not run here, its `source` will do."""
        if not self._reader.is_resource(path, baker, source):
            raise BakeError(f"the {subject} {path} is not among the baked resources")

    def _is_in_own_pack(self, path: str) -> bool:
        # The bytes of a description that are not UTF-8 have become surrogates, which do not survive this round trip.
        if not path.isascii() and path.encode(errors="replace").decode() != path:
            raise BakeError(f"the name {path!a} is not UTF-8")
        return bool(self._reader.find(path))

    def _read_from_last_pack(self, baker: str, path: str) -> bytes:
        data = self._reader.read_last(baker, path)
        if data is None:
            raise BakeError(f"no pack of models has {path}; letter case counts")
        return data

    def _own_model(self, path: str) -> ModelSource:
        """A model file of the job's pack. If another job has loaded it, only its digest is needed."""

        def load() -> ModelSource:
            with within(path):
                return self._sources.load(path, self._reader.read(path))

        return self._sources.get(path, self._reader.digest(path), load)

    def _last_model(self, path: str) -> ModelSource:
        """A model file of the last pack that has it."""
        data = self._read_from_last_pack("ModelMesh", path)

        def load() -> ModelSource:
            with within(path):
                return self._sources.load(path, data)

        return self._sources.get(path, digest_of(data), load)
