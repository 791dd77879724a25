"""What a baker is: it lists jobs, reads through a `Reader`, and returns outputs. It never writes or starts a thread."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gpubake.bakers.reader import Listing, Reader
from gpubake.bakers.tally import Tally, distribution
from gpubake.errors import BakeError
from gpubake.kernels.device import Device
from gpubake.project.profile import EngineLimits
from gpubake.project.settings import Settings


class Job(NamedTuple):
    """The making of one output."""

    source: str  # the file to blame if it fails; both are paths inside the pack
    output: str
    argument: str = ""  # whatever else `Baker.jobs` decided for it; the job runs again when this changes


class Baked(NamedTuple):
    """The result of a job that succeeded."""

    job: Job
    content: bytes
    counters: Mapping[str, int] = {}  # added up in the report
    histograms: Mapping[str, Mapping[str, int]] = {}  # likewise: by name, how often each value was seen
    entry: str = ""  # for the pack's index
    facts: Any = None  # for a baker's own `tally`

    def without_content(self) -> "Baked":
        """The result with only what `Baker.tally` needs, so that its content can be freed."""
        return Baked(self.job, b"", self.counters, self.histograms, self.entry, self.facts)


class Failed(NamedTuple):
    """The result of a job that failed, or that could not even be listed."""

    job: Job
    cause: str  # shown after the name of the job's source
    messages: Sequence[str] = ()  # in place of the cause, where the faults lie elsewhere than in its source


class Baker:
    """Turns one kind of source into outputs. Each process of a bake has an instance, which threads use at once.

    Its outputs are made again when a setting that `__init__` read has changed, or `version`, or `tools`, or any code
    of the package that defines the class.
    """

    order = 4  # it can read the outputs of earlier orders
    version = 1
    defaults: Mapping[str, str] = {}  # of its own settings
    follows_profile = True  # its outputs may depend on the engine profile and limits
    followed_limits: Sequence[str] = EngineLimits._fields  # and then on these of the limits
    follows_platform = False  # its bytes may differ between systems or processors, which then share no cache entries
    reads_past_patterns = False  # a job may read files of the pack's inputs that its patterns leave out
    uses_kernels = False  # whether `bake_batch` gains from a GPU
    # A guess at how long a job holds the GIL, by which enough of them get helper processes.
    seconds_per_job = 0.0001
    seconds_per_megabyte = 0.0  # of its source
    releases_gil = False  # whether it does so for most of even a small job, so that threads help
    findings: object = None  # what `jobs` has learnt that baking needs. A helper process's baker is given it too
    engine_versions: Sequence[str] = ()  # the keys of `EngineProfile.written_versions` that describe its outputs

    def __init__(self, settings: Settings) -> None:
        """Read and check the settings here."""

    def python_seconds(self, job: Job, source_size: int) -> float:
        """About how long a job holds the GIL. `source_size` is in bytes."""
        return self.seconds_per_job + self.seconds_per_megabyte * source_size / 1e6

    def tools(self) -> Mapping[str, str]:
        """The versions of the outside libraries that decide the outputs' bytes, by their names."""
        return {}

    def obstacles(self) -> Sequence[str]:
        """Why the baker cannot do its jobs on this machine, each reason with its remedy on further lines."""
        return ()

    def jobs(self, pack: str, names: Listing) -> Iterable[Job | Failed]:
        """The work for a pack with these files. Jobs that follow one another with one source go to one worker."""
        raise NotImplementedError

    def bake(self, job: Job, reader: Reader) -> Baked:
        """Make one output. Raises `BakeError` with a cause, which is shown after the name of the job's source."""
        raise NotImplementedError

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Yield one result for each job, in any order. A baker that gains from many jobs at once overrides this."""
        for job, reader in work:
            try:
                yield self.bake(job, reader)
            except BakeError as error:
                yield Failed(job, str(error))

    def is_worth_caching(self, job: Job, source_size: int) -> bool:
        """Whether a job takes longer than fetching its output would. Its `Baked.facts` must then suit JSON.

        `source_size` is in bytes, and 0 for a job whose source is no file.
        """
        return False

    def facts_from_json(self, plain: Any) -> Any:
        """The `Baked.facts` of an output from the cache, which has made lists of their tuples."""
        return plain

    def describe_argument(self, pack: str, job: Job) -> str | None:
        """What `--explain` is to add about a job's argument, if a user has had a say in that."""
        return None

    def warm_up(self, device: Device) -> None:
        """Import and compile what baking will need. A helper process takes no job before it has done that."""

    def close(self) -> None:
        """End the processes that baking has started. It is called when no more jobs will come."""

    def index_name(self, pack: str) -> str | None:
        """The name of the pack's index, if it has one. That output is each `Baked.entry`, in the order of the names."""
        return None

    def tally(self, pack: str, results: Sequence[Baked]) -> Tally:
        """What the report needs to know of some results. They no longer have their content."""
        tally = Tally()
        for result in results:
            tally.counters.update(result.counters)
            for name, values in result.histograms.items():
                tally.histograms[name].update(values)
        return tally

    def details(self, tally: Tally, whole_project: bool, complete: bool) -> dict[str, Any]:
        """The report's `details`, for one pack or for all. `complete` says that every job ran."""
        return {
            "counters": dict(sorted(tally.counters.items())),
            "histograms": {name: distribution(tally.histograms[name], "value") for name in sorted(tally.histograms)},
        }

    def summary(self, tally: Tally) -> str | None:
        """A sentence for the end of a bake, if there is anything to say."""
        return None
