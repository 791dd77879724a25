"""Decodes the sources of baked sprites, for the faint pixels that a mesh has cut away and the bake no longer has."""

from gpubake.bakers.image.load import load_sprite
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.sprite import Frame
from gpubake.pipeline.planning.resources import BakedResources
from gpubake.pipeline.staleness.finished_bake import FinishedBake


class SpriteSources:
    """The sources of the sprites in one output tree. It never changes, so workers may share it."""

    def __init__(self, finished: FinishedBake) -> None:
        image_steps = [step for step in finished.plan.steps if step.baker_name == "Image"]
        self._jobs = {step.path_of(job): (step, job) for step in image_steps for job in step.jobs}
        self._direction_count = finished.project.profile.limits.direction_count
        # A `Reader` needs views. Only sources are read here, so these are views of a tree without outputs.
        self._views = BakedResources(finished.plan, records={}, present=(), order=0).views

    def frames_of(self, name: str) -> list[Frame]:
        """The frames of the source of the sprite `<Pack>/<path>`, without repeats. Empty if it cannot be read."""
        if name not in self._jobs:
            return []
        step, job = self._jobs[name]
        try:
            return load_sprite(job.source, Reader(step.pack, step.files, self._views), self._direction_count).frames()
        except BakeError:
            return []
