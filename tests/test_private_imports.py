"""The source imports nothing private from another library, since any release of that library may take it away."""

import ast

import pytest

from tests.test_imports import MODULES, names_imported_by


def private_imports(tree):
    """The dotted names from other libraries that have a part with a leading underscore. `__version__` is public."""
    return [
        name
        for name in names_imported_by(tree)
        if name.partition(".")[0] != "gpubake"
        and any(part.startswith("_") and not part.endswith("__") for part in name.split("."))
    ]


def test_no_private_name_is_imported_from_another_library():
    assert [f"{module} imports {name}" for module, tree in MODULES.items() for name in private_imports(tree)] == []


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("from trimesh.exchange.ply import load_ply, _parse_header", ["trimesh.exchange.ply._parse_header"]),
        ("from yaml._yaml import CParser", ["yaml._yaml.CParser"]),
        ("def f():\n  import numpy._core as core", ["numpy._core"]),
        ("from os import _exit as leave", ["os._exit"]),
        ("from numpy import __version__\nimport numpy as _np\nfrom gpubake.api import _helper", []),
    ],
)
def test_a_private_import_is_found(source, found):
    assert private_imports(ast.parse(source)) == found
