"""The entries of the engine's report for the handed-over bakers. They are laid over gpubake's own in its report."""

from collections.abc import Collection, Mapping

from gpubake.pipeline.reporting.file_totals import Json


def entries_of(report: Json, bakers_by_pack: Mapping[str, Collection[str]]) -> dict[str, Json]:
    """The entries of the given bakers: by `<Pack>/<baker>`, and by `/<baker>` for all packs together.

    The engine's report also has bakers with nothing to do, which gpubake lists only to make the engine's baker run
    properly (see `config`). Those are left out.
    """
    all_bakers = {name for names in bakers_by_pack.values() for name in names}
    entries = {f"/{entry['name']}": entry for entry in report.get("bakers", ()) if entry["name"] in all_bakers}
    for pack in report.get("packs", ()):
        for entry in pack.get("bakers", ()):
            if entry["name"] in bakers_by_pack.get(pack["name"], ()):
                entries[f"{pack['name']}/{entry['name']}"] = entry
    return entries


def _as_up_to_date(entry: Json) -> Json:
    """Of a baker's entry, only its order and its checked outputs, which all count as up to date."""
    result = {"order": entry["order"]} if "order" in entry else {}
    checked = entry.get("outputs", {}).get("checked")
    if checked:
        result["outputs"] = {
            "checkCalls": checked["count"],
            "upToDateCheckCalls": checked["count"],
            "checked": checked,
            "upToDate": checked,
            "cacheHitPercent": 100.0 if checked["count"] else 0.0,
        }
    return result


def as_up_to_date(entries: Mapping[str, Json]) -> dict[str, Json]:
    """The entries for a later bake that need not start the engine's baker: all that was checked is up to date."""
    return {key: _as_up_to_date(entry) for key, entry in entries.items()}


def only_orders(entries: Mapping[str, Json]) -> dict[str, Json]:
    """The entries without their counts, for a bake in which the engine's baker has checked nothing."""
    return {key: {"order": entry["order"]} for key, entry in entries.items() if "order" in entry}
