"""Finds the files, clips, bones and meshes that a description names, and checks that they fit."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from gpubake.bakers.model.clips import Clip
from gpubake.bakers.model.sources import ModelSource, ModelSources
from gpubake.bakers.model.textures import TextureFit
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError, within
from gpubake.files.stamps import digest_of
from gpubake.formats.fo3d import beside
from gpubake.formats.model_info import Anim, Cut, Description, Link
from gpubake.formats.model_mesh import read_model_mesh
from gpubake.formats.rig import MAX_BINDINGS
from gpubake.project.profile import Limits
from gpubake.project.sources import extension

_PARTICLE_SOURCES = {"spk": "spark", "efk": "efkproj"}


class ModelFiles:
    """One job's way to the project's resources, which may lie in any pack."""

    def __init__(self, reader: Reader, sources: ModelSources, has_small_atlas: bool) -> None:
        self._reader, self._sources = reader, sources
        self._has_small_atlas = has_small_atlas
        self._models: dict[tuple[str, bool], ModelSource] = {}

    def _is_own(self, path: str) -> bool:
        if not path.isascii() and path.encode(errors="replace").decode() != path:
            raise BakeError(f"the name {path!a} is not UTF-8")
        return bool(self._reader.find(path))

    def _read_last(self, baker: str, path: str) -> bytes:
        if (data := self._reader.read_last(baker, path)) is None:
            raise BakeError(f"no pack of models has {path}; letter case counts")
        return data

    def read(self, path: str) -> bytes:
        """A description or an include: the job's own pack's, if it has one."""
        return self._reader.read(path) if self._is_own(path) else self._read_last("ModelInfo", path)

    def require(self, kind: str, path: str, baker: str) -> None:
        stem, _, ending = path.rpartition(".")
        source = f"{stem}.{_PARTICLE_SOURCES.get(ending, '')}" if baker == "Particle" else path
        if not self._reader.is_resource(path, baker, source):
            raise BakeError(f"the {kind} {path} is not among the baked resources")
        checks_fit = baker == "Image" and self._has_small_atlas
        if checks_fit and (fault := self._reader.consult(TextureFit, [path]).content(path)):
            raise BakeError(f"the {kind} {path} {fault.decode()}")

    def vertex_counts(self, source: ModelSource, limits: Limits) -> dict[int, int]:
        """Of a model's baked meshes, by node. If another baker makes those, only the distinct positions are known."""
        baked = self._reader.read_resource(source.path)
        if baked is None:
            return {node: len(skin.positions) for node, skin in source.scene.skins.items()}
        nodes = read_model_mesh(baked, limits.model_bones_per_vertex, 4 if limits.render_32bit_index else 2)
        return {number: len(node.mesh.vertices) for number, node in enumerate(nodes) if node.mesh}

    def _parse(self, path: str, data: bytes | None) -> ModelSource:
        with within(path):
            return self._sources.parse(path, self._reader.read(path) if data is None else data, clips=True)[0]

    def model(self, path: str, for_clips: bool = False) -> ModelSource:
        """The one whose mesh the game loads. But as in the engine, the job's own pack's is the one `for_clips`."""
        if (path, for_clips) not in self._models:
            own = self._is_own(path) and (for_clips or not self._reader.is_overridden("ModelMesh", path))
            data = None if own else self._read_last("ModelMesh", path)
            digest = self._reader.digest(path) if data is None else digest_of(data)
            self._models[path, for_clips] = self._sources.get(path, digest, partial(self._parse, path, data))
            self.require("model", path, "ModelMesh")
        return self._models[path, for_clips]


class Motion(NamedTuple):
    """The `Anim` line that counts for its state and action."""

    anim: Anim
    source: ModelSource
    clip: Clip

    @property
    def pair(self) -> tuple[int, int]:
        return self.anim.state, self.anim.action

    @property
    def backwards(self) -> bool:
        return self.anim.clip.startswith("~")


def is_description(path: str) -> bool:
    return extension(path) == "fo3d"


def find_model(description: Description, files: ModelFiles) -> ModelSource:
    model = files.model(description.model)
    model.check_names()
    if not model.drawn:
        raise BakeError(f"the model {model.path} has no mesh to draw")
    return model


def find_motions(path: str, description: Description, model: ModelSource, files: ModelFiles) -> list[Motion]:
    motions, allowed = dict[tuple[int, int], Motion](), description.allowed_geometry
    for anim in description.anims:
        if (anim.state, anim.action) not in motions:
            with within(anim.place):
                source = files.model(
                    model.path if anim.file == "ModelFile" else beside(path, anim.file), for_clips=True
                )
                if source.path != model.path and source.drawn and source.path not in allowed:
                    raise BakeError(
                        f"{source.path} is used for its clips, but holds the mesh {min(source.drawn)!r}; remove its "
                        f"meshes, or add the line AllowAnimationGeometry {anim.file}"
                    )
                motions[anim.state, anim.action] = Motion(anim, source, source.clip(anim.clip.removeprefix("~")))
    needed = {motion.source.path for motion in motions.values() if motion.source.drawn} - {model.path}
    for file in allowed:
        if file not in needed:
            raise BakeError(f"AllowAnimationGeometry {file} is not needed: no Anim line takes a mesh from that file")
        needed.remove(file)
    if len(motions) > MAX_BINDINGS:
        raise BakeError(f"has {len(motions):,} animations, past the limit of {MAX_BINDINGS:,}")
    return list(motions.values())


def _require_bones(model: ModelSource, word: str, names: Iterable[str]) -> None:
    for name in names:
        if name and name not in model.numbers:
            raise BakeError(f"{word} names the bone {name!r}, which {model.path} lacks")


def _require_meshes(model: ModelSource, word: str, names: Iterable[str]) -> None:
    for name in names:
        if name and name not in model.drawn:
            raise BakeError(f"{word} names the mesh {name!r}, which {model.path} lacks")


def _check_cut(cut: Cut, target: ModelSource, files: ModelFiles) -> None:
    if not (cut.shapes and cut.layers):
        raise BakeError(f"the Cut by {cut.file} needs a layer and a shape")
    if not all(cut.unskin_bones) and (any(cut.unskin_bones) or cut.unskin_shape):
        raise BakeError(f"the Cut by {cut.file} needs both of its unskin bones, or neither and no unskin shape")
    _require_meshes(files.model(cut.file), "Cut", [*cut.shapes, cut.unskin_shape])
    _require_bones(target, "Cut", cut.unskin_bones)


def _check_looks(link: Link, target: ModelSource, parent: ModelSource | None, files: ModelFiles) -> None:
    """What a link says about the meshes of `target`, which may hang on `parent`."""
    if link.speed < 0:
        raise BakeError(f"Speed is {link.speed:g}; it must not be negative")
    looks = [("Texture", *texture[:2]) for texture in link.textures] + [("Effect", *effect) for effect in link.effects]
    for word, file, mesh in looks:
        _require_meshes(target, word, [mesh])
        if not file.startswith("Parent"):
            path, baker = (beside(target.path, file), "Image") if word == "Texture" else (file, "Effect")
            files.require(word.lower(), path, baker)
        elif parent:
            _require_meshes(parent, word, [file.removeprefix("Parent").removeprefix("_")])
        else:
            raise BakeError(f"{word} {file} is for an attached mesh only")
    for cut in link.cuts:
        _check_cut(cut, target, files)


def check_references(description: Description, model: ModelSource, files: ModelFiles) -> None:
    """All but the animations."""
    _require_bones(model, "RotationBone", [description.rotation_bone])
    _require_bones(model, "FastTransitionBone", description.fast_bones)
    for texture in dict.fromkeys(skin.texture for skin in model.scene.skins.values()):
        if texture and not texture.startswith("Parent"):
            files.require("model's texture", beside(model.path, texture), "Image")
    _check_looks(description.root, model, None, files)
    for link in description.links:
        with within(link.place):
            _require_bones(model, "Link", [link.bone])
            if link.particles:
                if not link.bone:
                    raise BakeError("AttachParticles needs a Link, as the game hangs particles only on a bone")
                files.require("particle system", link.child, "Particle")
            elif not link.child:
                _check_looks(link, model, None, files)
            elif is_description(link.child):
                files.read(link.child)
            elif (child := files.model(link.child)).clip_count:
                raise BakeError(f"{link.child} has animation clips, so it must be attached through a .fo3d of its own")
            else:
                child.check_names()
                _check_looks(link, child, model, files)
