"""Keeps a project from starting a program that its user has not agreed to.

The stored `engine-baker` is a program. A stored `cache` on another machine is sent outputs, and some of fsspec's
protocols start programs too. Both come with a clone, and so could a file that claims that they are safe. So each counts
only once the user has *trusted* it, which is noted outside every project, in the user's own configuration folder. A
note is for one value in one folder: another clone, or a pull that changes the value, needs a new one.
"""

import json
import os
from pathlib import Path

from gpubake.errors import ConfigError
from gpubake.project.options import StoredOptions


def options_that_need_trust(options: StoredOptions) -> dict[str, str]:
    """By key, those of a project's options that could start a program, or reach another machine."""
    is_remote = "//" in options.cache.replace("\\", "/")  # a URL, or a share of Windows
    values = {"engine-baker": options.engine_baker, "cache": options.cache if is_remote else ""}
    return {key: value for key, value in values.items() if value}


def _note_path(options: StoredOptions, key: str) -> Path:
    """The empty file that says that an option is trusted. Its name is a hash, as a URL may hold a password."""
    from hashlib import sha256  # slow to import

    subject = [os.path.normcase(os.path.realpath(options.folder)), key, options_that_need_trust(options)[key]]
    base = os.environ.get("APPDATA") or os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(base, "gpubake", "trusted", sha256(json.dumps(subject).encode()).hexdigest())


def is_trusted(options: StoredOptions, key: str) -> bool:
    """Whether an option may be used as it is now."""
    return key not in options_that_need_trust(options) or _note_path(options, key).is_file()


def trust(options: StoredOptions, key: str, is_given: bool = True) -> None:
    """Note that the user trusts one of the `options_that_need_trust`, or no longer does. Raises `ConfigError`."""
    path = _note_path(options, key)
    try:
        if is_given:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"{error.filename} cannot be written: {error.strerror}") from None
