"""A small game on the made-up engine, with the five data bakers, and ways to read what they made."""

from gpubake.formats.fomap import read_map
from gpubake.formats.fometa import read_metadata
from gpubake.formats.fopro import read_prototypes
from gpubake.formats.property_record import decode_record
from gpubake.formats.text_pack import read_texts
from gpubake.metadata.engine_sources import EngineSources
from gpubake.project.loading import load_project
from gpubake.properties.schema import Schema
from tests.support import natives
from tests.support.game import Game, pack

SETTINGS = """World.Size = 10
Sound.Volume = 3
Sound.Size = 0
Baking.BakeLanguages = engl germ
Baking.ProtoFileExtensions = fopro fomap
Baking.RawCopyFileExtensions = icon
"""
PACKS = (
    natives.CONFIG
    + pack("Configs", "Config", "", "ServerOnly = True\n")
    + pack("Art", "RawCopy")
    + pack("Protos", "Proto", "Content Maps")
    + pack("Texts", "ProtoText", "Content Maps")
    + pack("Maps", "Map")
)
ENTITIES = """
///@ ExportEntity Critter Critter CritterView HasProtos
///@ ExportEntity Map Map MapView HasProtos
///@ ExportEntity Location Location LocationView HasProtos

///@ ExportValueType Layout = int16-x+int16-y
struct mpos
{
};

class ItemProperties
{
    ///@ ExportProperty Common Mutable PublicSync Persistent
    FO_ENTITY_PROPERTY(mpos, Hex);
    ///@ ExportProperty Common Persistent
    FO_ENTITY_PROPERTY(bool, Static);
    ///@ ExportProperty Server Mutable Persistent
    FO_ENTITY_PROPERTY(bool, Hidden);
    ///@ ExportProperty Common Mutable PublicSync Persistent Resource
    FO_ENTITY_PROPERTY(hstring, PicMap);
    ///@ ExportProperty Server Mutable Persistent ScriptFuncType = ItemInit
    FO_ENTITY_PROPERTY(hstring, InitScript);
    ///@ ExportProperty Server Persistent ScriptFuncType = ItemTrigger
    FO_ENTITY_PROPERTY(hstring, TriggerScript);
};

class CritterProperties
{
    ///@ ExportProperty Common Mutable NoSync Persistent
    FO_ENTITY_PROPERTY(mpos, Hex);
};
"""
TAGS = (
    "Enum Metal Tin",
    "Enum Metal Iron = 5",
    "Enum Mood Grim = -3",
    "Enum Mood Calm = 0",
    "Enum Rank Novice = 0",
    "Enum Rank Elder = 300",
    "FixedType Common Recipe",
    "Entity Common Guild HasProtos",
    "ValueType Common Span Layout = int16-Low + int16-High",
    "ValueType Common Blow Layout = int32-Force + float32-Arc",
    "RefType Common Bill",
    "Property Bill Common int32 Total",
    "Property Bill Common string Note",
    "Property Bill Common int64[] Parts",
    "Property Item Common int32 Price Mutable PublicSync Persistent",
    "Property Item Common string Motto",
    "Property Item Common hstring Tag",
    "Property Item Server hstring Secret",
    "Property Item Client uint8 Shine",
    "Property Item Common ProtoItem Spare",
    "Property Critter Common int32 Health Mutable OwnerSync Persistent",
    "Property Recipe Common int32 Hours",
)


def u32(*numbers):
    return b"".join(number.to_bytes(4, "little", signed=number < 0) for number in numbers)


def section(header, **entries):
    """`_Name` stands for `$Name`."""
    return f"[{header}]\n" + "".join(f"{key.replace('_', '$', 1)} = {value}\n" for key, value in entries.items())


def item(name, **entries):
    return section("ProtoItem", _Name=name, **entries)


def placed(kind, ident, proto, **entries):
    return section(f"$Name/{kind}", _Id=ident, _Proto=proto, **entries)


class World(Game):
    def __init__(self, root, profile="2026.08"):
        super().__init__(root)
        self.version = {"2026.08": 1, "2026.10": 5}[profile]
        files = natives.engine_files(self.version)
        files[natives.THINGS] += ENTITIES
        files["Engine/Source/Common/Settings.cpp"] = '_appliedSettings.emplace("Sound.Size");'
        self.write({**files, "Game.fomain": SETTINGS + PACKS, "Art/box.icon": "box"})
        self.write({"Content/empty.fopro": "", "Maps/empty.fomap": ""})
        self.declare()

    def declare(self, *tags):
        self.write({"Scripts/Types.fos": natives.script(*TAGS, *tags)})

    def faults(self, files=(), **options):
        self.write(dict(files))
        return [
            failure.replace("\\", "/").replace(f"{self.root.as_posix()}/", "")
            for failure in self.try_bake(**options).failures
        ]

    def schema(self, side):
        built_ins = EngineSources(load_project(self.root).settings.folders, self.version).built_ins
        sections = read_metadata(self.tree()[f"Metadata/Metadata.fometa-{side}"]).sections
        return Schema(side.title(), built_ins, sections)

    def owner(self, kind, side):
        return self.schema(side).owner(kind)

    def named(self, values, kind, side):
        """The bytes of each property that is not empty or 0."""
        found = {}
        for prop in self.owner(kind, side).stored_properties:
            if prop.shape.is_plain:
                data = values.plain[prop.place : prop.place + prop.shape.base.size]
                is_set = any(data)
            else:
                data = values.slots.get(prop.place, b"")
                is_set = bool(data)
            if is_set:
                found[prop.name] = data
        return found

    def prototypes(self, side="server"):
        return read_prototypes(self.tree()[f"Protos/Protos.fopro-bin-{side}"])

    def values(self, name, side="server", kind="Item"):
        return self.named(decode_record(self.prototypes(side).records[kind][name]), kind, side)

    def map(self, name, side="server"):
        return read_map(self.tree()[f"Maps/{name}.fomap-bin-{side}"], 2 if side == "server" else 1)

    def texts(self, name, language):
        entries = read_texts(self.tree()[f"Texts/Texts.{name}.{language}.fotxt-bin"])
        assert {entry.text_pack.decode() for entry in entries} <= {name}
        return sorted((b" ".join(keys).decode().strip(), text.decode()) for _, *keys, text in entries)

    def config(self, name="(Root)", side="server"):
        return self.tree()[f"Configs/{name}.fomain-{side}"].decode().splitlines()
