"""A pack's index is put together from the journal, so no sprite is baked again for its sake."""

from collections.abc import Mapping

from gpubake.files.stamps import ABSENT, digest_of
from gpubake.pipeline.activity import Activity
from gpubake.pipeline.freshness import newest_of
from gpubake.pipeline.journal import Record
from gpubake.pipeline.plan import Step
from gpubake.pipeline.tree import Tree


def join_entries(entries: list[str]) -> bytes:
    return "".join(entries).encode("utf-8", "surrogateescape")


def _listed(step: Step, activity: Activity, records: Mapping[str, Record]) -> list[Record] | None:
    """The records that the index is made of, or None if there is to be no index.

    An index is first written when it is complete. After a failure, it goes on to list what the tree has.
    """
    paths = [f"{own.pack}/{job.output}" for own, job in step.indexed()]
    made = [record for path in paths if (record := records.get(path))]
    if len(made) == len(paths) and not activity.failures and not step.failures:
        return made
    if f"{step.pack}/{step.index_name}" not in records:
        return None
    packs = [own.pack for own in (*step.shadowed, step)]
    kept = [(path.partition("/"), record) for path, record in records.items() if record.baker == step.name]
    by_name = {name: record for pack in packs for (folder, _, name), record in kept if folder == pack}
    return [by_name[name] for name in sorted(by_name)]


def settle_index(step: Step, activity: Activity, tree: Tree, forced: str | None) -> None:
    """Write a step's index, if it has one and the tree's is not right."""
    records, stats = tree.journal.records, step.files.stats
    made = _listed(step, activity, records) if step.index_name else None
    if not step.index_name or made is None:
        return
    path = f"{step.pack}/{step.index_name}"

    content = join_entries([record.entry for record in made])
    digest, newest = digest_of(content), max([stats.get(job.source, ABSENT)[1] for job in step.jobs], default=0)
    for record in (record for record in made if len(record.reads) > 1):
        newest = max(newest, newest_of(record.reads, step.files))
    if not forced and tree.holds(path, digest):
        activity.up_to_date.append(step.index_name)
        stamp = tree.keep_newer(path, newest)
    else:
        activity.scheduled[step.index_name] = forced or "it does not list the pack as it is now"
        _, stamp, changed = tree.put(path, content, newest)
        (activity.changed if changed else activity.unchanged)[step.index_name] = len(content)
    if (record := Record(step.name, step.order, "{}", "", "", [], digest, stamp)) != records.get(path):
        tree.journal.commit({path: record})
