"""Keeps a whole run of the engine's baker in the shared cache.

The engine's bakers read one another's outputs, and the program must start if a single output is missing. So an entry
has all outputs of all handed-over packs, and its key has all that the program could read: its own bytes, its settings,
the packs' sources, and the other bakers' outputs.
"""

import os
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from gpubake.cache.shared import MALFORMED_ENTRY, make_key
from gpubake.files.code_digest import digest_of_package
from gpubake.files.stamps import digest_of
from gpubake.pipeline.baking.cache_use import CacheUse
from gpubake.pipeline.handover.config import settings_as_given
from gpubake.pipeline.output_tree.disk import ancestors_of, pack_of
from gpubake.pipeline.output_tree.handover_record import EngineInputs
from gpubake.pipeline.planning.plan import Plan
from gpubake.pipeline.staleness.engine_inputs import VisibleOutputs

_BAKERS_WITH_UNKNOWN_INPUTS = {"Managed"}  # it runs the machine's own compiler

# Finds, in a path with a slash put at each end, a name that is empty, leads elsewhere, or is a device of Windows.
_UNFIT_NAME = re.compile(r"/[. ]*/|[\x00-\x1f\\:]|/(con|prn|aux|nul|com\d|lpt\d)[./]", re.IGNORECASE)


class EngineResults(NamedTuple):
    """What one run of the engine's baker has given."""

    contents: dict[str, bytes]  # of each output, by its `<Pack>/<path>`
    report_entries: dict[str, Any]  # as for a bake that need not start the program
    build_hash: bytes | None


def key_of_run(plan: Plan, inputs: EngineInputs, visible: VisibleOutputs) -> str | None:
    """The key of a run with these inputs, or None if its outputs depend on more than their content."""
    packs = []
    for number, pack in inputs.packs.items():
        is_content_enough = all(source.digest and not source.date for source in pack.sources.values())
        if not is_content_enough or not _BAKERS_WITH_UNKNOWN_INPUTS.isdisjoint(pack.bakers):
            return None
        digests = [(name, source.digest) for name, source in pack.sources.items()]
        # A first bake has no report, by which a later one knows that it sees less. The key must be the same for both.
        seen_outputs = visible.digest_seen_by(plan.assignments.packs[number], report_entries={})
        packs.append([number, pack.bakers, digests, seen_outputs])
    return make_key("engine", digest_of_package("gpubake"), inputs.program.digest, settings_as_given(plan), packs)


def _check_paths(paths: list[str], packs: Collection[str], native_outputs: Collection[str]) -> None:
    """Raise `ValueError` unless each path is that of a file of its own, inside one of the packs."""
    taken = {path.lower() for path in native_outputs} | {folder.lower() for folder in ancestors_of(paths)}
    for path in paths:
        if pack_of(path) not in packs or "/" not in path or _UNFIT_NAME.search(f"/{path}/") or path.lower() in taken:
            raise ValueError(f"{path!r} is no output of a handed-over pack")
        taken.add(path.lower())


def fetch_run(use: CacheUse, key: str, packs: Collection[str], native_outputs: Collection[str]) -> EngineResults | None:
    """The run with a key, if the cache has it. `packs` are the names of the handed-over ones."""
    entry = use.cache.get(key)
    if entry is None:
        return None
    try:
        fields = entry.fields
        _check_paths(fields["paths"], packs, native_outputs)
        return EngineResults(
            contents=dict(zip(fields["paths"], entry.contents(), strict=True)),
            report_entries={name: dict(report_entry) for name, report_entry in fields["report"].items()},
            build_hash=os.fsencode(fields["buildHash"]) or None,
        )
    except MALFORMED_ENTRY:
        use.cache.note_damage()
        return None


def store_run(
    use: CacheUse, key: str, results: EngineResults, digests: Mapping[str, str], packs: Collection[str]
) -> int:
    """Store a run, if its contents have these digests and could be fetched again. This is an `Upload`."""
    paths = list(results.contents)
    try:
        _check_paths(paths, packs, native_outputs=())
    except ValueError:
        return 0
    if any(digest_of(content) != digests[path] for path, content in results.contents.items()):
        return 0
    fields = {"paths": paths, "report": results.report_entries, "buildHash": os.fsdecode(results.build_hash or b"")}
    return len(paths) if use.cache.put(key, fields, list(results.contents.values())) else 0
