"""Adds options to a project's files. What a user has written there stays, with its comments and its order."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from gpubake.errors import ConfigError
from gpubake.files.replacing import replace_file
from gpubake.project.options import LOCAL_FILE, SHARED_FILE, read_options_text

_FIRST_LINE_BY_FILE = {
    SHARED_FILE: "# gpubake's options for this project. Commit this file. Paths start from its folder.",
    LOCAL_FILE: f"# Your own options for gpubake, which override those in {SHARED_FILE}. Do not commit this file.",
}


def text_with_options(path: Path, found: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    """The text of a file of options with more in it. `given` replaces what it has, and `found` only fills gaps.

    Of a table, each key counts by itself. A list is extended.
    """
    text = read_options_text(path)
    if not found and not given:
        return text
    document = tomlkit.parse(text or f"{_FIRST_LINE_BY_FILE[path.name]}\n\n")
    for values, replaces in ((found, False), (given, True)):
        for key, value in sorted(values.items(), key=lambda item: isinstance(item[1], dict)):  # tables come last
            present = document.get(key)
            if present is None:
                document[key] = value
            elif isinstance(value, dict):
                present.update({name: item for name, item in value.items() if replaces or name not in present})
            elif isinstance(value, list) and isinstance(present, list):
                present.extend(item for item in value if item not in present)
            elif replaces:
                document[key] = value
    return tomlkit.dumps(document)


def write_options(path: Path, text: str) -> None:
    """Put a file of options in place, whole or not at all. Raises `ConfigError`."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        try:
            draft.unlink(missing_ok=True)
            with draft.open("xb") as file:
                file.write(text.encode())
            replace_file(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}") from None


def ignore_local_file(folder: Path) -> bool:
    """Have Git ignore the user's own options, if the project is in a repository. Returns whether a line was added."""
    path = folder / ".gitignore"
    is_in_repository = any((parent / ".git").exists() for parent in (folder.absolute(), *folder.absolute().parents))
    if path.is_symlink() or not (is_in_repository or path.exists()):
        return False
    try:
        content = path.read_bytes() if path.exists() else b""
        if LOCAL_FILE.encode() in content:
            return False
        line_end = b"\r\n" if b"\r\n" in content else b"\n"
        with path.open("ab") as file:
            file.write(
                (line_end if content and not content.endswith(b"\n") else b"") + f"/{LOCAL_FILE}".encode() + line_end
            )
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}") from None
    return True
