"""What the engine's bakers read, in records like a job's. Where that is not known, they count as reading all."""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from gpubake.files.stamps import digest_of, source_stat, status_of_path
from gpubake.pipeline.disk import NOT_A_FILE, pack_of
from gpubake.pipeline.foreign import extensions_read_by
from gpubake.pipeline.journal import Read, Record
from gpubake.pipeline.recipe import FAILED
from gpubake.pipeline.report import Json
from gpubake.pipeline.roster import Duty, suppliers
from gpubake.pipeline.tree import Tree
from gpubake.project.model import Project
from gpubake.project.profile import LAST_ORDER
from gpubake.project.sources import PackFiles, extension

SETUP = ".engine/"
"""In the journal: the program and the settings, with what came of them as the entry. After it, each pack's inputs."""

_OUTPUT_EXTENSIONS = {
    "Metadata": {"fometa-server", "fometa-client", "fometa-mapper"},
    "Proto": {"fopro-bin-server", "fopro-bin-client"},
    "ModelMesh": {"fbx", "obj"},
}
_ASK_FOR_NAMES = {"ModelInfo", "Proto", "Map"}  # they check that the resources which they refer to are baked


def _games_own(duty: Duty, project: Project) -> list[str]:
    return [name for name in duty.handed if name not in project.profile.baker_orders]


def looks_at_outputs(duty: Duty, project: Project) -> bool:
    return bool(_games_own(duty, project)) or not _ASK_FOR_NAMES.isdisjoint(duty.handed)


def seen_digest(duty: Duty, project: Project, tree: Tree, shown: list[str], entries: Mapping[str, Json]) -> str:
    """Of the outputs that a pack's bakers look at. The engine's `entries` tell the orders of the game's own."""
    orders = [entries.get(f"/{name}", {}).get("order", LAST_ORDER + 1) for name in _games_own(duty, project)]
    records, last = tree.journal.records, max(orders, default=0)
    earlier = [path for path in shown if path not in records or records[path].order < last] if orders else []
    names = [] if _ASK_FOR_NAMES.isdisjoint(duty.handed) else shown
    return outputs_digest(tree, earlier) + digest_of(json.dumps(names).encode())


def opened_by(handed: Iterable[str], project: Project, paths: Iterable[str]) -> list[str]:
    """The outputs among `paths` whose content goes into those of some handed bakers."""
    makers = {maker for name in handed for maker in suppliers(name, project.profile)}
    kinds = tuple(f".{kind}" for maker in makers for kind in _OUTPUT_EXTENSIONS[maker])
    return [path for path in paths if path.lower().endswith(kinds)] if kinds else []


def other_outputs(tree: Tree, duties: list[Duty]) -> list[str]:
    """All in the tree that the engine's bakers may look at, and will not make themselves."""
    handed: dict[str, set[str]] = {}
    for duty in duties:
        handed.setdefault(duty.pack.name, set()).update(duty.handed)

    def is_shown(path: str, bakers: set[str]) -> bool:
        record = tree.journal.records.get(path)
        if record and record.recipe == FAILED:
            return False
        return record.order <= LAST_ORDER and record.baker not in bakers if record and record.recipe else not bakers

    files = ((path, pack_of(path)) for path, stat in tree.found.items() if stat is not NOT_A_FILE)
    return sorted(path for path, pack in files if pack in handed and is_shown(path, handed[pack]))


def outputs_digest(tree: Tree, paths: Iterable[str]) -> str:
    records = tree.journal.records
    seen = [[p, records[p].digest if p in records else tree.found[p][:2]] for p in paths]
    return digest_of(json.dumps(seen).encode())


def watched_files(duty: Duty, files: PackFiles, project: Project, log_name: str) -> tuple[PackFiles, list[str]]:
    """The files that a pack's handed bakers can read, but for the log that the engine leaves in the project."""
    if "Particle" in duty.handed:  # it goes to the disk for what an effect refers to, past the pack's patterns
        files = PackFiles(files.mounts)
    kinds = [extensions_read_by(name, project) for name in duty.handed]
    if None in kinds:
        return files, [name for name in files.stats if name.rpartition("/")[2] != log_name]
    wanted = {kind for own in kinds for kind in own or ()}
    return files, [name for name in files.stats if extension(name) in wanted]


def current_reads(files: PackFiles, names: Collection[str], before: Record | None) -> Iterator[Read]:
    """A file is read only if its stamp is not the one in `before`."""
    known = {read[0]: read for read in before.reads} if before else {}
    dated = any(extension(name) == "efkproj" for name in names)  # the engine's notes on those hold the inputs' dates
    for name in sorted(names):
        _, modified, stamp = files.stats[name]
        if stamp and name in known and known[name][1] == stamp:
            yield known[name]
        else:
            stamp, digest = files.digest(name)
            yield name, stamp, f"{digest} {modified}" if dated else digest


def program_read(program: Path, before: Record | None) -> Read:
    stamp = source_stat(status_of_path(program), 0, time.time_ns())[2]
    if stamp and before and before.reads[0][1] == stamp:
        return before.reads[0]
    from hashlib import file_digest

    from xxhash import xxh3_128

    with program.open("rb") as file:
        return "the engine's baker", stamp, file_digest(file, xxh3_128).hexdigest()


def what_changed(before: Record | None, now: Record) -> str | None:
    if before is None:
        return "it is new"
    old, new = ({name: digest for name, _, digest in record.reads} for record in (before, now))
    for name in new | old if old != new else ():
        if old.get(name) != new.get(name):
            return f"{name} {'is new' if name not in old else 'changed' if name in new else 'is gone'}"
    if (before.baker, before.source) != (now.baker, now.source):
        return "the config changed"
    return "other bakers' outputs changed" if before.argument != now.argument else None
