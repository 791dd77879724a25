"""The shape of the source: imports point one way, an `__init__.py` only exports, and a type's name is defined once."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

import pytest

from tests.support.game import ROOT

FOLDERS = {"gpubake": "gpubake", "kernels": "gpubake.kernels", "cpu_fallback": "gpubake.cpu_fallback"}


def parse_sources():
    """By dotted name, the syntax tree of every module. A package's own file is named `<package>.__init__`."""
    modules = {}
    for folder, package in FOLDERS.items():
        for path in (ROOT / folder).rglob("*.py"):
            parts = path.relative_to(ROOT / folder).with_suffix("").parts
            modules[".".join([package, *parts])] = ast.parse(path.read_text("utf-8"))
    return modules


MODULES = parse_sources()


def names_imported_by(tree):
    """Every import counts: also one inside a function, or for the type checker alone."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def module_of(name, modules):
    """The module that a dotted name is, or is defined in. None for another library's."""
    while name:
        for candidate in (name, f"{name}.__init__"):
            if candidate in modules:
                return candidate
        name = name.rpartition(".")[0]
    return None


def find_circle(modules):
    """The first circle of imports among the files and subfolders of any one folder. Empty if there is none."""
    graph = defaultdict(set)
    for importer, tree in modules.items():
        for imported in {module_of(name, modules) for name in names_imported_by(tree)} - {None, importer}:
            ours, theirs = importer.split("."), imported.split(".")
            depth = next(depth for depth, pair in enumerate(zip(ours, theirs, strict=False), 1) if pair[0] != pair[1])
            graph[".".join(ours[:depth])].add(".".join(theirs[:depth]))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_imports_point_one_way():
    assert " imports ".join(find_circle(MODULES)) == ""


@pytest.mark.parametrize(
    ("sources", "circle"),
    [
        ({"p.a": "import p.b", "p.b": "def f():\n  from p.a import x"}, {"p.a", "p.b"}),
        ({"p.a.x": "from p.b import x", "p.b.x": "", "p.b.y": "import p.a.y", "p.a.y": ""}, {"p.a", "p.b"}),
        ({"p.__init__": "from p.a import x", "p.a": "from p import version"}, {"p.__init__", "p.a"}),
    ],
    ids=["modules", "folders", "a package and its module"],
)
def test_a_circle_is_found(sources, circle):
    assert set(find_circle({name: ast.parse(text) for name, text in sources.items()})) == circle


def test_a_packages_own_file_only_exports():
    """The top one has `__getattr__`, so that the command line starts without importing the whole library."""
    definitions = [
        f"{name}.{node.name}"
        for name, tree in MODULES.items()
        for node in ast.walk(tree)
        if name.endswith(".__init__") and isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]
    assert definitions == ["gpubake.__init__.__getattr__"]


def test_the_name_of_a_type_is_defined_once():
    places = defaultdict(set)
    for name, tree in MODULES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].add(name)
        for node in tree.body:  # an alias, such as `Floats = NDArray[np.float32]`
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                alias = node.targets[0].id.lstrip("_")
                if alias[:1].isupper() and not alias.isupper():
                    places[alias].add(name)
    assert {name: sorted(modules) for name, modules in places.items() if len(modules) > 1} == {}
