"""The Particle baker: `.spark` to `.spk`, and `.efkproj` to `.efk`.

Measuring bounds needs NumPy, so each compiler is imported only when it has an effect to bake.
"""

from collections.abc import Collection, Iterator
from importlib import import_module

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.reader import Reader
from gpubake.kernels.device import Device
from gpubake.project.settings import Settings
from gpubake.project.sources import extension


class ParticleBaker(Baker):
    """Compiles the effects of each particle system that the engine is built with."""

    order = 5
    seconds_per_job = 0.008
    followed_limits = ()  # they only choose the jobs
    reads_past_patterns = True  # a pack may leave an effect's textures for another pack to bake

    def __init__(self, settings: Settings) -> None:
        limits = settings.profile.limits
        self._baked_extension_by_source = {}
        if limits.spark_particles:
            self._baked_extension_by_source["spark"] = "spk"
        if limits.effekseer_particles:
            self._baked_extension_by_source["efkproj"] = "efk"

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job | Failed]:
        """A job for each source of an effect. A baked effect among the sources fails."""
        source_extension_by_baked = {baked: source for source, baked in self._baked_extension_by_source.items()}
        for name in names:
            kind = extension(name)
            if kind in self._baked_extension_by_source:
                yield Job(name, f"{name.rpartition('.')[0]}.{self._baked_extension_by_source[kind]}")
            elif kind in source_extension_by_baked:
                cause = f"is a baked effect, which is no source; put its .{source_extension_by_baked[kind]} there"
                yield Failed(Job(name, name), cause)

    def is_worth_caching(self, job: Job, source_size: int) -> bool:
        """Always, since its motion is simulated."""
        return True

    def warm_up(self, device: Device) -> None:
        """Import the compilers."""
        import_module("gpubake.bakers.particle.spark")
        import_module("gpubake.bakers.particle.effekseer")

    def bake(self, job: Job, reader: Reader) -> Baked:
        """Compile one effect. Raises `BakeError`, which names the object or node at fault."""
        if extension(job.source) == "spark":
            from gpubake.bakers.particle.spark import compile_spark

            return Baked(job, compile_spark(reader.read(job.source), job.source))
        from gpubake.bakers.particle.effekseer import compile_effekseer

        return Baked(job, compile_effekseer(job.source, reader))
