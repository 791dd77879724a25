"""All that decides a baker's outputs besides their sources: its code and tools, the engine profile, its settings."""

import json
import sys
from functools import cache, cached_property
from pathlib import Path

import gpubake
from gpubake.bakers.base import Baker
from gpubake.project.settings import Settings
from gpubake.project.stamps import digest_of


@cache
def _own_code() -> str:
    """So that no change to gpubake can leave an old output, whatever its version number says."""
    packages = ("bakers", "cpu_fallback", "formats", "kernels", "metadata", "properties")
    roots = [Path(root, name) for name in packages for root in gpubake.__path__]
    return digest_of(b"".join(path.read_bytes() for root in roots for path in sorted(root.rglob("*.py"))))


@cache
def _code_of(module: str) -> str:
    if module.startswith("gpubake."):
        return _own_code()
    path = Path(getattr(sys.modules[module], "__file__", None) or "")
    return digest_of(path.read_bytes()) if path.is_file() else ""


class Recipe:
    def __init__(self, baker: Baker, settings: Settings) -> None:
        self._baker, self._settings = baker, settings

    @cached_property
    def _fixed(self) -> dict[str, object]:
        baker, profile = self._baker, self._settings.profile
        return {
            **baker.tools(),
            "the baker's version": [baker.version, baker.order, _code_of(type(baker).__module__)],
            "the engine profile": [profile.name, *profile.limits],
        }

    def text(self) -> str:
        """As of now: a baker that reads a setting while it bakes never matches, and so is never stale."""
        return json.dumps(self._fixed | self._settings.reads, sort_keys=True)


def difference(old: str, new: str) -> str:
    """Of two recipes' texts, for `--explain`."""
    before, after = json.loads(old), json.loads(new)
    return f"{' and '.join(key for key in after | before if before.get(key) != after.get(key))} changed"
