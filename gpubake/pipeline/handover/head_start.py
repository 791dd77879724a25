"""Has the engine's baker compile the scripts while gpubake's own bakers are still at work.

The scripts take longest of all that is handed over, and need only the metadata. So a first run, in a folder of its own,
compiles nothing else. The handover later puts its outputs into the staging tree, where they are then up to date.

    gpubake:   Metadata | sprites, effects, prototypes, maps ...    | handover
    engine:             | scripts: the *head start*                 | the other handed-over bakers
"""

from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import NamedTuple

from gpubake.kernels.device import POLL_SECONDS
from gpubake.pipeline.handover.process import EngineBaker
from gpubake.pipeline.handover.report_entries import entries_of
from gpubake.pipeline.handover.staging import StagingTree
from gpubake.pipeline.output_tree.build_hash import BUILD_HASH_FILE, read_build_hash
from gpubake.pipeline.output_tree.disk import pack_of, remove_all
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.planning.engine_bakers import SCRIPT_BAKER
from gpubake.pipeline.planning.plan import Plan
from gpubake.pipeline.reporting.file_totals import Json
from gpubake.pipeline.request import BakeRequest
from gpubake.project.mounts import STATE_FOLDER


class CompiledScripts(NamedTuple):
    """What a head start has made."""

    failure: str | None
    contents: dict[str, bytes]  # by `<Pack>/<path>`
    build_hash: bytes | None
    report_entries: dict[str, Json]


def can_have_head_start(plan: Plan) -> bool:
    """Whether the scripts are handed over, and the engine's baker would run nothing before them."""
    orders = plan.assignments.orders
    handed = [assignment for assignment in plan.assignments.packs if assignment.handed]
    bakers = {name for assignment in handed for name in assignment.handed}
    if SCRIPT_BAKER not in bakers or any("Metadata" in assignment.native for assignment in handed):
        return False  # in a pack that it shares, the engine's baker makes the metadata again
    return all(orders[name] >= orders[SCRIPT_BAKER] for name in bakers)


def _with_only_scripts_handed(plan: Plan) -> Plan:
    packs = []
    for assignment in plan.assignments.packs:
        scripts = [name for name in assignment.handed if name == SCRIPT_BAKER]
        others = [name for name in assignment.handed if name != SCRIPT_BAKER]
        packs.append(assignment._replace(handed=scripts, idle=assignment.idle + others))
    return plan._replace(assignments=plan.assignments._replace(packs=packs))


class HeadStart:
    """A run of the engine's baker for the scripts alone. It begins at once, and must be closed."""

    def __init__(self, plan: Plan, request: BakeRequest, tree: OutputTree, metadata: list[str]) -> None:
        """`metadata` has the `<Pack>/<path>` of the baked metadata."""
        plan = _with_only_scripts_handed(plan)
        self._request = request
        self._bakers_by_pack = {one.pack.name: one.handed for one in plan.assignments.packs if one.handed}
        self._folder = StagingTree(tree, f"{STATE_FOLDER}/scripts")
        self._folder.replace_all({path: (tree.root / path).read_bytes() for path in metadata})

        self._cancel = Event()
        engine = EngineBaker(plan, request._replace(cancel=self._cancel), tree.state_folder)
        self._thread = ThreadPoolExecutor(1)
        self._outcome = self._thread.submit(engine.run, self._folder.root)

    @property
    def is_running(self) -> bool:
        """Whether the engine's baker is still at work."""
        return not self._outcome.done()

    def finish(self) -> CompiledScripts:
        """Wait for the run. Raises `Cancelled` if the bake is, and `ConfigError` if the program cannot be started."""
        while True:
            self._request.check_cancel()
            try:
                report, failure = self._outcome.result(POLL_SECONDS)
                break
            except TimeoutError:
                continue
        root = self._folder.root
        paths = [path for path in self._folder.files() if pack_of(path) in self._bakers_by_pack]
        contents = {path: (root / path).read_bytes() for path in paths}
        build_hash = read_build_hash(root / BUILD_HASH_FILE)
        return CompiledScripts(failure, contents, build_hash, entries_of(report, self._bakers_by_pack))

    def close(self) -> None:
        """End the run if it is still going, and remove its folder."""
        self._cancel.set()
        self._thread.shutdown()
        remove_all(str(self._folder.root))
