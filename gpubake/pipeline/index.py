"""A pack's index is put together from the journal, so no sprite is baked again for its sake."""

from gpubake.pipeline.activity import Activity
from gpubake.pipeline.freshness import newest_of
from gpubake.pipeline.journal import Record
from gpubake.pipeline.plan import Step
from gpubake.pipeline.sweep import discard
from gpubake.pipeline.tree import Tree
from gpubake.project.stamps import ABSENT, digest_of


def join_entries(entries: list[str]) -> bytes:
    return "".join(entries).encode("utf-8", "surrogateescape")


def settle_index(step: Step, activity: Activity, tree: Tree, forced: str | None) -> None:
    """An index is there only when it is complete."""
    if not step.index_name:
        return
    prefix, records, stats = f"{step.pack}/", tree.journal.records, step.files.stats
    path, outputs = prefix + step.index_name, sorted([job.output for job in step.jobs])
    made = [record for output in outputs if (record := records.get(prefix + output))]
    if activity.failures or len(made) < len(outputs):
        discard(tree, [path])
        return

    content = join_entries([record.entry for record in made])
    digest, newest = digest_of(content), max([stats.get(job.source, ABSENT)[1] for job in step.jobs])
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
