"""`gpubake inspect FILE`: checks a resource pack or a baked file, and says what it holds."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from gpubake.cli.options import counted, printable
from gpubake.errors import BakeError, within


def _show_pack(path: Path, as_json: bool) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from gpubake.devices import default_threads
    from gpubake.packing.archive import read_archive

    with ThreadPoolExecutor(default_threads()) as pool:
        kind, hashes, entries = read_archive(path, pool)
    if as_json:
        files = [{"path": e.path, "size": e.size, "storedSize": e.stored, "deflated": e.deflated} for e in entries]
        print(json.dumps({"kind": kind, **hashes, "files": files}, indent=2))
        return
    print(f"{path}: a sound {kind} pack of {counted(len(entries), 'file')}")
    print(*(f"{name}: {value}" for name, value in hashes.items()), f"{'Bytes':>13} {'Stored':>13}  Path", sep="\n")
    for entry in entries:
        print(f"{entry.size:13,} {entry.stored:13,}  {printable(entry.path)}")


def _spelled(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_spelled(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return f"({'; '.join(map(_spelled, value))})"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value)) or '""'


def _show_baked(path: Path, as_json: bool) -> None:
    from gpubake.inspection import summarize

    with within(str(path)):
        summary = summarize(path.read_bytes())
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    print(f"{path}: {summary.pop('kind')}, and sound")
    for name, value in summary.items():
        rows = [f"\n  {_spelled(row)}" for row in value] if isinstance(value, list) else [f" {_spelled(value)}"]
        print(f"{printable(name)}:{''.join(rows)}")


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "gpubake inspect", description="Checks every byte of a file, and says what it holds."
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a pack; or a baked model, model index or metadata")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments)
    from gpubake.formats import fores, zip_pack

    try:
        with options.file.open("rb") as file:
            is_pack = file.read(4) in (fores.SIGNATURE, zip_pack.SIGNATURE, b"")
        (_show_pack if is_pack else _show_baked)(options.file, options.json)
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            raise
        raise BakeError(f"{options.file}: {error.strerror}") from None
    return 0
