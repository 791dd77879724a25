"""What gpubake keeps beside its outputs: reports, the build hash, and mesh maps' sidecars and settings."""

import json
from dataclasses import asdict

from gpubake.errors import BakeError
from gpubake.formats.coded_text import from_bytes
from gpubake.inspection.summary import Summary


def report(data: bytes) -> Summary:
    try:
        whole = json.loads(from_bytes(data))
        bakers = [
            {"name": baker["name"], "status": baker["status"], "durationMs": baker["durationMs"]}
            | {key: baker["outputs"][key]["count"] for key in ("scheduled", "upToDate")}
            for baker in whole["bakers"]
        ]
        head = {key: whole[key] for key in ("status", "durationMs", "buildHash", "mode")}
        return {"kind": "report", **head, "bakers": bakers, "failures": whole["failureMessage"].splitlines()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BakeError("is damaged: it is no report of schema 1") from None


def build_hash(data: bytes) -> Summary:
    return {"kind": "build hash", "text": from_bytes(data)}


def sidecar(data: bytes) -> Summary:
    from gpubake.meshmaps.assets.sidecar import parse_sidecar

    guid, fault, _, facts, damage = parse_sidecar(data)
    if fault or damage:
        raise BakeError(fault or damage)
    return {"kind": "sidecar", "guid": guid, **dict(sorted(facts.items()))}


def settings(data: bytes) -> Summary:
    from gpubake.meshmaps.assets.stored_settings import parse_settings

    return {"kind": "mesh-map settings", **asdict(parse_settings(data)[1])}
