"""Sums up what gpubake keeps beside its outputs: reports, the build hash, and mesh maps' sidecars and settings.

Each `summarize_` function takes a file's bytes, and raises `BakeError` if they are damaged. It imports its own reader,
so that inspecting a file loads no other.
"""

import json
from typing import Any

from gpubake.errors import BakeError
from gpubake.formats.coded_text import from_bytes
from gpubake.inspection.plain_data import Summary, SummaryRow


def summarize_report(data: bytes) -> Summary:
    """Give the status and the failures in a bake's report, and each baker's counts."""
    try:
        report = json.loads(from_bytes(data))
        return {
            "kind": "report",
            "status": report["status"],
            "durationMs": report["durationMs"],
            "buildHash": report["buildHash"],
            "mode": report["mode"],
            "bakers": [_describe_baker(baker) for baker in report["bakers"]],
            "failures": report["failureMessage"].splitlines(),
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):  # not JSON, or JSON of another shape
        raise BakeError("is damaged: it is no report of schema 1") from None


def _describe_baker(baker: dict[str, Any]) -> SummaryRow:
    """The row for one member of a report's `bakers`."""
    return {
        "name": baker["name"],
        "status": baker["status"],
        "durationMs": baker["durationMs"],
        "scheduled": baker["outputs"]["scheduled"]["count"],
        "upToDate": baker["outputs"]["upToDate"]["count"],
    }


def summarize_build_hash(data: bytes) -> Summary:
    """Give the text of a `.build-hash`, which may be any text."""
    return {"kind": "build hash", "text": from_bytes(data)}


def summarize_sidecar(data: bytes) -> Summary:
    """Give the GUID in a `.meta` file, and what gpubake has noted there about a mesh map."""
    from gpubake.meshmaps.assets.sidecar import parse_sidecar

    sidecar = parse_sidecar(data)
    fault = sidecar.fault or sidecar.damage
    if fault:
        raise BakeError(fault)
    facts = dict(sorted(sidecar.facts.items()))
    return {"kind": "sidecar", "guid": sidecar.guid, **facts}


def summarize_mesh_map_settings(data: bytes) -> Summary:
    """Give every setting for mesh maps: the value in a project's `.vxsettings`, or else the default."""
    from dataclasses import asdict

    from gpubake.meshmaps.assets.stored_settings import parse_settings

    return {"kind": "mesh-map settings", **asdict(parse_settings(data).settings)}
