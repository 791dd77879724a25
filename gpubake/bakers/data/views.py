"""What the data bakers depend on in part: the tops of source files, baked prototypes, resources, script functions."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from gpubake.bakers.data.outline import outline_of
from gpubake.bakers.views import Others, View
from gpubake.errors import BakeError, within
from gpubake.files.stamps import digest_of
from gpubake.project.sources import PackFiles, extension

if TYPE_CHECKING:
    from gpubake.bakers.data.functions import Scripts
    from gpubake.formats.fopro import Prototypes

# Of the engine's bakers: the extension of each kind of source, and of its output. The rest, and a game's own, take any.
_MAKES: dict[str, dict[str, str]] = {
    **{name: {} for name in ("Metadata", "Config", "Managed", "AngelScript", "Text", "ProtoText", "Proto", "Map")},
    "Effect": {"fofx": "fofx"},
    "ModelMesh": {"fbx": "fbx", "obj": "obj"},
    "ModelInfo": {"fo3d": "fo3d"},
    "Particle": {"spark": "spk", "efkproj": "efk"},
}


def _read(files: PackFiles, name: str) -> tuple[bytes, int]:
    try:
        return files.read(name)
    except BakeError as error:
        raise BakeError(f"{files.place(name)}: {error}") from None


class Outlines(View):
    """A key is an extension. It stands for the names of the pack's files that have it, and their top-level sections."""

    is_of_pack = True

    def __init__(self, files: PackFiles, others: Others) -> None:
        super().__init__(files, others)
        self._outlines: dict[str, dict[str, bytes]] = {}

    def stamp(self, keys: Sequence[str]) -> int:
        return self.files.of_kind(keys[0]).stamp

    def newest(self, keys: Sequence[str]) -> int:
        return self.files.of_kind(keys[0]).newest

    def outlines(self, kind: str) -> dict[str, bytes]:
        if kind not in self._outlines:
            names = self.files.of_kind(kind).names
            self._outlines[kind] = {name: outline_of(*_read(self.files, name)) for name in names}
        return self._outlines[kind]

    def content(self, key: str) -> bytes:
        outlines = self.outlines(key)
        return b"%a%s" % ([(name, len(data)) for name, data in outlines.items()], b"".join(outlines.values()))

    def subject(self, keys: Sequence[str]) -> str:
        return f"a prototype in a .{keys[0]} file"


class Records(View):
    """A key is a type, a space and a name. It stands for that prototype as baked, for the server and the client."""

    def __init__(self, files: PackFiles, others: Others) -> None:
        super().__init__(files, others)
        self._paths = {
            side: [f"{pack}/{pack}.fopro-bin-{side.lower()}" for pack in dict(others.packs_of("Proto"))]
            for side in ("Server", "Client")
        }
        self._sides: dict[str, Prototypes] = {}
        self._digests: dict[str, bytes] = {}

    @cached_property
    def _stamp(self) -> int:
        digests = [self.others.digest(path) for paths in self._paths.values() for path in paths]
        return hash(tuple(int(digest or "0", 16) for digest in digests))

    def stamp(self, keys: Sequence[str]) -> int:
        return self._stamp

    def _load(self, side: str) -> "Prototypes":
        from gpubake.formats.fopro import Prototypes, read_prototypes

        strings, records = list[bytes](), dict[str, dict[str, bytes]]()
        for path in self._paths[side]:
            with within(path):
                if (data := self.others.answer(path)) is None:
                    continue
                strings += (own := read_prototypes(data)).strings
                for kind, named in own.records.items():
                    if twice := records.setdefault(kind, {}).keys() & named.keys():
                        raise BakeError(
                            f"an earlier pack has the {kind} {min(twice)} too, and the engine takes only one"
                        )
                    records[kind] |= named
        return Prototypes(strings, records)

    def side(self, side: str) -> "Prototypes":
        """Of all packs."""
        if side not in self._sides:
            self._sides[side] = self._load(side)
        return self._sides[side]

    def record(self, side: str, key: str) -> bytes:
        """Empty if there is none."""
        kind, _, name = key.partition(" ")
        return self.side(side).records.get(kind, {}).get(name, b"")

    def content(self, key: str) -> bytes:
        if key not in self._digests:
            records = self.record("Server", key) + self.record("Client", key)
            self._digests[key] = records and digest_of(records).encode()
        return self._digests[key]

    def subject(self, keys: Sequence[str]) -> str:
        return "a prototype that it uses"


class ResourceNames(View):
    """A key is a path, and stands for why the game would not find it."""

    @cached_property
    def _baked(self) -> set[str]:
        return {path.partition("/")[2] for path in self.others.outputs()}

    @cached_property
    def _promised(self) -> set[str]:
        """Whoever else runs a baker does so later, so a source must stand for its output."""
        promised = set[str]()
        for bakers, files in self.others.foreign_work():
            for baker in bakers:
                if (makes := _MAKES.get(baker)) is None:
                    promised.update(files.stats, map(str.lower, files.stats if baker == "Image" else ()))
                    continue
                for name in files.stats if makes else ():
                    if (kind := extension(name)) in makes:
                        promised.add(name if makes[kind] == kind else name[: -len(kind)] + makes[kind])
        return promised

    def content(self, key: str) -> bytes:
        return b"" if key in self._baked or key in self._promised else b"no pack has that resource"

    def subject(self, keys: Sequence[str]) -> str:
        return "which of its resources there are"


class Functions(View):
    """A key is a `ScriptFuncType`, a space and a function's name. It stands for why that function will not do."""

    def __init__(self, files: PackFiles, others: Others) -> None:
        super().__init__(files, others)
        self._packs, self._has_others = (
            [files for _, files in others.packs_of("AngelScript")],
            bool(others.packs_of("Managed")),
        )

    def stamp(self, keys: Sequence[str]) -> int:
        stamps = [files.of_kind("fos").stamp for files in self._packs]
        return hash((self._has_others, *stamps)) if all(stamps) else 0

    @cached_property
    def _scripts(self) -> "Scripts":
        from gpubake.bakers.data.functions import Scripts

        return Scripts([_read(files, name)[0] for files in self._packs for name in files.of_kind("fos").names])

    def content(self, key: str) -> bytes:
        kind, _, name = key.partition(" ")
        return self._scripts.fault(kind, name, self._has_others).encode("utf-8", "surrogateescape")

    def subject(self, keys: Sequence[str]) -> str:
        return "a script function that it names"
