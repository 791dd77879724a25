"""Writes a pack's index, such as that of its sprites' sizes.

Each job leaves its entry in its record. The index is joined from the journal, so no job runs again for its sake.

Of several packs' indexes with one name, the game reads only the last. So that one also lists the outputs of the earlier
packs, whose steps are its `hidden_steps`. Of two outputs with one name, it lists the later pack's.
"""

from collections.abc import Mapping

from gpubake.bakers.dependencies import newest_source_date
from gpubake.files.stamps import ABSENT, digest_of
from gpubake.pipeline.output_tree.journal import Record, join_index_entries
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.planning.plan import Step
from gpubake.pipeline.reporting.activity import Activity

_NO_RECIPE = "{}"  # an index is compared by its content at every bake


def _records_to_list(step: Step, activity: Activity, records: Mapping[str, Record]) -> list[Record] | None:
    """The records that the step's index is made of, in order. None if there is to be no index.

    An index is first written when it is complete. After a failure, it goes on to list what the tree has.
    """
    paths = step.indexed_outputs()
    recorded = [records[path] for path in paths if path in records]
    if len(recorded) == len(paths) and not activity.failures and not step.failures:
        return recorded
    if step.index_path not in records:
        return None
    by_name = {}
    for pack in [hidden.pack for hidden in step.hidden_steps] + [step.pack]:
        for path, record in records.items():
            folder, _, name = path.partition("/")
            if folder == pack and record.baker == step.baker_name:
                by_name[name] = record
    return [by_name[name] for name in sorted(by_name)]


def _newest_date(step: Step, listed: list[Record]) -> int:
    """The date of the newest source behind an index, in nanoseconds. Most jobs have read nothing but their source."""
    stats = step.files.stats
    dates = [stats.get(job.source, ABSENT).modified for job in step.jobs]
    dates += [newest_source_date(record.dependencies, step.files) for record in listed if len(record.dependencies) > 1]
    return max(dates, default=0)


def update_index(step: Step, activity: Activity, tree: OutputTree, why_forced: str | None) -> None:
    """Write a step's index, if it has one, unless the output tree has it already. Note in `activity` what was done.

    With `why_forced`, which is a reason for the user, the index is stored even if it is up to date.
    """
    name = step.index_name
    path = step.index_path
    if not name or not path:
        return
    listed = _records_to_list(step, activity, tree.journal.records)
    if listed is None:
        return

    content = join_index_entries(listed)
    digest = digest_of(content)
    newest_date = _newest_date(step, listed)
    if not why_forced and tree.has_content(path, digest):
        activity.up_to_date.append(name)
        stamp = tree.keep_newer(path, newest_date)
    else:
        activity.scheduled[name] = why_forced or "it does not list the pack as it is now"
        stored = tree.store(path, content, newest_date)
        activity.note_baked(name, len(content), stored.was_written)
        stamp = stored.stamp
    record = Record(step.baker_name, step.order, digest, stamp, _NO_RECIPE)
    if record != tree.journal.records.get(path):
        tree.journal.commit({path: record})
