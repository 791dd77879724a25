"""A baker's recipe: all that decides its outputs besides their dependencies.

That is its code, the libraries and compilers that it uses, the engine profile, and the settings that it has read. The
journal keeps a recipe as the text of a JSON object, whose keys are worded for `--explain`.
"""

import json
import sys
from collections.abc import Callable
from functools import cached_property

from gpubake.bakers.base import Baker
from gpubake.files.code_digest import digest_of_package
from gpubake.libraries import version_of
from gpubake.project.settings import Settings
from gpubake.version import __version__


class Recipe:
    """The recipe of one baker."""

    def __init__(self, baker: Baker, settings: Settings) -> None:
        """`settings` is the copy that this baker alone reads from."""
        self.baker = baker
        self._settings = settings

    def __reduce__(self) -> tuple[Callable[..., "Recipe"], tuple[object, ...], dict[str, object]]:
        """A helper process makes a baker of its own, so a baker need not be picklable."""
        arguments = (type(self.baker), self._settings, self.baker.findings)
        return _with_new_baker, arguments, {"_fixed_part": self._fixed_part}

    @cached_property
    def _fixed_part(self) -> dict[str, object]:
        baker = self.baker
        profile = self._settings.profile
        followed_limits = baker.followed_limits if baker.follows_profile else ()
        package = type(baker).__module__.partition(".")[0]
        return {
            **baker.tools(),
            **{name: version_of(name) for name in ("numpy", "numba", "llvmlite")},
            "Python": [sys.version_info.major, sys.version_info.minor],
            "gpubake": [__version__, digest_of_package("gpubake")],
            "the baker's version": [baker.version, baker.order, digest_of_package(package)],
            "the engine profile": profile.name if baker.follows_profile else None,
            **{f"FO_{name.upper()}": getattr(profile.limits, name) for name in followed_limits},
        }

    def text(self) -> str:
        """The recipe with the settings that have been read so far.

        A baker that reads a setting while it bakes records a recipe that the next plan never has. So it always runs.
        """
        return json.dumps(self._fixed_part | self._settings.values_read, sort_keys=True)


def _with_new_baker(baker_class: type[Baker], settings: Settings, findings: object) -> Recipe:
    baker = baker_class(settings)
    baker.findings = findings
    return Recipe(baker, settings)


def describe_recipe_change(old: str, new: str) -> str:
    """What differs between the texts of two recipes, as a phrase for `--explain`."""
    before = json.loads(old)
    after = json.loads(new)
    changed = [key for key in after | before if before.get(key) != after.get(key)]
    if "gpubake" in changed:  # another version has other keys too
        return "gpubake changed"
    return f"{' and '.join(changed)} changed"
