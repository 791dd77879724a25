"""Derives the config that the engine's baker gets: every setting and pack, but only the bakers that are handed over.

The config is the project's `.fomain`. A pack's `PackAssignment` sorts its bakers into `native`, `handed` (over) and
`idle`, which nobody runs. A pack *keeps its inputs* in the derived config only if it has a handed-over baker.

Two habits of the engine's baker are met by listing RawCopy, the baker that copies files, as a *stand-in* with nothing
to copy:

- It hangs on a pack without any baker. Such a pack cannot be left out, or the baker Config would give other bytes.
- Its bakers see a pack's outputs only after the order of its first baker there. So a late baker would miss what gpubake
  has made earlier in the same pack.
"""

import json
import os
from pathlib import Path

from gpubake.files.stamps import digest_of
from gpubake.formats.ini import edit_ini, parse_ini
from gpubake.pipeline.planning.assignments import PackAssignment
from gpubake.pipeline.planning.plan import Plan
from gpubake.project.directives import directive_values, expand_directives
from gpubake.project.loading import Project
from gpubake.project.profile import LAST_ORDER
from gpubake.project.settings import path_from_config

STAND_IN = "RawCopy"

_KEYS_OF_BAKERS_AND_INPUTS = ("Bakers", "InputDirs", "InputFiles", "IncludePatterns", "ExcludePatterns")


def _would_miss_earlier_outputs(assignment: PackAssignment, project: Project) -> bool:
    """Whether a pack has the second problem in the module's docstring, and the stand-in is early enough to mend it.

    That is so if its handed-over bakers all have a higher order than the stand-in, and another of its bakers has the
    stand-in's order or a higher one.
    """
    orders = project.profile.baker_orders
    are_all_late = all(orders.get(name, LAST_ORDER) > orders[STAND_IN] for name in assignment.handed)
    has_others = any(orders.get(name, 0) >= orders[STAND_IN] for name in assignment.native + assignment.idle)
    return bool(assignment.handed) and are_all_late and has_others


def _needs_early_stand_in(plan: Plan) -> bool:
    """Whether the stand-in also goes into packs that keep their inputs. It must then be told to copy nothing."""
    packs = plan.assignments.packs
    is_really_used = any(STAND_IN in assignment.handed for assignment in packs)
    return not is_really_used and any(_would_miss_earlier_outputs(assignment, plan.project) for assignment in packs)


def _bakers_to_list(assignment: PackAssignment, plan: Plan, keeps_inputs: bool) -> list[str]:
    """A pack's `Bakers` in the derived config."""
    bakers = list(assignment.handed)
    if not keeps_inputs or (_would_miss_earlier_outputs(assignment, plan.project) and _needs_early_stand_in(plan)):
        bakers.insert(0, STAND_IN)
    # The engine's Config baker reads the metadata, and sees it only if the pack lists a baker that early. Metadata is
    # the only such baker, so it is listed. If the pack keeps its inputs, the engine then bakes the metadata again.
    if "Metadata" in assignment.native or ("Metadata" in assignment.idle and not keeps_inputs):
        bakers.insert(0, "Metadata")
    return list(dict.fromkeys(bakers))


def _folders_to_list(written: list[str], assignment: PackAssignment, project: Project, keeps_inputs: bool) -> list[str]:
    """Those of a pack's `InputDirs`, as they are `written`, that stay in the derived config."""
    folders = []
    for folder in written:
        is_ignored = path_from_config(project.path.parent, folder) in assignment.pack.ignored_folders
        # An engine that knows Baking.IgnoreInputDirs insists that some pack lists each of them.
        stays = project.profile.ignores_input_dirs if is_ignored else keeps_inputs
        if stays:
            folders.append(folder)
    return folders


def derive_config(plan: Plan, is_probe: bool = False) -> bytes:
    """The text of the derived config.

    A probe is a run that only finds out which bakers the engine's baker has. It has no inputs, and cannot hang.
    """
    project = plan.project
    entries_by_line = {section.line: section.entries for section in parse_ini(project.config)}
    edits = {}
    for assignment in plan.assignments.packs:
        keeps_inputs = bool(assignment.handed) and not is_probe
        entries = entries_by_line[assignment.pack.line]
        written = entries["InputDirs"].value.split() if "InputDirs" in entries else []
        values = {
            "Bakers": " ".join(_bakers_to_list(assignment, plan, keeps_inputs)),
            "InputDirs": " ".join(_folders_to_list(written, assignment, project, keeps_inputs)),
        }
        if not keeps_inputs:
            values["InputFiles"] = ""
        edits[assignment.pack.line] = values
    return edit_ini(project.config, edits)


def engine_overrides(plan: Plan) -> list[tuple[str, str]]:
    """The names and values of the settings for the engine's command line.

    They are the settings from gpubake's own command line, but for any that could only make the engine bake in vain.
    `$FILE{}` and `$ENV{}` are replaced by their values, since the engine's baker runs in another folder.
    """
    project = plan.project
    bakes_images = any("Image" in assignment.handed for assignment in plan.assignments.packs)
    overrides = []
    for name, value in project.overrides:
        full_name = project.settings.full_name(name)
        is_set_by_gpubake = full_name in ("Baking.BakeOutput", "Baking.ForceBaking")
        is_unused = full_name.startswith("SpriteMesh.") and not bakes_images
        if not is_set_by_gpubake and not is_unused:
            overrides.append((name, expand_directives(value, Path(), "the command line", name, warns=False)))
    if _needs_early_stand_in(plan):
        overrides.append(("Baking.RawCopyFileExtensions", "gpubake-copies-these"))  # an extension that no file has
    return overrides


def settings_as_given(plan: Plan) -> list[object]:
    """All that the engine's baker takes from its config and command line, but for bakers and inputs."""
    project = plan.project
    entries = [
        [section.name, key, entry.value, directive_values(entry.value, project.path.parent)]
        for section in parse_ini(project.config)
        for key, entry in section.entries.items()
        if section.name != "ResourcePack" or key not in _KEYS_OF_BAKERS_AND_INPUTS
    ]
    return [entries, [project.sub_configs, engine_overrides(plan)]]


def settings_digest(plan: Plan) -> str:
    """A digest of `settings_as_given`, and of where the project lies."""
    return digest_of(json.dumps([os.path.realpath(plan.project.path.parent), *settings_as_given(plan)]).encode())
