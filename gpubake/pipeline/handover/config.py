"""The project's config as the engine's baker gets it: every setting and pack, but only the bakers handed over."""

import json
import os
from pathlib import Path

from gpubake.files.stamps import digest_of
from gpubake.formats.ini import edit_ini, parse_ini
from gpubake.pipeline.roster import Duty
from gpubake.project.model import Project
from gpubake.project.profile import LAST_ORDER
from gpubake.project.settings import outside_values, relative_to, resolved

STAND_IN = "RawCopy"
"""For a pack with nothing handed over. Without any baker the engine hangs, and without the pack its Config differs."""

_PACK_KEYS = ("Bakers", "InputDirs", "InputFiles", "IncludePatterns", "ExcludePatterns")


def _needs_opener(duty: Duty, project: Project) -> bool:
    """The engine's bakers see a pack's outputs only after the order of its first baker there."""
    orders, own = project.profile.baker_orders, duty.native + duty.idle
    late = all(orders.get(name, LAST_ORDER) > orders[STAND_IN] for name in duty.handed)
    return bool(duty.handed) and late and any(orders.get(name, 0) >= orders[STAND_IN] for name in own)


def _has_openers(project: Project, duties: list[Duty]) -> bool:
    """Whether the stand-in also goes into packs that keep their inputs. It is then told to copy nothing."""
    return any(_needs_opener(duty, project) for duty in duties) and not any(STAND_IN in d.handed for d in duties)


def derive_config(project: Project, duties: list[Duty], probe: bool = False) -> bytes:
    """A probe has no inputs, and cannot hang. It is for finding out which bakers the engine has."""
    sections = {section.line: section.entries for section in parse_ini(project.config)}
    edits, openers = {}, _has_openers(project, duties)
    for duty in duties:
        pack, native, handed, idle = duty
        reads = bool(handed) and not probe
        listed = sections[pack.line]["InputDirs"].value.split() if "InputDirs" in sections[pack.line] else []
        # An engine that knows Baking.IgnoreInputDirs insists that some pack lists each of them.
        folders = [
            word
            for word in listed
            if (project.profile.ignores_input_dirs if relative_to(project.path.parent, word) in pack.ignored else reads)
        ]
        bakers = handed if reads and not (openers and _needs_opener(duty, project)) else [STAND_IN, *handed]
        # No other baker is early enough to show Config the metadata. With inputs, the engine makes the same again.
        if "Metadata" in native or ("Metadata" in idle and not reads):
            bakers = ["Metadata", *bakers]
        edits[pack.line] = {"Bakers": " ".join(dict.fromkeys(bakers)), "InputDirs": " ".join(folders)}
        edits[pack.line] |= {} if reads else {"InputFiles": ""}
    return edit_ini(project.config, edits)


def engine_overrides(project: Project, duties: list[Duty]) -> list[tuple[str, str]]:
    """The settings of our command line, but for those that could only make the engine bake in vain.

    `$FILE{}` and `$ENV{}` are resolved, since the engine runs in another folder.
    """
    images = any("Image" in duty.handed for duty in duties)
    overrides = []
    for name, value in project.overrides:
        full = project.settings.full_name(name)
        if full not in ("Baking.BakeOutput", "Baking.ForceBaking") and (images or not full.startswith("SpriteMesh.")):
            overrides.append((name, resolved(value, Path(), "the command line", name, warns=False)))
    if _has_openers(project, duties):
        overrides.append(("Baking.RawCopyFileExtensions", "gpubake-copies-these"))
    return overrides


def settings_digest(project: Project, duties: list[Duty]) -> str:
    """Of all that the engine takes from its config and command line, besides each pack's bakers and inputs."""
    entries = [
        [section.name, key, entry.value, outside_values(entry.value, project.path.parent)]
        for section in parse_ini(project.config)
        for key, entry in section.entries.items()
        if section.name != "ResourcePack" or key not in _PACK_KEYS
    ]
    options = [project.sub_configs, engine_overrides(project, duties)]
    return digest_of(json.dumps([os.path.realpath(project.path.parent), entries, options]).encode())
