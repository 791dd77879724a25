"""Image: pictures and animations to sprite containers, with silhouette meshes if the settings ask for them."""

from collections.abc import Collection, Iterator, Sequence
from threading import Lock
from typing import TYPE_CHECKING, Any

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.image import report
from gpubake.bakers.image.facts import MeshSettings
from gpubake.bakers.reader import Reader
from gpubake.bakers.tally import Tally
from gpubake.kernels.device import Device
from gpubake.libraries import version_of
from gpubake.project.settings import Settings
from gpubake.project.sources import extension

if TYPE_CHECKING:
    from gpubake.bakers.image.convert import SpriteConverter

EXTENSIONS = frozenset(("png", "tga", "rix", "frm", "fr0", "fofrm", "art", "spr", "zar", "til", "mos", "bam"))


class ImageBaker(Baker):
    engine_versions = ("SPRITE_RESOURCE_VERSION", "SPRITE_INFO_VERSION")

    def __init__(self, settings: Settings) -> None:
        self.uses_kernels = settings.flag("SpriteMesh.Enabled")
        self._settings = MeshSettings.read(settings if self.uses_kernels else settings.copy())
        self._directions = settings.profile.limits.direction_count
        self._converter: SpriteConverter | None = None
        self._lock = Lock()

    def tools(self) -> dict[str, str]:
        libraries = ("PIL", "deflate", "mapbox_earcut") if self.uses_kernels else ("PIL", "deflate")
        return {name: version_of(name) for name in libraries}

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job]:
        """The game asks for critters in lower case, and for a set of direction files as one animation."""
        for name in names:
            kind = extension(name)
            if kind == "fr0":
                yield Job(name, f"{name[:-3].lower()}fofrm" if name.startswith("art/critters/") else f"{name[:-3]}frm")
            elif kind in EXTENSIONS:
                yield Job(name, name.lower() if kind == "frm" and name.startswith("art/critters/") else name)

    def _open(self) -> "SpriteConverter":
        with self._lock:
            from gpubake.bakers.image.convert import SpriteConverter  # imports NumPy, which an idle bake never needs

            self._converter = self._converter or SpriteConverter(self._settings, self.uses_kernels, self._directions)
            return self._converter

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        return self._open().convert(work, device)

    def warm_up(self, device: Device) -> None:
        self._open().warm_up(device)

    def index_name(self, pack: str) -> str:
        return f"SpriteInfo/{pack}.foinfo"

    def tally(self, pack: str, results: Sequence[Baked]) -> Tally:
        return report.tally_sprites(pack, [result.facts for result in results], self._settings.weight)

    def details(self, tally: Tally, whole_project: bool, complete: bool) -> dict[str, Any]:
        return report.describe(tally, self.uses_kernels, self._settings, whole_project, complete)

    def summary(self, tally: Tally) -> str | None:
        return report.summarize(tally) if self.uses_kernels else None
