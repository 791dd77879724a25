"""The sources of a small made-up engine, tagged as a real one's are."""

from tests.support.game import pack

CONFIG = pack("Metadata", "Metadata", "Scripts")
LIST = "Engine/BuildTools/cmake/stages/EngineSources.cmake"
KINDS, THINGS = "Engine/Source/Common/Kinds.h", "Engine/Source/Common/Things.h"
BAKER = "Engine/Source/Tools/MetadataBaker.cpp"

_KINDS = """#pragma once
// Prose that mentions ///@ ExportNothing is no tag.

///@ ExportEnum
enum class CritterStateAnim : uint16_t
{
    None = 0,
    Bare, // hands only, {no weapon}
    // Spear = 5,
    Staff = 0x10,
};

///@ ExportEnum
enum class Facing
{
    Nowhere = -1,
    Left = 0,
};

///@ ExportValueType Layout = ident-Owner+Facing-Way
struct Claim
{
};

///@ ExportValueType Name = ident Layout = int64-value
using ident_t = long;

///@ ExportRefType Client RefCounted Export = Stop
class Movie : public Counted
{
};

///@ ExportMethod
void Server_Game_Ring();
"""
_THINGS = """
///@ ExportEntity Game Host Guest Global
///@ ExportEntity Item Item ItemView HasProtos HasStatics

class EntityProperties
{
    ///@ ExportProperty Common Persistent
    FO_ENTITY_PROPERTY(ident_t, Keeper);
};

class ItemProperties : public EntityProperties
{
    ///@ MigrationRule Version 0 0 3
    ///@ ExportProperty Common Mutable PublicSync
    FO_ENTITY_PROPERTY(vector<int32_t>, Marks);
};

///@ ExportSettings Common
SETTING_GROUP(WorldSettings, virtual Base);
FIXED_SETTING(int32_t, World, Size, 10); // in hexes
SETTING_GROUP_END();

///@ ExportSettings Client
SETTING_GROUP(Sound, virtual Base)
SETTING(int32_t, Sound, Volume);
SETTING(int32_t, Sound, Size);
SETTING_GROUP_END(Sound);
"""


def engine_files(file_version=1):
    return {
        LIST: 'AppendList(FO_SOURCE_META_FILES\n  "${FO_ENGINE_ROOT}/Source/Common/Things.h" # (entities)\n'
        '  "${FO_ENGINE_ROOT}/Source/Common/Kinds.h")\n',
        KINDS: _KINDS,
        THINGS: _THINGS,
        "Engine/Source/Common/Version.h": f"constexpr uint16_t METADATA_FILE_VERSION = {file_version};",
        "Engine/Source/Common/EngineBase.cpp": 'RegisterProperty({"Common", "ident", "Keeper", "SharedProperty"});',
        "Engine/Source/Tests/Unlisted.h": "///@ Nonsense",
    }


def script(*tags):
    return "".join(f"///@ {tag}\n" for tag in tags)
