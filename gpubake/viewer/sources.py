"""Tells the preview which pixels of a sprite counted as visible, and decodes its source for the faint ones.

A mesh may cut faint pixels away, and the baked sprite then no longer has them.
"""

from gpubake.bakers.image.load import load_sprite
from gpubake.bakers.image.mesh_rules import MeshRules
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.sprite import Frame
from gpubake.pipeline.planning.resources import BakedResources
from gpubake.pipeline.staleness.finished_bake import FinishedBake


class SpriteSources:
    """The sources of the sprites in one output tree, each named `<Pack>/<path>`. Workers may share it.

    `finished` is None if the tree has no journal, or the project cannot be planned. No source is known then.
    """

    def __init__(self, finished: FinishedBake | None, rules: MeshRules) -> None:
        self._rules = rules
        image_steps = [step for step in finished.plan.steps if step.baker_name == "Image"] if finished else []
        self._jobs = {step.path_of(job): (step, job) for step in image_steps for job in step.jobs}
        if finished:
            self._direction_count = finished.project.profile.limits.direction_count
            # A `Reader` needs views. Only sources are read here, so these are views of a tree without outputs.
            self._views = BakedResources(finished.plan, records={}, present=(), order=0).views

    def alpha_threshold(self, name: str) -> int:
        """A pixel of the sprite is visible if its alpha is above this."""
        argument = self._jobs[name][1].argument if name in self._jobs else ""
        return self._rules.meshing_of(argument).settings.alpha_threshold

    def frames_of(self, name: str) -> list[Frame]:
        """The frames of a sprite's source, without repeats. Empty if it cannot be read, or has no faint pixels."""
        if name not in self._jobs or self.alpha_threshold(name) == 0:
            return []
        step, job = self._jobs[name]
        try:
            return load_sprite(job.source, Reader(step.pack, step.files, self._views), self._direction_count).frames()
        except BakeError:
            return []
