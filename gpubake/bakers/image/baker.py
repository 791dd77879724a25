"""The Image baker: pictures and animations to sprite containers, with silhouette meshes if the settings ask for them.

A *sprite container* is the engine's file for one sprite, with all its frames and directions. A *silhouette mesh* is a
few triangles that cover a frame's visible pixels, so that the game draws less than the whole quad.

The converter needs NumPy, which a bake with nothing to do must not wait for. So it is imported on first use.
"""

from collections.abc import Collection, Iterator, Sequence
from threading import Lock
from typing import TYPE_CHECKING, Any

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.image.frame_facts import SpriteFacts, sprite_facts_from_json
from gpubake.bakers.image.mesh_rules import MeshRules
from gpubake.bakers.image.report import describe_sprites, summarize_meshes
from gpubake.bakers.image.sprite_tally import tally_sprites
from gpubake.bakers.reader import Reader
from gpubake.bakers.tally import Tally
from gpubake.kernels.device import Device
from gpubake.libraries import version_of
from gpubake.project.settings import Settings
from gpubake.project.sources import extension

if TYPE_CHECKING:
    from gpubake.bakers.image.convert import SpriteConverter

EXTENSIONS = frozenset(("png", "tga", "rix", "frm", "fr0", "fofrm", "art", "spr", "zar", "til", "mos", "bam"))
"""The extensions of the sources that become sprites. FR1 to FR5 are not among them: the job of their FR0 reads them."""

_CRITTER_FOLDER = "art/critters/"  # critters are the game's characters and creatures
_MIN_CACHED_SOURCE_BYTES = 4096
_READS_FURTHER_FILES = ("fofrm", "fr0")  # so the size of the source says little

# How long a job holds the GIL. That goes by its frames, and not by their pixels.
_PYTHON_SECONDS_OF_A_STILL = 0.0002
_PYTHON_SECONDS_OF_AN_ANIMATION = 0.0005
_STILL_SUFFIXES = (".png", ".tga", ".rix", ".zar", ".mos")


class ImageBaker(Baker):
    """Bakes each image of a pack into a sprite container, and lists all of them in the pack's index."""

    engine_versions = ("SPRITE_RESOURCE_VERSION", "SPRITE_INFO_VERSION")
    followed_limits = ("geometry",)

    def __init__(self, settings: Settings) -> None:
        self._rules = MeshRules(settings)
        self._makes_meshes = self._rules.may_make_meshes  # for any sprite
        self._mesh_settings = self._rules.default.settings
        self.uses_kernels = self._makes_meshes
        self._direction_count = settings.profile.limits.direction_count

        self._converters: dict[str, SpriteConverter] = {}  # by the argument of their jobs
        self._converter_lock = Lock()

    def tools(self) -> dict[str, str]:
        """The versions of the libraries that decode images, and of the one that triangulates meshes if any are made."""
        libraries = ["PIL", "deflate"]
        if self._makes_meshes:
            libraries.append("mapbox_earcut")
        return {name: version_of(name) for name in libraries}

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job]:
        """A job for each source that has one of the `EXTENSIONS`. Its argument is what the mesh rules make of it."""
        for name in names:
            source_extension = extension(name)
            if source_extension in EXTENSIONS:
                yield Job(name, _output_name(name, source_extension), self._rules.argument_for(pack, name))

    def describe_argument(self, pack: str, job: Job) -> str | None:
        """The mesh rules that apply to a job."""
        return self._rules.describe(pack, job.source)

    def is_worth_caching(self, job: Job, source_size: int) -> bool:
        """Only the search for meshes is slow, and not for a tiny picture. Decoding takes about as long as fetching."""
        is_tiny = source_size < _MIN_CACHED_SOURCE_BYTES and extension(job.source) not in _READS_FURTHER_FILES
        return not is_tiny and self._rules.meshing_of(job.argument).makes_meshes

    def python_seconds(self, job: Job, source_size: int) -> float:
        """More for a format that can hold many frames, whatever the file's size."""
        is_still = job.source.lower().endswith(_STILL_SUFFIXES)
        return _PYTHON_SECONDS_OF_A_STILL if is_still else _PYTHON_SECONDS_OF_AN_ANIMATION

    def facts_from_json(self, plain: Any) -> SpriteFacts:
        """The measurements of a sprite from the cache."""
        return sprite_facts_from_json(plain)

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Yield one result for each job. The frames of many jobs with one argument are searched for meshes together."""
        for argument in dict.fromkeys(job.argument for job, _ in work):
            alike = [(job, reader) for job, reader in work if job.argument == argument]
            yield from self._shared_converter(argument).convert(alike, device)

    def warm_up(self, device: Device) -> None:
        """Import the converter, and load or compile its machine code."""
        from gpubake.bakers.image.convert import SpriteConverter

        SpriteConverter(self._mesh_settings, self._makes_meshes, self._direction_count).warm_up(device)

    def _shared_converter(self, argument: str) -> "SpriteConverter":
        """The converter of the jobs with an argument. Threads share it, so that none repeats another's search."""
        with self._converter_lock:
            if argument not in self._converters:
                from gpubake.bakers.image.convert import SpriteConverter

                makes_meshes, settings = self._rules.meshing_of(argument)
                self._converters[argument] = SpriteConverter(settings, makes_meshes, self._direction_count)
            return self._converters[argument]

    def index_name(self, pack: str) -> str:
        """The output that tells the game the timing, sizes and offsets of all the pack's sprites."""
        return f"SpriteInfo/{pack}.foinfo"

    def tally(self, pack: str, results: Sequence[Baked]) -> Tally:
        """Add up, for the report, the measurements of each sprite that come with the results."""
        return tally_sprites(pack, [result.facts for result in results], self._mesh_settings.area_savings_weight)

    def details(self, tally: Tally, whole_project: bool, complete: bool) -> dict[str, Any]:
        """The report's `details`. They have a `spriteMesh` section even with meshes off."""
        return describe_sprites(
            tally, self._mesh_settings, makes_meshes=self._makes_meshes, whole_project=whole_project, complete=complete
        )

    def summary(self, tally: Tally) -> str | None:
        """What the meshes save and cost. None if they are off, or every frame kept its quad."""
        return summarize_meshes(tally) if self._makes_meshes else None


def _output_name(source: str, source_extension: str) -> str:
    """The name by which the game asks for a source's sprite. Mostly it is the source's own.

    The game asks for a set of direction files, FR0 to FR5, as one animation, and for a critter's FRM in lower case.
    """
    if source_extension == "frm" and source.startswith(_CRITTER_FOLDER):
        return source.lower()
    if source_extension == "fr0":
        stem = source[: -len(".fr0")]
        return f"{stem.lower()}.fofrm" if source.startswith(_CRITTER_FOLDER) else f"{stem}.frm"
    return source
