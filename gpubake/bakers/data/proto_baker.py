"""The Proto baker: all the prototypes that a pack declares, as one file for each side.

The compiler and its helpers are imported where they are used, since a bake with nothing to do imports this module too.
"""

from collections.abc import Iterator

from gpubake.bakers.base import Job
from gpubake.bakers.data.base import ContentOfJob, GroupFailed, PrototypeFileBaker, side_of_output
from gpubake.bakers.reader import Listing, Reader
from gpubake.metadata.types import SIDES


class ProtoBaker(PrototypeFileBaker):
    """Bakes a pack's prototypes, and checks that the prototypes, resources and functions that they name exist."""

    order = 7

    def jobs(self, pack: str, names: Listing) -> Iterator[Job]:
        """A job for each side, if the pack has any prototype file. No one file is its source, so it names the pack."""
        if self._has_prototype_files(names):
            for side in SIDES:
                yield Job(f"pack {pack}", f"{pack}.fopro-bin-{side.lower()}")

    def _compile_group(self, job: Job, reader: Reader) -> ContentOfJob:
        """Compile the pack's prototypes once for all sides, and return a function that gives each job's bytes.

        A *schema* has one side's properties, and a *family* is all prototypes of one type. An *idle line* is no comment
        and yet sets nothing. Raises `GroupFailed` with every fault that was found.
        """
        from gpubake.bakers.data.declarations import read_families
        from gpubake.bakers.data.faults import FaultLog
        from gpubake.bakers.data.idle_lines import warn_of_idle_lines_in_prototypes
        from gpubake.bakers.data.proto_compiler import compile_prototypes
        from gpubake.bakers.data.section_table import SectionTable

        schemas = {side: self._read_schema(reader, side) for side in SIDES}
        faults = FaultLog()
        table = SectionTable(reader, self._extensions, faults)
        families = read_families(table, reader, schemas["Server"], faults)
        warn_of_idle_lines_in_prototypes(reader, table.files_that_may_have_idle_lines())

        sides = compile_prototypes(list(schemas.values()), families, self._inheritance_rules(), reader, faults)
        if faults:
            raise GroupFailed(faults.messages(job.source, reader))

        if self._profile.shares_strings:
            sides["client"].strings.update(sides["server"].strings)
        return lambda job: sides[side_of_output(job)].encode()
