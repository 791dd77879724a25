"""The record of the last run of the engine's baker that succeeded: what it could read, and what it made.

It lies in the output tree's `.gpubake/handover` as one *block*: plain data with a version and a checksum. If it is
lost, the engine's baker runs again.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gpubake.pipeline.output_tree.blocks import encode_block, read_blocks
from gpubake.project.mounts import STATE_FOLDER
from gpubake.project.sources import StampedDigest

_VERSION = 1


class WatchedSource(NamedTuple):
    """A source that the engine's baker can read."""

    stamp: int
    digest: str
    date: int  # of its last change, in nanoseconds, if the outputs depend on that; else 0


class PackInputs(NamedTuple):
    """All that the handed-over bakers of one pack can read, besides the settings."""

    bakers: list[str]
    mount_paths: list[str]  # the real paths of its input folders and archives. Compiled scripts embed them
    seen_outputs: str  # a digest of what they can learn of other bakers' outputs
    sources: dict[str, WatchedSource]  # by name


class EngineInputs(NamedTuple):
    """All that decides the outputs of the engine's baker."""

    program: StampedDigest  # of the baker's executable
    settings: str  # a digest
    packs: dict[int, PackInputs]  # by the pack's number in the project, since two packs may have one name


class HandoverRecord(NamedTuple):
    """The inputs and the results of one run."""

    inputs: EngineInputs
    outputs: dict[str, str]  # the digest of each, by its `<Pack>/<path>`
    report_entries: dict[str, Any]  # for the report of a bake that need not start the engine's baker
    build_hash: bytes | None  # marks a complete output tree as baked for one build of the engine

    def encode(self) -> bytes:
        """The content of the file."""
        packs = {
            number: pack._asdict() | {"sources": {name: tuple(source) for name, source in pack.sources.items()}}
            for number, pack in self.inputs.packs.items()
        }
        inputs = {"program": tuple(self.inputs.program), "settings": self.inputs.settings, "packs": packs}
        return encode_block(_VERSION, self._asdict() | {"inputs": inputs})


def _decode(stored: dict[str, Any]) -> HandoverRecord:
    inputs = stored["inputs"]
    packs = {}
    for number, pack in inputs["packs"].items():
        sources = {name: WatchedSource(*fields) for name, fields in pack["sources"].items()}
        packs[number] = PackInputs(**pack)._replace(sources=sources)
    decoded = EngineInputs(StampedDigest(*inputs["program"]), inputs["settings"], packs)
    return HandoverRecord(**stored)._replace(inputs=decoded)


def handover_record_path(root: Path) -> Path:
    """Where the record of the output tree at `root` lies."""
    return root / STATE_FOLDER / "handover"


def read_handover_record(root: Path) -> HandoverRecord | None:
    """The record of the output tree at `root`. None if it has none that is sound."""
    with suppress(OSError):
        for block in read_blocks(handover_record_path(root).read_bytes()):
            if block.version == _VERSION:
                return _decode(block.data)
    return None
