"""Refuses to pack a tree whose bake failed, was cut short, or is behind its sources."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from gpubake.errors import BakeError, ConfigError
from gpubake.pipeline.disk import pack_of
from gpubake.pipeline.freshness import confirm_reads
from gpubake.pipeline.journal import Journal, Record
from gpubake.pipeline.lock import TreeLock
from gpubake.pipeline.marker import MARKER, read_marker
from gpubake.pipeline.plan import make_plan
from gpubake.pipeline.request import Request
from gpubake.pipeline.resources import Resources
from gpubake.pipeline.roster import make_roster
from gpubake.pipeline.tree import read_json
from gpubake.project.model import Project
from gpubake.project.sources import REPORT, STATE_FOLDER, Mounts


def _changes(project: Project, closing: ExitStack) -> Iterator[str]:
    """In the sources of the native bakers that have outputs in the tree. Settings and outputs are not compared."""
    made: dict[tuple[str, str], list[Record]] = {}
    for path, record in Journal(project.output / STATE_FOLDER / "journal").records.items():
        if record.recipe:
            made.setdefault((pack_of(path), record.baker), []).append(record)
    bakers = {baker for _, baker in made}.intersection(name for pack in project.packs for name in pack.bakers)
    if not bakers:
        return
    plan = make_plan(project, make_roster(project, Request(only=bakers)), Mounts(closing))
    steps, views = plan.steps, Resources(plan).views
    for step in steps:
        sources = {job.source for job in step.jobs}
        # Two sections may have one name, and so share a folder.
        others = {job.source for other in steps if other.pack == step.pack for job in other.jobs} - sources
        records = [record for record in made.get((step.pack, step.name), ()) if record.source not in others]
        for record in records:
            if isinstance(verdict := confirm_reads(record.reads, step.files, views, beyond_pack=False), str):
                yield f"in the pack {step.pack}, {verdict}"
        for source in sorted(sources - {record.source for record in records}) if records else ():
            yield f"in the pack {step.pack}, {source} is new"


def hold_finished_bake(project: Project, build_hash: str | None, closing: ExitStack) -> None:
    """No bake can change the tree until `closing` closes."""
    tree, state = project.output, project.output / STATE_FOLDER
    if not tree.is_dir():
        raise BakeError(f"{tree} is not there; bake the project first")
    if state.is_dir() and os.access(state, os.W_OK):
        closing.callback(TreeLock(state / "lock", lambda: None).release)
    report = read_json(tree / REPORT)
    if report.get("status", "interrupted" if state.is_dir() else "success") != "success":
        raise BakeError(f"the last bake of {tree} failed or was cut short; bake it again first")
    if build_hash and read_marker(tree / MARKER) != os.fsencode(build_hash):
        raise BakeError(f"{tree} was not baked for the build {build_hash}; bake it again first, with that --build-hash")
    with suppress(ConfigError):  # a machine that only packs need not have the sources
        if "gpubake" in report and (change := next(_changes(project, closing), None)):
            raise BakeError(f"{tree} is out of date: {change}; bake it again first")
