"""Checks that the resources, script functions and prototypes that properties refer to exist.

Each check consults a view, so what an output refers to becomes its dependency: it is baked again when that goes away.
"""

from collections.abc import Callable, Collection, Iterable

from gpubake.bakers.data.faults import FaultLog, FaultSite
from gpubake.bakers.data.views import BakedPrototypes, ResourceNames, ScriptFunctions
from gpubake.bakers.reader import Reader
from gpubake.formats.coded_text import from_bytes, quote_for_message
from gpubake.properties.entries import FUNCTION, PROTOTYPE, RESOURCE, Reference

ReferenceSites = dict[Reference, list[FaultSite]]
"""Each thing that is referred to, with the entries that refer to it."""


def check_references(reader: Reader, references: ReferenceSites, faults: FaultLog) -> None:
    """Add a fault at each site of each reference that the game could not follow. A *site* is a place in a source."""
    for reference, cause in find_broken_references(reader, references).items():
        for site in references[reference]:
            faults.add(site, cause)


def find_broken_references(
    reader: Reader, references: Iterable[Reference], has_prototype: Callable[[str], bool] | None = None
) -> dict[Reference, str]:
    """For each of some references that the game could not follow, why not.

    `has_prototype` says whether there is a prototype such as "Item Knife". Without it, any baked prototype will do.
    """
    keys: dict[str, list[str]] = {RESOURCE: [], FUNCTION: [], PROTOTYPE: []}
    for reference in references:
        keys[reference.kind].append(reference.key)

    causes = {
        RESOURCE: _resource_faults(reader, keys[RESOURCE]),
        FUNCTION: _function_faults(reader, keys[FUNCTION]),
        PROTOTYPE: _prototype_faults(reader, keys[PROTOTYPE], has_prototype),
    }
    return {Reference(kind, key): cause for kind, of_kind in causes.items() for key, cause in of_kind.items()}


def _resource_faults(reader: Reader, paths: Collection[str]) -> dict[str, str]:
    """For each of the paths that the game would not find, why not. The view has nothing to say of the others."""
    if not paths:
        return {}
    view = reader.consult(ResourceNames, paths)
    causes = {path: view.content(path) for path in paths}
    return {path: f"{quote_for_message(path)}: {from_bytes(cause)}" for path, cause in causes.items() if cause}


def _function_faults(reader: Reader, keys: Collection[str]) -> dict[str, str]:
    """For each key, such as "ItemInit Doors::Init", whose function is missing or has the wrong signature, the fault.

    A key is the name of the signature that is wanted, and then that of the function.
    """
    if not keys:
        return {}
    view = reader.consult(ScriptFunctions, keys)
    causes = {key: view.content(key) for key in keys}
    return {key: from_bytes(cause) for key, cause in causes.items() if cause}


def _prototype_faults(
    reader: Reader, keys: Collection[str], has_prototype: Callable[[str], bool] | None
) -> dict[str, str]:
    """For each key, such as "Item Knife", whose prototype does not exist, the fault."""
    if not keys:
        return {}
    if has_prototype is None:
        baked = reader.consult(BakedPrototypes, keys)
        missing = [key for key in keys if not baked.content(key)]
    else:
        missing = [key for key in keys if not has_prototype(key)]
    return {key: f"there is no {key}" for key in missing}
