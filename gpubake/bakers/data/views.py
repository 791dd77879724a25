"""The views of the data bakers: on prototypes as sources and as baked, on resources and on script functions.

A job consults a view with a few *keys*, and is stale only when the *content* of one of those keys changes. A *resource*
is an output as the game sees it, named by its path inside its pack.

A bake with nothing to do imports this module, so the parsers are imported on first use.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from gpubake.bakers.data.outline import outline_of
from gpubake.bakers.resources import Resources
from gpubake.bakers.views import View
from gpubake.errors import BakeError, within
from gpubake.files.stamps import NO_STAMP, digest_of
from gpubake.project.sources import PackFiles, extension

if TYPE_CHECKING:
    from gpubake.bakers.data.script_functions import ScriptFunctionIndex
    from gpubake.formats.fopro import Prototypes

# For the engine's bakers, the extension of the resource that each extension of a source becomes. A baker that is not
# here, such as a game's own, is taken to keep the name of any source.
_RESOURCE_EXTENSIONS: dict[str, dict[str, str]] = {
    **{name: {} for name in ("Metadata", "Config", "Managed", "AngelScript", "Text", "ProtoText", "Proto", "Map")},
    "Effect": {"fofx": "fofx"},
    "ModelMesh": {"fbx": "fbx", "obj": "obj"},
    "ModelInfo": {"fo3d": "fo3d"},
    "Particle": {"spark": "spk", "efkproj": "efk"},
}


def _read_source(files: PackFiles, name: str) -> tuple[bytes, int]:
    """A source's content and stamp. An error names the source, which need not be the job's own."""
    try:
        return files.read_stamped(name)
    except BakeError as error:
        raise BakeError(f"{files.place(name)}: {error}") from None


class Outlines(View):
    """The prototypes in a pack's sources, without the placements of its maps.

    A key is an extension, and a job consults one at a time. Its content is the names of the sources that have that
    extension, and their outlines: their top-level sections.
    """

    is_of_pack = True

    def __init__(self, files: PackFiles, resources: Resources) -> None:
        super().__init__(files, resources)
        self._outlines: dict[str, dict[str, bytes]] = {}

    def outlines(self, extension: str) -> dict[str, bytes]:
        """The outline of each source with an extension, by the source's name."""
        if extension not in self._outlines:
            names = self.files.with_extension(extension).names
            self._outlines[extension] = {name: outline_of(*_read_source(self.files, name)) for name in names}
        return self._outlines[extension]

    def content(self, key: str) -> bytes:
        """The names, sizes and text of the outlines."""
        outlines = self.outlines(key)
        names_and_sizes = [(name, len(outline)) for name, outline in outlines.items()]
        return ascii(names_and_sizes).encode() + b"".join(outlines.values())

    def stamp(self, keys: Sequence[str]) -> int:
        """The stamp of all sources with the extension."""
        return self.files.with_extension(keys[0]).stamp

    def newest_date(self, keys: Sequence[str]) -> int:
        """The date of the newest source with the extension, in nanoseconds."""
        return self.files.with_extension(keys[0]).newest_date

    def describe(self, keys: Sequence[str]) -> str:
        """What has changed, for `--explain`."""
        return f"a prototype in a .{keys[0]} file"


class BakedPrototypes(View):
    """The baked prototypes of all packs.

    A key is a type, a space and a name, such as "Item Lamp". Its content stands for that prototype's baked properties,
    for the server and the client. A side is "Server" or "Client".
    """

    def __init__(self, files: PackFiles, resources: Resources) -> None:
        super().__init__(files, resources)
        packs = dict(resources.packs_of("Proto"))
        self._outputs_by_side = {
            side: [f"{pack}/{pack}.fopro-bin-{side.lower()}" for pack in packs] for side in ("Server", "Client")
        }
        self._prototypes_by_side: dict[str, Prototypes] = {}
        self._contents: dict[str, bytes] = {}

    def _load(self, side: str) -> "Prototypes":
        """Read and join the outputs of every pack's Proto baker."""
        from gpubake.formats.fopro import Prototypes, read_prototypes

        strings: list[bytes] = []
        records_by_type: dict[str, dict[str, bytes]] = {}
        for path in self._outputs_by_side[side]:
            with within(path):
                content = self.resources.read_output(path)
                if content is None:
                    continue
                prototypes = read_prototypes(content)
                strings += prototypes.strings
                for type_name, records in prototypes.records.items():
                    known = records_by_type.setdefault(type_name, {})
                    duplicates = known.keys() & records.keys()
                    if duplicates:
                        raise BakeError(
                            f"an earlier pack has the {type_name} {min(duplicates)} too, and the engine takes only one"
                        )
                    known.update(records)
        return Prototypes(strings, records_by_type)

    def side(self, side: str) -> "Prototypes":
        """The prototypes of all packs, as one side gets them. Raises `BakeError` if two packs have the same one."""
        if side not in self._prototypes_by_side:
            self._prototypes_by_side[side] = self._load(side)
        return self._prototypes_by_side[side]

    def property_record(self, side: str, key: str) -> bytes:
        """One prototype's properties, as `decode_record` reads them. Empty if there is no such prototype."""
        type_name, _, name = key.partition(" ")
        return self.side(side).records.get(type_name, {}).get(name, b"")

    def content(self, key: str) -> bytes:
        """A digest of the prototype's properties on both sides. Empty if there is no such prototype."""
        if key not in self._contents:
            records = self.property_record("Server", key) + self.property_record("Client", key)
            self._contents[key] = digest_of(records).encode() if records else b""
        return self._contents[key]

    @cached_property
    def _stamp(self) -> int:
        paths = [path for paths in self._outputs_by_side.values() for path in paths]
        return self.stamp_of_outputs(paths)

    def stamp(self, keys: Sequence[str]) -> int:
        """A stamp of all baked prototypes, whatever the keys."""
        return self._stamp

    def describe(self, keys: Sequence[str]) -> str:
        """What has changed, for `--explain`."""
        return "a prototype that it uses"


def _expected_resources(baker: str, files: PackFiles) -> Iterator[str]:
    """The paths of the resources that one of the engine's bakers will make of a pack's sources."""
    if baker not in _RESOURCE_EXTENSIONS:
        yield from files.stats
        if baker == "Image":  # it gives critters names in lower case
            yield from map(str.lower, files.stats)
        return
    for old, new in _RESOURCE_EXTENSIONS[baker].items():
        for name in files.stats:
            if extension(name) == old:
                yield name if new == old else name[: -len(old)] + new


class ResourceNames(View):
    """Which resources the game will have. A key is a path, and its content is why the game would not find it."""

    @cached_property
    def _baked(self) -> set[str]:
        return {path.partition("/")[2] for path in self.resources.outputs()}

    @cached_property
    def _expected(self) -> set[str]:
        """The resources of bakers that gpubake does not run. They are baked later, so their sources stand for them."""
        expected = set[str]()
        for work in self.resources.foreign_work():
            for baker in work.bakers:
                expected.update(_expected_resources(baker, work.files))
        return expected

    def content(self, key: str) -> bytes:
        """The text of an error. Empty if the game will have the resource."""
        return b"" if key in self._baked or key in self._expected else b"no pack has that resource"

    def describe(self, keys: Sequence[str]) -> str:
        """What has changed, for `--explain`."""
        return "which of its resources there are"


class ScriptFunctions(View):
    """The functions in the game's scripts.

    A property that names a function has a `ScriptFuncType`, which stands for the signature that the function must have.
    A key is such a type, a space and a function's name. Its content is why the function does not suit that type.
    """

    def __init__(self, files: PackFiles, resources: Resources) -> None:
        super().__init__(files, resources)
        self._script_packs = [files for _, files in resources.packs_of("AngelScript")]
        self._has_managed_scripts = bool(resources.packs_of("Managed"))

    @cached_property
    def _scripts(self) -> "ScriptFunctionIndex":
        from gpubake.bakers.data.script_functions import ScriptFunctionIndex

        texts = []
        for files in self._script_packs:
            for name in files.with_extension("fos").names:
                text, _ = _read_source(files, name)
                texts.append(text)
        return ScriptFunctionIndex(texts)

    def content(self, key: str) -> bytes:
        """The text of an error. Empty if the function is there, and has the right signature."""
        function_type, _, name = key.partition(" ")
        fault = self._scripts.fault(function_type, name, self._has_managed_scripts)
        return b"" if fault is None else fault.encode("utf-8", "surrogateescape")

    def stamp(self, keys: Sequence[str]) -> int:
        """A stamp of all scripts, whatever the keys."""
        stamps = [files.with_extension("fos").stamp for files in self._script_packs]
        return NO_STAMP if NO_STAMP in stamps else hash((self._has_managed_scripts, *stamps))

    def describe(self, keys: Sequence[str]) -> str:
        """What has changed, for `--explain`."""
        return "a script function that it names"
