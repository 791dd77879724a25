"""Effect: each pass of a `.fofx` to shaders for every renderer, and a list of their bindings."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.reader import Listing, Reader
from gpubake.errors import BakeError, ConfigError
from gpubake.formats.fofx import STAGES, parse_fofx
from gpubake.kernels.device import Device
from gpubake.project.settings import Settings
from gpubake.project.sources import extension

if TYPE_CHECKING:
    from gpubake.bakers.effect.build import Builder

_SKIP, _LEVEL_9 = "Gpubake.SkipShaderFlavors", "Baking.Direct3DLevel9Shaders"
_FLAVORS = ("spv", "spv_sdl", "glsl", "glsl_es", "hlsl", "dxbc", "msl_mac", "msl_ios")


class EffectBaker(Baker):
    """A job's argument is what follows `.fofx` in its output's name. The jobs of one effect stand or fall together."""

    releases_gil = True

    def __init__(self, settings: Settings) -> None:
        self._limits, skipped = settings.profile.limits, settings.words(_SKIP)
        if unknown := [word for word in skipped if word not in _FLAVORS]:
            raise ConfigError(
                f"{settings.place(_SKIP)}: {_SKIP} has {unknown[0]!r}; the flavours are {' '.join(_FLAVORS)}"
            )
        other = "hlsl" if settings.profile.direct3d_flavor == "dxbc" else "dxbc"
        self._flavors = [flavor for flavor in _FLAVORS if flavor not in (other, *skipped)]
        self._level_9 = "dxbc" in self._flavors and settings.flag(_LEVEL_9)

    @cached_property
    def _compilers(self) -> tuple[dict[str, str], list[str]]:
        """The version of each that the flavours need, and a message for each that cannot be used."""
        from gpubake.bakers.effect import dxbc, glslang, spirv_cross
        from gpubake.bakers.effect.libraries import Missing

        translated = [flavor for flavor in self._flavors if not flavor.startswith("spv")]
        needs: list[tuple[str, Callable[[], str], list[str]]] = [("glslang", glslang.version, [])]
        needs += [("SPIRV-Cross", spirv_cross.version, translated)] if translated else []
        needs += [("the DXBC compiler", lambda: dxbc.load().version, ["dxbc"])] if "dxbc" in translated else []
        versions, problems = {}, []
        for name, version, flavors in needs:
            try:
                versions[name] = version()
            except Missing as missing:
                way_round = f'; to do without its flavours, --set "{_SKIP}+={" ".join(flavors)}"' if flavors else ""
                problems.append(f"{missing}{way_round}")
        return versions, problems

    def tools(self) -> dict[str, str]:
        return self._compilers[0]

    def obstacles(self) -> list[str]:
        level_9 = f'gpubake writes no Direct3D 9 code: switch {_LEVEL_9} off, or --set "{_SKIP}+=dxbc"'
        return [level_9] * self._level_9 + self._compilers[1]

    def jobs(self, pack: str, names: Listing) -> Iterator[Job | Failed]:
        endings = ["info", *(f"{stage}-{flavor}" for stage in STAGES for flavor in self._flavors)]
        for name in names:
            if extension(name) != "fofx" or ("3D" in name and not self._limits.enable_3d):
                continue
            try:
                passes = len(parse_fofx(names.read(name), self._limits.effect_max_passes).passes)
            except BakeError as error:
                yield Failed(Job(name, ""), str(error))
                continue
            yield Job(name, name)
            for ending in (f"-{number}-{ending}" for number in range(1, passes + 1) for ending in endings):
                yield Job(name, f"{name[:-4]}fofx{ending}", ending)

    @cached_property
    def _builder(self) -> "Builder":
        from gpubake.bakers.effect.build import Builder

        return Builder(self._flavors, self._limits)

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        for source, group in groupby(work, lambda pair: pair[0].source):
            jobs, (first, *others) = zip(*group, strict=True)
            try:
                outputs = self._builder.build(first.read(source), partial(first.warn, source))
            except BakeError as error:
                yield from (Failed(job, str(error)) for job in jobs)
                continue
            for reader in others:
                reader.share_dependencies(first)
            for job in jobs:
                known = job.argument in outputs
                yield Baked(job, outputs[job.argument]) if known else Failed(job, "lost a pass while it was baked")
