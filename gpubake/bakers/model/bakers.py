"""ModelMesh: FBX and OBJ to meshes. ModelInfo: `.fo3d` to descriptions with rigs, and an index of bounds."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.model.libraries import MISSING
from gpubake.bakers.model.rules import read_rules
from gpubake.bakers.model.textures import TextureFit  # noqa: F401 - a record can name the view before any job runs
from gpubake.bakers.reader import Listing, Reader
from gpubake.kernels.device import Device
from gpubake.libraries import folder_of, version_of
from gpubake.metadata.enums import EnumSources
from gpubake.project.profile import Limits
from gpubake.project.settings import Settings
from gpubake.project.sources import extension

if TYPE_CHECKING:
    from gpubake.bakers.model.describe import Describer
    from gpubake.bakers.model.sources import ModelSources

_shared: "WeakValueDictionary[Limits, ModelSources]" = WeakValueDictionary()  # for as long as a baker holds them
_sharing = Lock()


def _is_described(name: str) -> bool:
    return extension(name) == "fo3d" and not name.rpartition("/")[2].startswith("TEMPLATE_")


class _ModelBaker(Baker):
    shares_memory = True
    _libraries: Sequence[str]

    def __init__(self, settings: Settings) -> None:
        self._limits = settings.profile.limits

    def tools(self) -> dict[str, str]:
        return {name: version_of(name) for name in self._libraries}

    def obstacles(self) -> list[str]:
        return [MISSING[name] for name in self._libraries if not folder_of(name)]

    @cached_property
    def _sources(self) -> "ModelSources":
        with _sharing:
            if (sources := _shared.get(self._limits)) is None:
                from gpubake.fbx.parsers import Parsers

                (parsers := Parsers()).prepare()  # it starts while NumPy is imported
                from gpubake.bakers.model.sources import ModelSources

                _shared[self._limits] = sources = ModelSources(parsers, self._limits)
            return sources


class ModelMeshBaker(_ModelBaker):
    engine_versions = ("MODEL_MESH_SCHEMA_VERSION",)
    _libraries = "ufbx", "meshopt"
    _described = False  # some pack has descriptions, so what is parsed is kept for them

    def jobs(self, pack: str, names: Listing) -> list[Job]:
        self._described |= any(map(_is_described, names))
        return [Job(name, name) for name in names if extension(name) in ("fbx", "obj") and self._limits.enable_3d]

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        sources = self._sources
        from gpubake.bakers.model.convert import MeshConverter

        return MeshConverter(sources, self._limits, self._described).bake_batch(work)


class ModelInfoBaker(_ModelBaker):
    """It works from the models' sources, and asks of their baked meshes only that they exist."""

    order = 6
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
        self._rules, self._enums = read_rules(settings), EnumSources(settings)

    def tools(self) -> dict[str, str]:
        return super().tools() | {"the engine's enums": self._enums.digest()}

    def jobs(self, pack: str, names: Listing) -> list[Job]:
        return [Job(name, name) for name in names if _is_described(name) and self._limits.enable_3d]

    def index_name(self, pack: str) -> str:
        return "ModelAnimationInfo.foinfo"

    @cached_property
    def _describer(self) -> "Describer":
        sources = self._sources
        from gpubake.bakers.model.describe import Describer

        return Describer(self._rules, sources, self._enums)

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        return self._describer.bake_batch(work, device)
