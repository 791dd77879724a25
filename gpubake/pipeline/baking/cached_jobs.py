"""Fetches the outputs of native jobs from the shared cache, and stores those that had to be baked.

An entry is for a *group*: the stale jobs of one step that have one source, such as the two sides of a map. They share
their work, so a part of them would save nothing.

A job tells what it reads only by running. So an entry lists its dependencies, and is used only if each has the same
content here. Its key cannot hold those, and entries with other dependencies form a *chain*:

    first key = digest of the recipe, the jobs, and the content of their source
    next key  = digest of this key, and of what this entry's dependencies find here

A group follows its chain to an entry that fits, or else to a free key, under which it is stored once it is baked. So no
entry is ever edited, and most groups take one request.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from platform import machine
from typing import Any, NamedTuple

from gpubake.bakers.base import Baked, Job
from gpubake.bakers.dependencies import DEPENDENCY_TYPES, Dependency, without_stamp
from gpubake.bakers.reader import Reader
from gpubake.bakers.resources import UNSTEADY
from gpubake.bakers.views import Views
from gpubake.cache.entries import CacheEntry
from gpubake.cache.shared import MALFORMED_ENTRY, make_key
from gpubake.files.stamps import digest_of, read_file
from gpubake.pipeline.baking.cache_use import CacheUse
from gpubake.pipeline.baking.result_fields import ResultFields
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.planning.plan import Step

_MAX_CHAIN_LENGTH = 8  # its last entry is replaced


class _MissedGroup(NamedTuple):
    """A group that the cache lacks, and may have."""

    step: Step
    jobs: list[Job]
    key: str
    recipe: str  # as it was for the key
    fields_by_output: dict[str, str]  # the `ResultFields` of each job that has been baked, as JSON


def _encode_dependencies(dependencies: Sequence[Dependency]) -> list[list[Any]]:
    return [[type(dependency).__name__, *without_stamp(dependency)] for dependency in dependencies]


def _first_key(step: Step, jobs: list[Job], recipe: str) -> str:
    source = jobs[0].source
    source_digest = step.files.stamped_digest(source).digest if source in step.files.stats else None
    platform = [sys.platform, machine()] if step.baker.follows_platform else None
    return make_key(recipe, platform, step.baker_name, step.pack, jobs, source_digest)


class CachedJobs:
    """The cache's part in the native jobs of one bake. With `is_forced`, it fetches nothing, and stores all anew."""

    def __init__(self, use: CacheUse, tree: OutputTree, is_forced: bool) -> None:
        self.use = use
        self._tree = tree
        self._is_forced = is_forced
        self._missed_by_path: dict[str, _MissedGroup] = {}  # by the `<Pack>/<path>` of each job's output

    # Fetching.

    def fetch(self, views: Views, step: Step, readers: dict[Job, Reader]) -> Iterator[Baked]:
        """Yield a result for each job in `readers` that the cache has. Threads may call this at once."""
        recipe = step.recipe.text()
        for _, group in groupby(list(readers), key=lambda job: job.source):
            if not self.use.cache.can_read:
                return
            yield from self._fetch_group(step, list(group), recipe, views, readers)

    def _fetch_group(
        self, step: Step, jobs: list[Job], recipe: str, views: Views, readers: Mapping[Job, Reader]
    ) -> list[Baked]:
        """Follow a group's chain. If no entry fits, note the group as missed, and return nothing."""
        key = _first_key(step, jobs, recipe)
        for length in range(1, _MAX_CHAIN_LENGTH + 1):
            entry = self.use.cache.get(key)
            if entry is None:
                break
            try:
                stored = entry.fields["dependencies"]
                observed = [
                    DEPENDENCY_TYPES[kind](*fields).observe_again(step.files, views) for kind, *fields in stored
                ]
                found_here = _encode_dependencies(observed)
                if found_here == stored and not self._is_forced:
                    return self._adopt(entry, step, jobs, observed, readers)
            except MALFORMED_ENTRY:
                self.use.cache.note_damage()
                break
            if found_here == stored or length == _MAX_CHAIN_LENGTH:
                break
            key = make_key(key, found_here)

        paths = [step.path_of(job) for job in jobs]
        if all(map(self.use.may_store, paths)):
            missed = _MissedGroup(step, jobs, key, recipe, {})
            self._missed_by_path |= dict.fromkeys(paths, missed)
            self.use.uploads.append(partial(self._store, missed))
        return []

    @staticmethod
    def _adopt(
        entry: CacheEntry, step: Step, jobs: list[Job], dependencies: list[Dependency], readers: Mapping[Job, Reader]
    ) -> list[Baked]:
        """The results in an entry that fits. The outputs' names come from the jobs, so an entry can name no path."""
        all_fields = [ResultFields(*fields) for fields in entry.fields["results"]]
        results = [
            Baked(
                job, content, fields.counters, fields.histograms, fields.entry, step.baker.facts_from_json(fields.facts)
            )
            for job, content, fields in zip(jobs, entry.contents(), all_fields, strict=True)
        ]
        for job, fields in zip(jobs, all_fields, strict=True):
            for name, text in fields.warnings:
                readers[job].warn(name, text)
        for job in jobs:
            readers[job].adopt_dependencies(dependencies)
        return results

    # Storing.

    def missed_among(self, paths: Iterable[str]) -> set[str]:
        """Those of some outputs, by `<Pack>/<path>`, that are to be stored once they are baked."""
        return {path for path in paths if path in self._missed_by_path}

    def note_baked(self, fields_by_path: Mapping[str, str]) -> None:
        """Take in what `encode_result_fields` has given in a worker, by each output's `<Pack>/<path>`."""
        for path, fields in fields_by_path.items():
            self._missed_by_path[path].fields_by_output[path] = fields

    def _store(self, missed: _MissedGroup) -> int:
        """Store a group from the output tree, if all its jobs have succeeded. This is an `Upload`."""
        paths = [missed.step.path_of(job) for job in missed.jobs]
        if len(missed.fields_by_output) < len(paths) or not self.use.cache.can_write:
            return 0
        records = [self._tree.journal.records[path] for path in paths]
        dependencies = _encode_dependencies([dependency for record in records for dependency in record.dependencies])
        distinct_dependencies = list(dict.fromkeys(map(tuple, dependencies)))
        try:
            contents = [read_file(f"{self._tree.root}/{path}") for path in paths]
        except OSError:
            return 0

        # A source or an output may have been edited meanwhile, or the baker may have read a setting that the key lacks.
        is_trustworthy = (
            all(UNSTEADY not in dependency for dependency in distinct_dependencies)
            and all(record.recipe == missed.recipe for record in records)
            and all(digest_of(content) == record.digest for content, record in zip(contents, records, strict=True))
        )
        fields = {
            "dependencies": distinct_dependencies,
            "results": [json.loads(missed.fields_by_output[path]) for path in paths],
        }
        return len(paths) if is_trustworthy and self.use.cache.put(missed.key, fields, contents) else 0
