"""Finds the model file and the clips that a description names.

A *description* is a `.fo3d` file. Its `Model` line names the FBX or OBJ file to draw. Each `Anim` line names the file
and the *clip*, or animation, to play for one state and action of a character. A file that is used only for its clips
may have no meshes, unless an `AllowAnimationGeometry` line names it.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpubake.bakers.model.clips import Clip
from gpubake.bakers.model.model_files import ModelFiles
from gpubake.bakers.model.sources import ModelSource
from gpubake.errors import BakeError, within
from gpubake.formats.fo3d import resolve_relative_path
from gpubake.formats.model_info import Anim, Description
from gpubake.formats.rig import MAX_BINDINGS

# In an `Anim` line: the file name that stands for the description's model, and the mark before a reversed clip's name.
_MODEL_FILE = "ModelFile"
_REVERSED_MARK = "~"


class Motion(NamedTuple):
    """An `Anim` line of a description, with the clip that it names."""

    anim: Anim
    source: ModelSource  # the file that has the clip
    clip: Clip

    @property
    def state_and_action(self) -> tuple[int, int]:
        """The state and the action of a character for which the game plays this motion."""
        return self.anim.state, self.anim.action

    @property
    def is_reversed(self) -> bool:
        """Whether the clip is played in reverse."""
        return self.anim.clip.startswith(_REVERSED_MARK)


class ResolvedDescription(NamedTuple):
    """A description, with the model file and the clips that it names."""

    path: str
    description: Description
    model: ModelSource
    motions: list[Motion]  # one for each pair of a state and an action, in the order of their lines


class ClipInFile(NamedTuple):
    """A clip, with the file whose nodes it refers to."""

    source: ModelSource
    clip: Clip


def resolve_description(path: str, description: Description, files: ModelFiles) -> ResolvedDescription:
    """Load the model and the clips of the description at `path`. Raises `BakeError` if one is missing or unfit."""
    model = find_model(description, files)
    return ResolvedDescription(path, description, model, _find_motions(path, description, model, files))


def find_model(description: Description, files: ModelFiles) -> ModelSource:
    """Load the file of a description's `Model` line.

    Raises `BakeError` unless the file has a mesh, and each of its nodes has a name of its own, as a skeleton needs.
    """
    model = files.model(description.model)
    model.check_names()
    if not model.mesh_names:
        raise BakeError(f"the model {model.path} has no mesh to draw")
    return model


def distinct_clips(motions: Iterable[Motion]) -> list[ClipInFile]:
    """The clips that some motions play, each once, sorted by the path of the file and then by name."""
    clips = {(motion.source.path, motion.clip.name): ClipInFile(motion.source, motion.clip) for motion in motions}
    return [clips[key] for key in sorted(clips)]


def _find_motions(path: str, description: Description, model: ModelSource, files: ModelFiles) -> list[Motion]:
    """Load the clip of each `Anim` line that is the first for its state and action."""
    motions_by_pair: dict[tuple[int, int], Motion] = {}
    for anim in description.anims:
        if (anim.state, anim.action) in motions_by_pair:
            continue
        with within(anim.place):
            clip_path = model.path if anim.file == _MODEL_FILE else resolve_relative_path(path, anim.file)
            source = files.model(clip_path, for_clips=True)
            if _has_unused_meshes(source, model) and source.path not in description.allowed_geometry:
                raise BakeError(
                    f"{source.path} is used for its clips, but holds the mesh {min(source.mesh_names)!r}; remove its "
                    f"meshes, or add the line AllowAnimationGeometry {anim.file}"
                )
            clip = source.find_clip(anim.clip.removeprefix(_REVERSED_MARK))
        motions_by_pair[anim.state, anim.action] = Motion(anim, source, clip)

    motions = list(motions_by_pair.values())
    _check_allowances(description.allowed_geometry, model, motions)
    if len(motions) > MAX_BINDINGS:
        raise BakeError(f"has {len(motions):,} animations, past the limit of {MAX_BINDINGS:,}")
    return motions


def _has_unused_meshes(clip_file: ModelSource, model: ModelSource) -> bool:
    """Whether a file of clips has meshes that the description never draws."""
    return clip_file.path != model.path and bool(clip_file.mesh_names)


def _check_allowances(allowed_paths: Sequence[str], model: ModelSource, motions: Sequence[Motion]) -> None:
    """Raise `BakeError` for an `AllowAnimationGeometry` line that is not needed, or that repeats an earlier one."""
    needed_paths = {motion.source.path for motion in motions if _has_unused_meshes(motion.source, model)}
    for path in allowed_paths:
        if path not in needed_paths:
            raise BakeError(f"AllowAnimationGeometry {path} is not needed: no Anim line takes a mesh from that file")
        needed_paths.remove(path)
