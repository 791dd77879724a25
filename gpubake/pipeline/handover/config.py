"""The project's config as the engine's baker gets it: every setting and pack, but only the bakers handed over."""

import json
import os

from gpubake.formats.ini import edit_ini, parse_ini
from gpubake.pipeline.roster import Duty
from gpubake.project.model import Project
from gpubake.project.settings import outside_values, relative_to
from gpubake.project.stamps import digest_of

STAND_IN = "RawCopy"
"""For a pack with nothing handed over. Without any baker the engine hangs, and without the pack its Config differs."""

_PACK_KEYS = ("Bakers", "InputDirs", "InputFiles", "IncludePatterns", "ExcludePatterns")


def derive_config(project: Project, duties: list[Duty], probe: bool = False) -> bytes:
    """A probe has no inputs, and cannot hang. It is for finding out which bakers the engine has."""
    sections = {section.line: section.entries for section in parse_ini(project.config)}
    edits = {}
    for pack, _, handed, _ in duties:
        reads = bool(handed) and not probe
        listed = sections[pack.line]["InputDirs"].value.split() if "InputDirs" in sections[pack.line] else []
        # An engine that knows Baking.IgnoreInputDirs insists that some pack lists each of them.
        folders = [
            word
            for word in listed
            if (project.profile.ignores_input_dirs if relative_to(project.path.parent, word) in pack.ignored else reads)
        ]
        bakers = handed if reads else dict.fromkeys([STAND_IN, *handed])
        edits[pack.line] = {"Bakers": " ".join(bakers), "InputDirs": " ".join(folders)}
        edits[pack.line] |= {} if reads else {"InputFiles": ""}
    return edit_ini(project.config, edits)


def engine_options(project: Project, duties: list[Duty]) -> list[str]:
    """The sub-configs and overrides of our command line, but for those that could only make it bake in vain."""
    images = any("Image" in duty.handed for duty in duties)
    options = [word for name in project.sub_configs for word in ("-ApplySubConfig", name)]
    for name, value in project.overrides:
        full = project.settings.full_name(name)
        if full not in ("Baking.BakeOutput", "Baking.ForceBaking") and (images or not full.startswith("SpriteMesh.")):
            options += f"-{name}", value
    return options


def settings_digest(project: Project, duties: list[Duty]) -> str:
    """Of all that the engine takes from its config and command line, besides each pack's bakers and inputs."""
    entries = [
        [section.name, key, entry.value, outside_values(entry.value, project.path.parent)]
        for section in parse_ini(project.config)
        for key, entry in section.entries.items()
        if section.name != "ResourcePack" or key not in _PACK_KEYS
    ]
    options = [[word, outside_values(word, project.path.cwd())] for word in engine_options(project, duties)]
    return digest_of(json.dumps([os.path.realpath(project.path.parent), entries, options]).encode())
