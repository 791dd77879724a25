"""Checks that the bones, meshes, textures, effects and attachments that a description names all exist, and fit.

A *description* is a `.fo3d` file, which names a model file and its *clips* (animations). The game dresses the model by
giving each of its *layers*, such as the hand, a *value*, such as a sword. A *link* says what one value of one layer
attaches, its *child*, or what it changes. The *root* link always applies.

Every check raises `BakeError` at the first fault. An empty name means "none" or "all", and always passes.
"""

from collections.abc import Iterable

from gpubake.bakers.model.descriptions import is_description
from gpubake.bakers.model.model_files import ModelFiles
from gpubake.bakers.model.sources import ModelSource
from gpubake.errors import BakeError, within
from gpubake.formats.fo3d import resolve_relative_path
from gpubake.formats.model_info import Cut, Description, Link

_PARENT = "Parent"


def is_inherited(file: str) -> bool:
    """Whether the name of a texture or an effect is `Parent` or `Parent_<mesh>`: that of the model it hangs on."""
    return file.startswith(_PARENT)


def check_references(description: Description, model: ModelSource, files: ModelFiles) -> None:
    """Check all that a description names, apart from its clips. `model` is the file of its `Model` line."""
    _require_bones(model, "RotationBone", [description.rotation_bone])
    _require_bones(model, "FastTransitionBone", description.fast_bones)

    for texture in dict.fromkeys(skin.texture for skin in model.scene.skins.values()):
        if texture and not is_inherited(texture):
            files.require_texture(resolve_relative_path(model.path, texture), subject="model's texture")

    _check_changes(description.root, model, files)
    for link in description.links:
        with within(link.place):
            _check_link(link, model, files)


def _check_link(link: Link, model: ModelSource, files: ModelFiles) -> None:
    """Check one link of a layer's value, which attaches something to `model` or changes it."""
    _require_bones(model, "Link", [link.bone])
    if link.particles:
        if not link.bone:
            raise BakeError("AttachParticles needs a Link, as the game hangs particles only on a bone")
        files.require_particle_system(link.child)
    elif not link.child:
        _check_changes(link, model, files)
    elif is_description(link.child):
        files.read_text(link.child)  # it must exist; its own job checks what it says
    else:
        child = files.model(link.child)
        if child.clip_count:
            raise BakeError(f"{link.child} has animation clips, so it must be attached through a .fo3d of its own")
        child.check_names()
        _check_changes(link, child, files, parent=model)


def _check_changes(link: Link, target: ModelSource, files: ModelFiles, parent: ModelSource | None = None) -> None:
    """Check the speed, textures, effects and cuts that a link gives to `target`, which may be attached to `parent`."""
    if link.speed < 0:
        raise BakeError(f"Speed is {link.speed:g}; it must not be negative")

    for texture in link.textures:
        _require_meshes(target, "Texture", [texture.mesh])
        if is_inherited(texture.file):
            _check_inherited("Texture", texture.file, parent)
        else:
            files.require_texture(resolve_relative_path(target.path, texture.file))

    for effect in link.effects:
        _require_meshes(target, "Effect", [effect.mesh])
        if is_inherited(effect.file):
            _check_inherited("Effect", effect.file, parent)
        else:
            files.require_effect(effect.file)

    for cut in link.cuts:
        _check_cut(cut, target, files)


def _check_inherited(keyword: str, file: str, parent: ModelSource | None) -> None:
    if parent is None:
        raise BakeError(f"{keyword} {file} is for an attached mesh only")
    parent_mesh = file.removeprefix(_PARENT).removeprefix("_")
    _require_meshes(parent, keyword, [parent_mesh])


def _check_cut(cut: Cut, target: ModelSource, files: ModelFiles) -> None:
    """Check a `Cut` line, by which the game removes from `target` what lies within the meshes of another file."""
    if not (cut.shapes and cut.layers):
        raise BakeError(f"the Cut by {cut.file} needs a layer and a shape")
    # A cut may also *unskin*: move skin weights between two bones, for the vertices that a further mesh selects.
    unskins = any(cut.unskin_bones) or bool(cut.unskin_shape)
    if unskins and not all(cut.unskin_bones):
        raise BakeError(f"the Cut by {cut.file} needs both of its unskin bones, or neither and no unskin shape")
    _require_meshes(files.model(cut.file), "Cut", [*cut.shapes, cut.unskin_shape])
    _require_bones(target, "Cut", cut.unskin_bones)


def _require_bones(model: ModelSource, keyword: str, names: Iterable[str]) -> None:
    for name in names:
        if name and name not in model.node_by_name:
            raise BakeError(f"{keyword} names the bone {name!r}, which {model.path} lacks")


def _require_meshes(model: ModelSource, keyword: str, names: Iterable[str]) -> None:
    for name in names:
        if name and name not in model.mesh_names:
            raise BakeError(f"{keyword} names the mesh {name!r}, which {model.path} lacks")
