"""Reads an `.efkproj` into the `Values` of an `.efk`, and refuses what the engine's fixed profile lacks."""

from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from gpubake.errors import BakeError, within
from gpubake.formats.effekseer.elements import find, flag_at, integer_at, text_at
from gpubake.formats.effekseer.fields import ProjectFacts, Values
from gpubake.formats.effekseer.parts import exported_path
from gpubake.formats.effekseer.schema import EFFECT, FILE_TABLES, child_nodes, shape_of
from gpubake.formats.xml_tree import parse_xml

_EDITOR_VERSION = "1.80.5"
_PROJECT_VERSION = "3"
_OUTSIDE_PROFILE = "which the engine's fixed profile does not have"

_MATERIAL_FILE = 128
_PROCEDURAL_MODEL = 1
_COLOR_TABLE_BY_MATERIAL = {0: "ColorTextures", 6: "DistortionTextures", 7: "ColorTextures"}


def _check_project(project: Element) -> None:
    if project.tag != "EffekseerProject" or project.find("Root") is None:
        raise BakeError("is no EffekseerProject with a Root")
    versions = (text_at(project, "ToolVersion"), text_at(project, "Version"))
    if versions != (_EDITOR_VERSION, _PROJECT_VERSION):
        raise BakeError(
            f"was saved by editor {versions[0]!r} as version {versions[1]!r}; "
            f"save it with editor {_EDITOR_VERSION}, as version {_PROJECT_VERSION}"
        )
    lists = {"dynamic equations": "Dynamic/Equations", "procedural models": "ProceduralModel/ProceduralModels"}
    for feature, path in lists.items():
        element = find(project, path)
        if element is not None and len(element):
            raise BakeError(f"has {feature}, {_OUTSIDE_PROFILE}")


def _spawns_on_model(node: Element) -> bool:
    return integer_at(node, "GenerationLocationValues/Type") == 2


def _draws_model(node: Element) -> bool:
    return shape_of(node) == 5


def _check_node(node: Element) -> None:
    material = find(node, "RendererCommonValues")
    models = [find(node, "GenerationLocationValues/Model")] if _spawns_on_model(node) else []
    models += [find(node, "DrawingValues/Model")] if _draws_model(node) and flag_at(node, "IsRendered", True) else []
    uses_by_feature = {
        "GPU particles": flag_at(node, "GpuParticles/Enabled"),
        "advanced renderer values": node.find("AdvancedRendererCommonValuesValues") is not None,
        "custom renderer data": any(integer_at(material, f"CustomData{number}/CustomData") for number in (1, 2)),
        "a material file": integer_at(material, "Material") == _MATERIAL_FILE,
        "a procedural model": any(integer_at(model, "ModelReference") == _PROCEDURAL_MODEL for model in models),
    }
    for feature, is_used in uses_by_feature.items():
        if is_used:
            raise BakeError(f"has {feature}, {_OUTSIDE_PROFILE}")


def _plays_sound(node: Element) -> bool:
    return integer_at(node, "SoundValues/Type") == 1


def _is_noticeable(node: Element) -> bool:
    is_drawn = flag_at(node, "IsRendered", True) and shape_of(node) != 0
    return is_drawn or _plays_sound(node) or flag_at(node, "GpuParticles/Enabled")


def _files_of(node: Element) -> Iterator[tuple[str, str]]:
    """Yield the table of each file that a node uses, and the path of the element that names it."""
    if _is_noticeable(node):
        material = integer_at(node, "RendererCommonValues/Material")
        if material in _COLOR_TABLE_BY_MATERIAL:
            yield _COLOR_TABLE_BY_MATERIAL[material], "RendererCommonValues/ColorTexture"
        if material == 7:
            yield "NormalTextures", "RendererCommonValues/NormalTexture"
        if _draws_model(node):
            yield "Models", "DrawingValues/Model/Model"
        if _plays_sound(node):
            yield "Sounds", "SoundValues/Sound/Wave"
    if _spawns_on_model(node):
        yield "Models", "GenerationLocationValues/Model/Model"
    if integer_at(node, "LocationValues/Type") == 4:
        yield "Curves", "LocationValues/NurbsCurve/FilePath"


class _Export:
    """The nodes that go into the `.efk`, with their files. Those are the noticeable ones and their ancestors."""

    def __init__(self, check_path: Callable[[str], object]) -> None:
        self.priority_by_node: dict[Element, int] = {}
        self.paths_by_table: dict[str, set[str]] = {table: set() for table in FILE_TABLES}
        self._check_path = check_path

    def add_below(self, parent: Element | None) -> bool:
        """Add what is to be exported below a node, parents first. Returns whether there is any."""
        count = len(self.priority_by_node)
        for node in child_nodes(parent):
            with within(f"node {text_at(node, 'Name') or node.tag!r}"):
                self.priority_by_node[node] = integer_at(node, "DepthValues/DrawingPriority")
                if self.add_below(node) or _is_noticeable(node):
                    _check_node(node)
                    self._add_files(node)
                else:
                    del self.priority_by_node[node]
        return len(self.priority_by_node) > count

    def _add_files(self, node: Element) -> None:
        for table, key in _files_of(node):
            path = exported_path(node, key, table)
            if path:
                if max(path) > "\uffff":
                    raise BakeError(f"the path {path!r} has a character that an effect cannot hold")
                self._check_path(path)
                self.paths_by_table[table].add(path)


def read_project(
    data: bytes,
    texture_size: Callable[[str], tuple[int, int] | None],
    check_path: Callable[[str], object] = lambda _: None,
) -> Values:
    """The effect in an `.efkproj`. Its nodes are in `["Root"]["Children"]`. Raises `BakeError`.

    Both functions take a path as the project has it. `texture_size` gives a texture's width and height in pixels, or
    None if it cannot be read. `check_path` is told of each file that the effect uses, and may raise `BakeError`.
    """
    project = parse_xml(data)
    _check_project(project)
    export = _Export(check_path)
    export.add_below(project.find("Root"))
    drawn_in_turn = sorted(export.priority_by_node, key=export.priority_by_node.__getitem__)
    facts = ProjectFacts(
        paths_by_table={table: sorted(paths) for table, paths in export.paths_by_table.items()},
        draw_order={node: index for index, node in enumerate(drawn_in_turn)},
        texture_size=texture_size,
    )
    effect: Values = {}
    EFFECT.load(project, facts, effect)
    return effect
