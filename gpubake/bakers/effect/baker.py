"""The Effect baker: its jobs, and what keeps it from running. The module `build` does the compiling.

An *effect* is a `.fofx` file: the GLSL and the render state of one or more render passes, which are numbered from 1. A
*flavour* is a form in which one of the game's renderers loads a shader, such as `spv` for Vulkan or `dxbc` for
Direct3D.

A source `Name.fofx` gives these outputs, each by a job of its own:

    Name.fofx                           a copy, from which the game reads the render state
    Name.fofx-<pass>-info               the bindings of a pass's samplers and uniform blocks
    Name.fofx-<pass>-<stage>-<flavour>  a shader

`compilers` and `build` are imported only when they are needed, so that a bake without effects starts sooner.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from importlib import import_module
from itertools import groupby
from typing import TYPE_CHECKING

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.effect.flavors import SKIP_SETTING, wanted_flavors
from gpubake.bakers.reader import Listing, Reader
from gpubake.errors import BakeError
from gpubake.formats.fofx import STAGE_SECTIONS, parse_fofx
from gpubake.kernels.device import Device
from gpubake.project.settings import Settings
from gpubake.project.sources import extension

if TYPE_CHECKING:
    from gpubake.bakers.effect.build import EffectBuilder
    from gpubake.bakers.effect.compilers import CompilerStatus

_EXTENSION = "fofx"
_LEVEL_9_SETTING = "Baking.Direct3DLevel9Shaders"  # asks for Direct3D 9 code inside the dxbc flavour


def _source_of(job_and_reader: tuple[Job, Reader]) -> str:
    job, _ = job_and_reader
    return job.source


class EffectBaker(Baker):
    """Bakes `.fofx` files. The jobs of one effect succeed or fail together.

    A job's argument is its output's *suffix*: what follows ".fofx" in the name, such as "-1-vert-glsl". That of the
    copy is empty.
    """

    releases_gil = True
    seconds_per_job = 0.00005

    def __init__(self, settings: Settings) -> None:
        self._limits = settings.profile.limits
        self._flavors = wanted_flavors(settings)
        self._wants_level_9 = "dxbc" in self._flavors and settings.flag(_LEVEL_9_SETTING)

    @cached_property
    def _compilers(self) -> "CompilerStatus":
        from gpubake.bakers.effect.compilers import probe_compilers

        return probe_compilers(self._flavors)

    @cached_property
    def _builder(self) -> "EffectBuilder":
        from gpubake.bakers.effect.build import EffectBuilder

        return EffectBuilder(self._flavors, self._limits)

    def tools(self) -> dict[str, str]:
        """By name, the version of each shader compiler that the flavours need and that is installed."""
        return self._compilers.versions

    def obstacles(self) -> list[str]:
        """A message, with its remedy, for each missing compiler and for a setting that gpubake cannot meet."""
        obstacles = []
        if self._wants_level_9:
            obstacles.append(
                f'gpubake writes no Direct3D 9 code: switch {_LEVEL_9_SETTING} off, or --set "{SKIP_SETTING}+=dxbc"'
            )
        return obstacles + self._compilers.obstacles

    def jobs(self, pack: str, names: Listing) -> Iterator[Job | Failed]:
        """A job for each output of each effect. An effect is parsed here, as its outputs depend on its passes."""
        for name in names:
            if not self._is_wanted_effect(name):
                continue
            try:
                effect = parse_fofx(names.read(name), self._limits.effect_max_passes)
            except BakeError as error:
                yield Failed(Job(name, ""), str(error))
                continue

            yield Job(name, name)
            stem = name[: -len(_EXTENSION)] + _EXTENSION  # in lower case, however the source spells it
            for suffix in self._suffixes(len(effect.passes)):
                yield Job(name, stem + suffix, suffix)

    def is_worth_caching(self, job: Job, source_size: int) -> bool:
        """Always, since each effect goes through the shader compilers."""
        return True

    def _is_wanted_effect(self, name: str) -> bool:
        """Whether a file is an effect to bake. An engine without 3D leaves out those with "3D" in their paths."""
        if extension(name) != _EXTENSION:
            return False
        return bool(self._limits.enable_3d) or "3D" not in name

    def _suffixes(self, pass_count: int) -> Iterator[str]:
        """The suffixes of all the outputs of an effect but its copy."""
        for number in range(1, pass_count + 1):
            yield f"-{number}-info"
            for stage in STAGE_SECTIONS:
                for flavor in self._flavors:
                    yield f"-{number}-{stage}-{flavor}"

    def warm_up(self, device: Device) -> None:
        """Import the builder, and load the compilers."""
        self.tools()
        import_module("gpubake.bakers.effect.build")

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """One result a job. Each effect is compiled once, for all its jobs in the batch."""
        for source, effect_work in groupby(work, _source_of):
            jobs, readers = zip(*effect_work, strict=True)
            yield from self._bake_effect(source, jobs, readers)

    def _bake_effect(self, source: str, jobs: Sequence[Job], readers: Sequence[Reader]) -> Iterator[Baked | Failed]:
        """Compile one effect, and give a result for each of these jobs of it. There is a reader for each job."""
        first_reader, *other_readers = readers
        try:
            outputs = self._builder.build(first_reader.read(source), partial(first_reader.warn, source))
        except BakeError as error:
            for job in jobs:
                yield Failed(job, str(error))
            return

        for reader in other_readers:
            reader.share_dependencies(first_reader)  # the source was read once, but every job depends on it

        for job in jobs:
            if job.argument in outputs:
                yield Baked(job, outputs[job.argument])
            else:
                yield Failed(job, "lost a pass while it was baked")  # the source was saved after the jobs were listed
