"""Decides who does each baker of each pack: gpubake, the engine's baker, or nobody."""

import logging
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from gpubake.bakers.base import Baker
from gpubake.bakers.registry import BAKERS, added_names, load_added
from gpubake.errors import ConfigError, UsageError
from gpubake.metadata.natives import has_sources
from gpubake.pipeline.request import Request
from gpubake.project.model import Pack, Project
from gpubake.project.profile import LAST_ORDER, Profile

_READ_METADATA = ("Config", "Managed", "AngelScript", "ProtoText", "ModelInfo", "Proto", "Map")
_ALSO_READ = {"ModelInfo": ["ModelMesh"], "Map": ["Proto"]}


class Duty(NamedTuple):
    """A pack's bakers, each list in the order of running."""

    pack: Pack
    native: list[str]
    handed: list[str]
    idle: list[str]  # left out, or with nobody to run them


class Roster(NamedTuple):
    duties: list[Duty]
    classes: dict[str, type[Baker]]  # of the native bakers
    orders: dict[str, int]  # of all; a game's own C++ bakers count as last
    orphans: dict[str, str]  # the bakers that are wanted but have nobody to run them, each with the reason


def suppliers(name: str, profile: Profile) -> set[str]:
    """Whose outputs one of the engine's bakers opens, among those that gpubake has. Of others it asks only names."""
    reads_metadata = name in _READ_METADATA or name not in profile.baker_orders
    return {"Metadata", *_ALSO_READ.get(name, ())} if reads_metadata else set()


def _unknown(name: str, known: Collection[str]) -> str:
    from difflib import get_close_matches

    spellings = {baker.lower(): baker for baker in (*known, *added_names())}
    close = get_close_matches(name.lower(), spellings, 1)
    hint = f" (did you mean {spellings[close[0]]}?)" if close else ""
    return f"unknown baker {name!r}{hint}; the bakers are {', '.join(spellings.values())}"


def _wanted(project: Project, request: Request) -> dict[str, Pack]:
    """The bakers that the request does not leave out, each with the first pack that lists it."""
    listed = {name: pack for pack in reversed(project.packs) for name in pack.bakers}
    known = {**project.profile.baker_orders, **listed}
    for name in (*request.only, *request.skip, *request.hand_over):
        if name not in known:
            raise UsageError(f"the command line: {_unknown(name, known)}")
    return {name: pack for name, pack in listed.items() if name not in request.skip}


def _leave(name: str, reason: str) -> str:
    logging.getLogger("gpubake").info("note: %s is left to the engine's baker, as %s", name, reason)
    return reason


def _why_foreign(name: str, baker: type[Baker] | None, project: Project, request: Request) -> str | None:
    """Why gpubake does not run a baker itself."""
    if name in request.hand_over:
        return f"{name} is handed over"
    if baker is None:
        return f"gpubake has no {name} baker"
    if mismatch := project.profile.mismatch(baker.engine_versions):
        return f"gpubake's {name} baker does not suit this engine ({mismatch})"
    if project.profile.is_too_old and baker.follows_profile and name in BAKERS:
        return f"gpubake's {name} baker does not suit this engine (it is older than 2026.08)"
    if not request.engine_baker or name not in project.profile.baker_orders:
        return None
    if name == "Metadata" and not has_sources(project.settings.folders.engine):  # the engine's baker has them built in
        return _leave(name, f"{project.settings.folders.engine} does not hold the engine's sources")
    if name in (request.only or [name]) or name == "Metadata":
        with suppress(ConfigError):  # planning raises it again, where it can be reported
            for obstacle in baker(project.settings.copy(baker.defaults)).obstacles():
                return _leave(name, obstacle)
    return None


def make_roster(project: Project, request: Request) -> Roster:
    orders, wanted = dict(project.profile.baker_orders), _wanted(project, request)
    chosen = [name for name in wanted if name in request.only or not request.only]
    classes, foreign = {}, {}
    for name, pack in wanted.items():
        baker = BAKERS.get(name)
        if name not in orders and name not in request.hand_over:
            if baker := load_added(name):
                orders[name] = baker.order
            elif name in chosen and name in BAKERS:
                raise ConfigError(
                    f"{pack.place}: pack {pack.name}: an engine of the profile {project.profile.name} has no {name} "
                    "baker, and could not load what it makes; use RawCopy"
                )
            elif name in chosen:
                raise ConfigError(
                    f"{pack.place}: pack {pack.name}: {_unknown(name, project.profile.baker_orders)}. If it is the "
                    f"game's own, name it with --hand-over {name}, or leave it out with --skip {name}"
                )
            else:
                continue
        if reason := _why_foreign(name, baker, project, request):
            foreign[name] = reason
        elif baker:
            classes[name] = baker
    orders |= {name: LAST_ORDER for pack in project.packs for name in pack.bakers if name not in orders}

    # The engine's baker runs after gpubake's own, so with the metadata it must do those that read it.
    for name in _READ_METADATA if request.engine_baker and "Metadata" in foreign else ():
        if name in classes:
            foreign[name] = _leave(name, "it reads the metadata, which that one makes")
    if request.engine_baker and "Proto" in foreign and "Map" in classes and "Map" not in foreign:
        foreign["Map"] = _leave("Map", "it reads the prototypes, which that one makes")

    # The engine's bakers read one another's outputs, so one that is chosen brings those of earlier orders along.
    last = max((orders[name] for name in foreign if name in chosen), default=0)
    handed = [name for name in foreign if request.engine_baker and (name in chosen or orders[name] < last)]
    needed = set(chosen).union(*(suppliers(name, project.profile) for name in handed))
    classes = {name: baker for name, baker in classes.items() if name in needed and name not in foreign}
    if handed and not project.config:
        raise ConfigError(f"{project.path} holds no .fomain, and the engine's baker needs one")
    duties = []
    for pack in project.packs:
        names = sorted((name for name in orders if name in pack.bakers), key=orders.__getitem__)
        native, theirs = ([name for name in names if name in group] for group in (classes, handed))
        duties.append(Duty(pack, native, theirs, [name for name in names if name not in native + theirs]))
    orphans = {name: reason for name, reason in foreign.items() if name in chosen and name not in handed}
    return Roster(duties, classes, orders, orphans)
