"""From the tags of a pack's scripts to the metadata of each side."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from gpubake.errors import BakeError
from gpubake.formats.fometa import MAX_PART, Metadata
from gpubake.metadata.built_ins import BuiltIns
from gpubake.metadata.declarations import KINDS, Declaration, Dialect, declare
from gpubake.metadata.registry import NeedsSources, Registry
from gpubake.metadata.tags import Tag, read_tags
from gpubake.metadata.types import SIDES

_FNV_BASIS, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3


def version_of(tags: Iterable[Tag]) -> str:
    """FNV-1a of every tag, kind by kind, with its length before each part."""
    parts = [
        part for tag in sorted(tags, key=attrgetter("kind")) for part in (tag.kind, str(len(tag.words)), *tag.words)
    ]
    pieces = {part: b"%d:%s" % (len(data := part.encode("utf-8", "surrogateescape")), data) for part in set(parts)}
    state = _FNV_BASIS
    for part in parts:  # a large game has 0.2 MB of them, which take less time than loading the compiled loop
        for byte in pieces[part]:
            state = (state ^ byte) * _FNV_PRIME & 0xFFFFFFFFFFFFFFFF
    return f"{state:016x}"


class _ScriptFaults:
    """Each is told once, with the sides that it concerns unless all have it."""

    def __init__(self) -> None:
        self._sides: dict[tuple[str, int, str], list[str]] = {}
        self._unsettled: set[tuple[str, int, str]] = set()

    def add(self, file: str, line: int, error: BakeError, side: str = "") -> None:
        if isinstance(error, NeedsSources):
            self._unsettled.add((file, line, str(error)))
        else:
            self._sides.setdefault((file, line, str(error)), []).extend([side] if side else SIDES)

    def check(self, absence: str) -> None:
        lines = [
            f"{file}{f':{line}' if line else ''}: {cause}"
            + ("" if set(sides) == set(SIDES) else f" (for the {' and the '.join(sides).lower()})")
            for (file, line, cause), sides in sorted(self._sides.items())
        ]
        if self._unsettled:
            (file, line, cause), others = min(self._unsettled), len({fault[:2] for fault in self._unsettled}) - 1
            lines.append(f"{file}:{line}: {cause}{f' (and so for {others} more)' if others else ''}; {absence}")
        if lines:
            raise BakeError("\n  ".join(["its tags cannot be baked:", *lines]))


def compile_scripts(
    names: Iterable[str],
    read: Callable[[str], bytes],
    file_version: int,
    built_ins: BuiltIns | None,
    configured: Callable[[str], str],
    absence: str,
) -> dict[str, Metadata]:
    """Raises `BakeError` with every fault. `absence` is the remedy for having no `built_ins`."""
    faults, tags = _ScriptFaults(), list[Tag]()
    for name in names:
        try:
            tags += read_tags(name, read(name))
        except BakeError as error:
            faults.add(name, 0, error)

    dialect = Dialect(file_version, file_version > 1 and (built_ins.migration_actions if built_ins else None))
    declarations: dict[str, list[Declaration]] = {kind: [] for kind in KINDS}
    for tag in tags:
        try:
            if tag.end - tag.start > MAX_PART:
                raise BakeError(f"the tag has {tag.end - tag.start:,} bytes, past the limit of {MAX_PART:,}")
            declaration = declare(tag, dialect)
            declarations[tag.kind].append(declaration)
        except BakeError as error:
            faults.add(tag.file, tag.line, error)

    registries = {side: Registry(side, built_ins, configured if file_version > 1 else None) for side in SIDES}
    for side, registry in registries.items():
        for declaration, refusal in registry.register(declarations):
            faults.add(declaration.tag.file, declaration.tag.line, refusal, side)
    faults.check(absence)
    version = version_of(tags)
    return {side: Metadata(file_version, version, registry.sections) for side, registry in registries.items()}
