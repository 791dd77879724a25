"""The two bakers of 3D models.

ModelMesh turns FBX and OBJ files into meshes. ModelInfo bakes *descriptions*: `.fo3d` texts, each of which names a
model file, its animations, and what can be attached to it. It adds a *rig* to each, which is the skeleton and the
animations as the engine plays them, and lists the AABBs of the animated models in an index.

Every start of gpubake imports this module. So the code that bakes, and NumPy with it, is imported only once a job runs.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.model.rules import read_rules
from gpubake.bakers.model.textures import TextureFit  # noqa: F401 - a record can name the view before any job runs
from gpubake.bakers.reader import Listing, Reader
from gpubake.fbx.library import UFBX_MISSING
from gpubake.kernels.device import Device
from gpubake.libraries import folder_of, version_of
from gpubake.metadata.enums import EnumLoader
from gpubake.project.profile import EngineLimits
from gpubake.project.settings import Settings
from gpubake.project.sources import extension

if TYPE_CHECKING:
    from gpubake.bakers.model.describe import Describer
    from gpubake.bakers.model.sources import ModelSources

_ADVICE_IF_MISSING = {"ufbx": UFBX_MISSING, "meshopt": "meshopt is not installed: pip install meshopt"}

# How the two bakers of a bake find the same parsed files. An entry lasts only as long as a baker holds it.
_shared_sources: "WeakValueDictionary[EngineLimits, ModelSources]" = WeakValueDictionary()
_shared_sources_lock = Lock()


def _is_baked_description(name: str) -> bool:
    """Whether a file is a description with an output. A template is only there to be included by others."""
    file_name = name.rpartition("/")[2]
    return extension(name) == "fo3d" and not file_name.startswith("TEMPLATE_")


def _new_sources(limits: EngineLimits) -> "ModelSources":
    from gpubake.fbx.parsers import ParserPool

    parsers = ParserPool()
    parsers.start_early()  # the worker gets ready while the next import loads NumPy

    from gpubake.bakers.model.sources import ModelSources
    from gpubake.workers.exchange import Exchange

    return ModelSources(parsers, Exchange(("model sources", limits)), limits)


class _ModelBaker(Baker):
    """What both model bakers have: outside libraries that may be missing, and the bake's parsed model files."""

    follows_platform = True  # ufbx fuses multiplications and additions on some processors
    _libraries: Sequence[str]

    def __init__(self, settings: Settings) -> None:
        self._limits = settings.profile.limits

    def tools(self) -> dict[str, str]:
        """The versions of the baker's outside libraries, by name."""
        return {name: version_of(name) for name in self._libraries}

    def obstacles(self) -> list[str]:
        """For each library that is missing, how to install it."""
        return [_ADVICE_IF_MISSING[name] for name in self._libraries if not folder_of(name)]

    def is_worth_caching(self, job: Job, source_size: int) -> bool:
        """Always, since even a small model needs the parser's process."""
        return True

    @cached_property
    def _sources(self) -> "ModelSources":
        with _shared_sources_lock:
            sources = _shared_sources.get(self._limits)
            if sources is None:
                sources = _new_sources(self._limits)
                _shared_sources[self._limits] = sources
            return sources

    def close(self) -> None:
        """End the parser's processes, and let go of the parsed files, so that no later bake finds them."""
        made_on_first_use = vars(self)  # where `cached_property` keeps its values
        made_on_first_use.pop("_describer", None)
        if "_sources" in made_on_first_use:
            made_on_first_use.pop("_sources").end_parsers()


class ModelMeshBaker(_ModelBaker):
    """Bakes each FBX or OBJ file into a mesh file of the same name, in the engine's format `LFMODMSH`."""

    engine_versions = ("MODEL_MESH_SCHEMA_VERSION",)
    _libraries = ("ufbx", "meshopt")
    seconds_per_job = 0.0006
    seconds_per_megabyte = 0.002

    def jobs(self, pack: str, names: Listing) -> list[Job]:
        """One job for each FBX or OBJ file, unless the engine is built without 3D."""
        self.findings = self.findings or any(map(_is_baked_description, names))  # then ModelInfo needs the parsed files
        if not self._limits.enable_3d:
            return []
        return [Job(name, name) for name in names if extension(name) in ("fbx", "obj")]

    def warm_up(self, device: Device) -> None:
        """Start a parser, and import the converter."""
        self.bake_batch([], device)

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Bake a batch of model files, all on the CPU."""
        sources = self._sources  # before the import, so that a worker starts meanwhile
        from gpubake.bakers.model.convert import MeshConverter

        converter = MeshConverter(sources, self._limits, keeps_sources=bool(self.findings))
        return converter.bake_batch(work)


class ModelInfoBaker(_ModelBaker):
    """Bakes each description into a file of the same name, in the engine's format `LFMODINF`, and an index entry.

    It works from the models' sources. Of their baked meshes it needs only that they exist, and for a large model, how
    many vertices they have.
    """

    order = 6
    seconds_per_job = 0.0005
    seconds_per_megabyte = 20.0  # a line that names a clip costs about half a millisecond
    uses_kernels = True
    engine_versions = (
        "MODEL_DESCRIPTION_SCHEMA_VERSION",
        "MODEL_ANIMATION_ARCHIVE_SCHEMA_VERSION",
        "MODEL_ANIMATION_RIG_DATA_SCHEMA_VERSION",
        "MODEL_ANIMATION_JOINT_REMAP_SCHEMA_VERSION",
        "MODEL_BOUNDS_VERSION",
    )
    _libraries = ("ufbx",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._rules = read_rules(settings)
        self._enums = EnumLoader(settings)

    def tools(self) -> dict[str, str]:
        """The version of ufbx, and a digest of the engine's enums, by which descriptions name states and actions."""
        return super().tools() | {"the engine's enums": self._enums.digest()}

    def jobs(self, pack: str, names: Listing) -> list[Job]:
        """One job for each description that is no template, unless the engine is built without 3D."""
        if not self._limits.enable_3d:
            return []
        return [Job(name, name) for name in names if _is_baked_description(name)]

    def index_name(self, pack: str) -> str:
        """The output in which the game looks up each model's bounds and durations."""
        return "ModelAnimationInfo.foinfo"

    @cached_property
    def _describer(self) -> "Describer":
        sources = self._sources  # before the import, so that a worker starts meanwhile
        from gpubake.bakers.model.describe import Describer

        return Describer(self._rules, sources, self._enums)

    def warm_up(self, device: Device) -> None:
        """Import the describer."""
        self.bake_batch([], device)

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Bake a batch of descriptions, whose bounds are measured on `device`."""
        return self._describer.bake_batch(work, device)
