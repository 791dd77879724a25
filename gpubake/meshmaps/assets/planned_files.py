"""The files that a write will change in a project, with a copy of each old one that may have somebody's work in it."""

import re
from itertools import count
from pathlib import Path

from gpubake.errors import BakeError
from gpubake.meshmaps.assets import yaml_nodes

REPLACED_FOLDER = Path("Library", "ReplacedFiles")

# A `#` that starts a line or follows a blank, with no quote before it in the line.
_YAML_COMMENT = re.compile(rb"(?m)^[^'\"\n]*?(?<![^ \t\n])#")


def read_if_present(path: Path) -> bytes | None:
    """A file's bytes, or None if there is no such file. Raises `BakeError` if it cannot be read."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BakeError(f"{path}: {error.strerror}") from None


class PlannedFiles:
    """Changes to a project that are not written yet.

    files:    the new content of each file, or None for a file to remove.
    warnings: what to tell the user once the files are written.
    """

    def __init__(self, project: Path) -> None:
        self._project = project
        self.files: dict[Path, bytes | None] = {}
        self.warnings: list[str] = []

    def replace_yaml_file(self, path: Path, content: bytes | None, is_damaged: bool = False) -> None:
        """Plan to replace or remove a sidecar or settings file, and to keep a copy if that loses anything of it.

        A new one has all keys of a sound old one, but neither its comments nor the keys of a damaged one.
        """
        old_content = yaml_nodes.read_file(path)
        if old_content and is_damaged:
            self.keep_copy(path, old_content, "was damaged")
        elif old_content and _YAML_COMMENT.search(old_content):
            self.keep_copy(path, old_content, "had comments")
        self.files[path] = content

    def keep_copy(self, path: Path, content: bytes, reason: str) -> None:
        """Plan a copy of a file that is about to be replaced, and a warning in which `reason` follows its path.

        The copy goes into the first numbered subfolder of `REPLACED_FOLDER` that has no other file of its name.
        """
        for number in count(1):
            copy = self._project / REPLACED_FOLDER / str(number) / path.name
            occupant = self.files.get(copy, read_if_present(copy))
            if occupant is None or occupant == content:
                break
        self.files[copy] = content
        self.warnings.append(f"{path} {reason}, so a copy of it was kept as {copy}")
