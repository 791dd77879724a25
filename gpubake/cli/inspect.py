"""`gpubake inspect FILE`: checks a resource pack, and lists what it holds."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from gpubake.cli.options import counted


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("gpubake inspect", description="Checks every byte of a pack, and lists its files.")
    parser.add_argument("file", type=Path, metavar="FILE", help="a .fores or a ZIP")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments)
    from concurrent.futures import ThreadPoolExecutor

    from gpubake.devices import default_threads
    from gpubake.packing.archive import read_archive

    with ThreadPoolExecutor(default_threads()) as pool:
        kind, hashes, entries = read_archive(options.file, pool)
    if options.json:
        files = [{"path": e.path, "size": e.size, "storedSize": e.stored, "deflated": e.deflated} for e in entries]
        print(json.dumps({"kind": kind, **hashes, "files": files}, indent=2))
        return 0
    print(f"{options.file}: a sound {kind} pack of {counted(len(entries), 'file')}")
    print(*(f"{name}: {value}" for name, value in hashes.items()), f"{'Bytes':>13} {'Stored':>13}  Path", sep="\n")
    for entry in entries:
        print(f"{entry.size:13,} {entry.stored:13,}  {entry.path if entry.path.isprintable() else ascii(entry.path)}")
    return 0
