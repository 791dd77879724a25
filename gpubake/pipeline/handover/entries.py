"""The engine's entries for the handed-over bakers, to be laid over gpubake's in the report."""

from collections.abc import Collection, Mapping

from gpubake.pipeline.report import Json


def entries_of(report: Json, handed: Mapping[str, Collection[str]]) -> dict[str, Json]:
    """By `<Pack>/<baker>`, and by `/<baker>` for all packs together. The stand-ins are left out."""
    everywhere = {name for names in handed.values() for name in names}
    views = [("", everywhere, report)] + [(p["name"], handed.get(p["name"], ()), p) for p in report.get("packs", ())]
    return {
        f"{pack}/{entry['name']}": entry
        for pack, names, view in views
        for entry in view.get("bakers", ())
        if entry["name"] in names
    }


def as_idle(entries: Mapping[str, Json]) -> dict[str, Json]:
    """For a later bake that need not start the engine: all that was checked then is up to date."""
    idle = {}
    for key, entry in entries.items():
        idle[key] = {"order": entry["order"]} if "order" in entry else {}
        if checked := entry.get("outputs", {}).get("checked"):
            calls = {"checkCalls": checked["count"], "upToDateCheckCalls": checked["count"]}
            hits = 100.0 if checked["count"] else 0.0
            idle[key]["outputs"] = {**calls, "checked": checked, "upToDate": checked, "cacheHitPercent": hits}
    return idle
