"""The Config baker: the settings of the `.fomain`, as a file for the server and one for the client.

The *root config* is the entries above the `.fomain`'s first section, and a *sub-config* is a named set of entries that
overrides them. The *built-ins* are what the engine's C++ declares, and a side's *schema* is those together with what
the scripts declare in their baked metadata.

The compiler is imported where it is used, since a bake without configs imports this module too.
"""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from gpubake.bakers.base import Job
from gpubake.bakers.data.base import ContentOfJob, DataBaker, GroupFailed, side_of_output
from gpubake.bakers.reader import Listing, Reader
from gpubake.files.stamps import digest_of
from gpubake.metadata.built_ins import BuiltIns
from gpubake.project.directives import directive_values
from gpubake.project.settings import Settings

if TYPE_CHECKING:
    from gpubake.bakers.data.config_compiler import ConfigCompiler
    from gpubake.properties.schema import Schema


class ConfigBaker(DataBaker):
    """Bakes the root config and each sub-config. Overrides from the command line are not baked in.

    A job's argument is the name of its sub-config, or empty for the root.
    """

    order = 2

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._config = settings.config
        self._cached_compiler = lru_cache(1)(self._build_compiler)

        # A *lean* config leaves out each setting of the scripts whose value is in the metadata already, unless it is
        # one of the bootstrap settings. Other configs need neither of these.
        self._bootstrap_settings: set[str] = set()
        self._metadata_values: dict[str, str] = {}
        if settings.profile.has_lean_configs:
            self._bootstrap_settings = set(settings.words("Baking.BootstrapGameSettings"))
            self._metadata_values = {name: layers[-1] for name, layers in settings.configured().items()}

    def tools(self) -> Mapping[str, str]:
        """Digests of the built-ins and of the config, with what its `$ENV{}` and `$FILE{}` stand for.

        The `.fomain` is in no pack, so no job can read it as a dependency. It is part of the recipe instead.
        """
        config = self._config
        layers = [config.root_entries, *config.sub_configs.values()]
        entries = [
            [key, entry.value, directive_values(entry.value, config.path.parent)]
            for layer in layers
            for key, entry in layer.items()
        ]
        layer_sizes = [len(layer) for layer in layers]
        inputs = [entries, layer_sizes, list(config.sub_configs), config.packs, self._metadata_values]
        return {**super().tools(), "the config": digest_of(json.dumps(inputs).encode())}

    def jobs(self, pack: str, names: Listing) -> Iterator[Job]:
        """A job for each side of the root config and of each sub-config. The pack's files do not matter."""
        for sub_config in ("", *self._config.sub_configs):
            for side in ("server", "client"):
                yield Job(f"pack {pack}", f"{sub_config or '(Root)'}.fomain-{side}", sub_config)

    def _unsupported_built_ins(self, built_ins: BuiltIns) -> list[str]:
        from gpubake.bakers.data.setting_values import SETTING_TYPES

        reasons = [
            f"the built-in setting {name} has the unknown type {setting.cpp_type}"
            for name, setting in built_ins.settings.items()
            if setting.cpp_type not in SETTING_TYPES
        ]
        if not built_ins.automatic_settings:
            reasons.append("Source/Common/Settings.cpp does not say which settings the engine gives itself")
        return reasons

    def _compile_group(self, job: Job, reader: Reader) -> ContentOfJob:
        compiler = self._cached_compiler(self._read_schema(reader, "Server"), self._read_schema(reader, "Client"))
        faults: list[str] = []
        content_by_side = compiler.compile(job.argument or None, faults)
        if faults:
            raise GroupFailed(faults)
        return lambda job: content_by_side[side_of_output(job)]

    def _build_compiler(self, server: "Schema", client: "Schema") -> "ConfigCompiler":
        from gpubake.bakers.data.config_compiler import ConfigCompiler, GameSettings

        game_settings = GameSettings(
            of_server=_declared_settings(server),
            of_client=_declared_settings(client),
            bootstrap=self._bootstrap_settings,
            metadata_values=self._metadata_values,
        )
        return ConfigCompiler(self._config, self._profile, self._built_ins, game_settings)


def _declared_settings(schema: "Schema") -> set[str]:
    """The names that the scripts' `Setting` tags declare for a schema's side."""
    return {name for name, *_ in schema.sections.get("Setting", ())}
