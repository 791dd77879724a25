"""Looks at, and edits, the project of mesh maps in the working folder."""

import re
from pathlib import Path

import yaml

from gpubake import MeshMapLibrary

MAPS, SETTINGS = Path("Assets/MeshMaps"), Path("ProjectSettings/MeshMapBake.vxsettings")


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def meta(name, folder=MAPS):
    return yaml.load((folder / f"{name}.meta").read_text("utf-8"), yaml.BaseLoader)


def guids():
    return {(asset.set, asset.usage): asset.guid for asset in MeshMapLibrary().maps}


def edit(path, pattern, replacement=""):
    text, count = re.subn(pattern, replacement, path.read_text("utf-8"))
    assert count
    path.write_bytes(text.encode())
