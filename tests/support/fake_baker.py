"""A fake of the engine's baker, for the tests that have no real one. It bakes nothing that a game could load.

It has the real one's habits that handover must cope with: freshness by dates alone, a sweep by stems, wiping its output
for another build hash, passing over unknown bakers, spinning on a pack without any, ignoring signals, and seeing a
pack's outputs only after the order of its first baker.

Effect: `x.fofx` gives a file for each of its lines. Metadata, AngelScript: one file from all `.fos`. Proto: each word
of a `.fopro` must name an output of an earlier order. Config: the pack names and root settings. Dialog, a game's own,
and ModelInfo: each `.fodlg` or `.fo3d` names an output, and becomes a copy of it. Config and AngelScript end with
`Metadata.fometa-server`, if they see one. A source that is `hang` or `crash` makes it do that.
"""

import configparser
import json
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

ORDERS = {"Metadata": 1, "Config": 2, "RawCopy": 4, "Image": 4, "Effect": 4, "AngelScript": 4, "Dialog": 5, "Proto": 7}
ORDERS["ModelInfo"] = 6
SOURCES = {
    "Metadata": "fos",
    "AngelScript": "fos",
    "Image": "png",
    "Effect": "fofx",
    "Dialog": "fodlg",
    "ModelInfo": "fo3d",
    "Proto": "fopro",
}


def spin():
    with open("engine.spins", "a") as file:
        if os.name != "nt":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        time.sleep(600)


def read_config(path):
    root, *sections = path.read_text().replace("\n[", "\n\0[").removeprefix("\0").split("\0")
    if root.startswith("["):
        root, sections = "", [root, *sections]
    packs = []
    for section in sections:
        parser = configparser.ConfigParser()
        parser.read_string(section)
        packs += [parser[name] for name in parser.sections() if name == "ResourcePack"]
    return root, packs


def sources_of(baker, pack, project):
    folders = [project / word for word in pack.get("InputDirs", "").split()]
    paths = [(folder, path) for folder in folders for path in folder.rglob(f"*.{SOURCES.get(baker)}")]
    kept = {p.relative_to(f).as_posix(): p for f, p in paths if not p.match(pack.get("ExcludePatterns", "nothing"))}
    return dict(sorted(kept.items()))


def outputs_of(baker, pack, sources, summary, baked):
    """Each as its name, its source files, and a function that gives it and its companions."""

    def checked(path):
        for word in path.read_text().split():
            if not baked(word):
                raise ValueError(f"{path.name}: resource {word} not found")
        return path.read_bytes()

    seen = baked("Metadata.fometa-server")
    tail = seen.read_bytes() if seen and baker != "Metadata" else b""
    if baker == "Config":
        yield "root.fomain-server", None, lambda: {"": summary.encode() + tail}
    elif baker in ("Metadata", "AngelScript") and sources:
        paths = sources.values()
        yield f"{pack}.{baker}", paths, lambda: {"": b"".join(map(Path.read_bytes, paths)) + tail}
    elif baker == "Proto" and sources:
        yield f"{pack}.fopro-bin-server", sources.values(), lambda: {"": b"".join(map(checked, sources.values()))}
    for name, path in sources.items():
        if baker == "Effect":
            passes = {f"-{number}": line for number, line in enumerate(path.read_bytes().splitlines())}
            yield name, [path], lambda passes=passes: {"": b"effect", **passes}
        elif baker in ("Dialog", "ModelInfo"):
            yield name, [path], lambda path=path: {"": baked(checked(path).decode()).read_bytes()}
        elif baker == "Image":
            yield name, [path], lambda path=path: {"": b"sprite" + path.read_bytes()}


def bake(config, output, forced):
    root, packs = read_config(config)
    if any(not ORDERS.keys() & pack["Bakers"].split() for pack in packs):
        spin()
    root = re.sub(r"\$FILE{(.*?)}", lambda match: (config.parent / match[1]).read_text(), root)
    summary, claimed = root + " ".join(pack["Name"] for pack in packs), set()

    def baked(name):
        mounted = (pack for pack in packs if any(ORDERS.get(baker, order) < order for baker in pack["Bakers"].split()))
        return next((path for pack in mounted if (path := output / pack["Name"] / name).exists()), None)

    for order in sorted(set(ORDERS.values())):
        changed = False
        for pack, baker in ((p, b) for p in packs for b in p["Bakers"].split() if ORDERS.get(b) == order):
            sources = sources_of(baker, pack, config.parent)
            for text in map(Path.read_bytes, sources.values()):
                if text in (b"hang", b"crash"):
                    print("FATAL ERROR!" if text == b"crash" else "Working", flush=True)
                    spin()
            for name, paths, make in outputs_of(baker, pack["Name"], sources, summary, baked):
                target = output / pack["Name"] / name
                claimed.add((target.parent, target.name.partition(".")[0].lower()))
                built = target.stat().st_mtime_ns if target.exists() else -1
                if forced or paths is None or any(path.stat().st_mtime_ns > built for path in paths):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    for suffix, content in make().items():
                        path = Path(f"{target}{suffix}")
                        changed |= not path.exists() or path.read_bytes() != content
                        path.write_bytes(content)
        forced |= changed
    for path in output.glob("[!.]*/**/*"):
        if path.is_file() and (path.parent, path.name.partition(".")[0].lower()) not in claimed:
            path.unlink()


def main():
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    options = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))
    config, output = Path(options["-ApplyConfig"]), Path(options["-Baking.BakeOutput"])
    with open("engine.calls", "a") as calls:
        print(json.dumps({"options": options, "config": config.read_text()}), file=calls)
    marker, build = output / "Resources.build-hash", os.environ.get("FAKE_BUILD_HASH", "fake-1")
    before = marker.read_text() if marker.exists() else None
    reason = "incremental" if before == build else "build_hash_changed" if before else "missing_build_hash"
    marker.unlink(missing_ok=True)
    if reason == "build_hash_changed":
        shutil.rmtree(output)
    output.mkdir(parents=True, exist_ok=True)

    status = "success"
    try:
        bake(config, output, reason != "incremental")
        marker.write_text(build)
    except ValueError as error:
        status = "failed"
        print(error)

    def entries(packs):
        names = sorted(ORDERS.keys() & {name for pack in packs for name in pack["Bakers"].split()})
        details = {"counters": {"fake": 1}}
        return [{"name": name, "order": ORDERS[name], "status": status, "details": details} for name in names]

    packs = read_config(config)[1]
    report = {"schemaVersion": 1, "status": status, "mode": {"rebuildReason": reason}, "bakers": entries(packs)}
    report["packs"] = [{"name": pack["Name"], "bakers": entries([pack])} for pack in packs]
    (output / "Baking.report.json").write_text(json.dumps(report))
    return status != "success"


if __name__ == "__main__":
    sys.exit(main())
