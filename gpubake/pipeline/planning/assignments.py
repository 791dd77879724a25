"""Decides who runs each baker of each pack: gpubake, the engine's baker, or nobody. No source is listed for that.

gpubake can run its *own* bakers, and those that an installed Python package has *added*. A baker that it does not run
is *foreign*. A foreign baker is handed over if the request names the engine's baker, and otherwise nobody runs it.
"""

import logging
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from gpubake.bakers.base import Baker
from gpubake.bakers.registry import BAKERS, added_names, load_added, load_own
from gpubake.errors import ConfigError, UsageError
from gpubake.pipeline.planning.engine_bakers import METADATA_READERS, suppliers_of
from gpubake.pipeline.request import BakeRequest
from gpubake.project.loading import Pack, Project
from gpubake.project.profile import LAST_ORDER


class PackAssignment(NamedTuple):
    """The names of one pack's bakers, by who runs them. Each list is in the order of running."""

    pack: Pack
    native: list[str]  # gpubake does
    handed: list[str]  # the engine's baker does
    idle: list[str]  # nobody does: they are left out, or cannot be run

    def all_idle(self) -> "PackAssignment":
        """The assignment of the same pack when nothing of it can be baked."""
        return PackAssignment(self.pack, native=[], handed=[], idle=self.pack.bakers)


class Assignments(NamedTuple):
    """Who runs each baker of a project. The dicts are by the bakers' names."""

    packs: list[PackAssignment]  # one for each of the project's packs
    native_classes: dict[str, type[Baker]]
    orders: dict[str, int]  # of all bakers; a game's own C++ bakers count as last
    orphans: dict[str, str]  # the bakers that are wanted but have nobody to run them, each with the reason
    engine_advice: str  # how to get the engine's baker, for the message about those


def _describe_unknown_baker(name: str, known: Collection[str]) -> str:
    from difflib import get_close_matches  # slow to import, and only for this error

    spellings = {baker.lower(): baker for baker in (*known, *added_names())}
    close = get_close_matches(name.lower(), spellings, 1)
    hint = f" (did you mean {spellings[close[0]]}?)" if close else ""
    return f"unknown baker {name!r}{hint}; the bakers are {', '.join(spellings.values())}"


def _unskipped_bakers(project: Project, request: BakeRequest) -> dict[str, Pack]:
    """The bakers that the packs list and `--skip` does not, each with the first pack that lists it.

    Raises `UsageError` if the request names an unknown baker.
    """
    listed = {name: pack for pack in reversed(project.packs) for name in pack.bakers}
    known = {**project.profile.baker_orders, **listed}
    for name in (*request.only, *request.skip, *request.hand_over):
        if name not in known:
            raise UsageError(f"the command line: {_describe_unknown_baker(name, known)}")
    return {name: pack for name, pack in listed.items() if name not in request.skip}


def _unknown_baker_error(name: str, pack: Pack, project: Project) -> ConfigError:
    """The error for a baker that a pack lists, and that neither the engine nor an installed package has."""
    place = f"{pack.place}: pack {pack.name}"
    if name in BAKERS:
        return ConfigError(
            f"{place}: an engine of the profile {project.profile.name} has no {name} baker, and could not load what it "
            "makes; use RawCopy"
        )
    return ConfigError(
        f"{place}: {_describe_unknown_baker(name, project.profile.baker_orders)}. If it is the game's own, name it "
        f"with --hand-over {name} or store that with `gpubake init`, or leave it out with --skip {name}"
    )


def _leave_to_engine(name: str, reason: str) -> str:
    """Tell the user that one of gpubake's bakers is handed over unasked. Returns the reason."""
    logging.getLogger("gpubake").info("note: %s is left to the engine's baker, as %s", name, reason)
    return reason


def _why_not_native(name: str, baker: type[Baker] | None, project: Project, request: BakeRequest) -> str | None:
    """Why gpubake does not run a baker itself. None if it does. `baker` is gpubake's class for it, if there is one."""
    if name in request.hand_over:
        return f"{name} is handed over"
    if baker is None:
        return f"gpubake has no {name} baker"
    mismatch = project.profile.version_mismatch(baker.engine_versions)
    if mismatch:
        return f"gpubake's {name} baker does not suit this engine ({mismatch})"
    if project.profile.predates_format_versions and baker.follows_profile and name in BAKERS:
        return f"gpubake's {name} baker does not suit this engine (it is older than 2026.08)"

    # From here on gpubake could try, but the engine's baker may do better.
    if not request.engine_baker or name not in project.profile.baker_orders:
        return None
    engine_folder = project.settings.folders.engine
    if name == "Metadata":
        from gpubake.metadata.native_sources import has_engine_sources  # which that baker has imported by now

        if not has_engine_sources(engine_folder):  # the engine's baker has them built in
            return _leave_to_engine(name, f"{engine_folder} does not hold the engine's sources")
    may_run = not request.only or name in request.only or name == "Metadata"
    if may_run:
        with suppress(ConfigError):  # planning raises it again, where it can be reported
            obstacles = baker(project.settings.copy(baker.defaults)).obstacles()
            if obstacles:
                return _leave_to_engine(name, obstacles[0].partition("\n")[0])
    return None


def _leave_readers_to_engine(native: Collection[str], foreign: dict[str, str]) -> None:
    """Add to `foreign` the native bakers that read what the engine's baker makes, since it runs after them all."""
    if "Metadata" in foreign:
        for name in METADATA_READERS:
            if name in native:
                foreign[name] = _leave_to_engine(name, "it reads the metadata, which that one makes")
    if "Proto" in foreign and "Map" in native and "Map" not in foreign:
        foreign["Map"] = _leave_to_engine("Map", "it reads the prototypes, which that one makes")


def _assign_pack(pack: Pack, orders: dict[str, int], native: Collection[str], handed: list[str]) -> PackAssignment:
    names = sorted((name for name in orders if name in pack.bakers), key=orders.__getitem__)
    return PackAssignment(
        pack,
        native=[name for name in names if name in native],
        handed=[name for name in names if name in handed],
        idle=[name for name in names if name not in native and name not in handed],
    )


def assign_bakers(project: Project, request: BakeRequest) -> Assignments:
    """Decide who runs each baker. Raises `ConfigError` for a baker that is unknown."""
    unskipped = _unskipped_bakers(project, request)
    request = request._replace(hand_over=[*request.hand_over, *project.settings.options.hand_over])
    chosen = [name for name in unskipped if name in request.only or not request.only]

    orders = dict(project.profile.baker_orders)
    classes: dict[str, type[Baker]] = {}
    foreign: dict[str, str] = {}  # the bakers that gpubake does not run, each with the reason
    for name, pack in unskipped.items():
        baker = load_own(name)
        if name not in orders and name not in request.hand_over:
            baker = load_added(name)
            if baker is None and name in chosen:
                raise _unknown_baker_error(name, pack, project)
            if baker is None:
                continue
            orders[name] = baker.order
        reason = _why_not_native(name, baker, project, request)
        if reason:
            foreign[name] = reason
        elif baker:
            classes[name] = baker
    orders |= {name: LAST_ORDER for pack in project.packs for name in pack.bakers if name not in orders}

    handed = []
    if request.engine_baker:
        _leave_readers_to_engine(classes, foreign)
        # The engine's bakers read one another's outputs, so one that is chosen brings those of lower orders along.
        highest_order = max((orders[name] for name in foreign if name in chosen), default=0)
        handed = [name for name in foreign if name in chosen or orders[name] < highest_order]
    if handed and not project.config:
        raise ConfigError(f"{project.path} holds no .fomain, and the engine's baker needs one")
    if "Image" in handed and project.settings.options.mesh_rules:
        place = project.settings.options.mesh_rules[0].place
        logging.getLogger("gpubake").warning("warning: %s has no effect, since Image is handed over", place)

    # A baker whose outputs a handed one opens must run too, even if `--only` leaves it out.
    needed = set(chosen).union(*(suppliers_of(name, project.profile) for name in handed))
    classes = {name: baker for name, baker in classes.items() if name in needed and name not in foreign}
    return Assignments(
        packs=[_assign_pack(pack, orders, classes, handed) for pack in project.packs],
        native_classes=classes,
        orders=orders,
        orphans={name: reason for name, reason in foreign.items() if name in chosen and name not in handed},
        engine_advice=request.engine_advice,
    )
