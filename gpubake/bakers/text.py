"""The `Text` baker: turns `<TextPack>.<language>.fotxt` files into one binary file for each text pack and language.

A *text pack* is a named set of a game's texts, and one pack can hold many. The first language of the project is the
*base language*, which decides what keys exist. Every other has a parent, from which it takes the texts that it lacks. A
language's *lineage* is its chain of ancestors, from the base language down to itself.

The formats are imported only when a job runs, so that a bake with nothing to do does not load their compiled loops.
"""

import json
import logging
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, NamedTuple

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError, ConfigError
from gpubake.formats.spelling import Spellings
from gpubake.project.settings import Settings
from gpubake.project.sources import extension

if TYPE_CHECKING:
    from gpubake.formats.text_pack import Texts

_log = logging.getLogger("gpubake")
_LANGUAGES_SETTING = "Baking.BakeLanguages"

_SourcesByLanguage = dict[str, list[str]]
"""The paths of one text pack's sources. A language has several only if files in different folders share a name."""


class _TextJobArgument(NamedTuple):
    """All that a job needs besides its sources. It travels as JSON in `Job.argument`."""

    text_pack: str
    has_own_source: bool  # if not, the job's source is that of the nearest ancestor that has one
    lineage_sources: list[str]  # of those languages in its lineage that have one, the base language first


def read_languages(settings: Settings) -> dict[str, list[str]]:
    """Read `Baking.BakeLanguages`, such as `engl russ ukra:russ`, into the lineage of each language, in that order.

    A language without a `:parent` descends from the first. Raises `ConfigError` if the list is empty or malformed.
    """

    def setting_error(fault: str) -> ConfigError:
        return ConfigError(f"{settings.place(_LANGUAGES_SETTING)}: {fault}")

    lineages: dict[str, list[str]] = {}
    for word in settings.words(_LANGUAGES_SETTING):
        language, colon, parent = word.partition(":")
        is_plain_name = language and not any(character in language for character in "./\\")
        if not is_plain_name or language in lineages:
            raise setting_error(f"{_LANGUAGES_SETTING}: {word!r} must be a plain name, listed once")
        if colon and parent not in lineages:
            raise setting_error(f"{_LANGUAGES_SETTING}: the parent in {word!r} must be listed before it")

        if lineages:
            base_language = next(iter(lineages))
            lineages[language] = [*lineages[parent or base_language], language]
        else:
            lineages[language] = [language]

    if not lineages:
        raise setting_error(f"{_LANGUAGES_SETTING} is empty; it must list the base language at least")
    return lineages


def pack_name_fault(pack: str) -> str | None:
    """Why the game could not load the texts of a pack with this name, or else None."""
    if "." not in pack:
        return None
    return f"the pack's name {pack} has a dot, and the game splits the names of baked texts at dots; rename the pack"


class TextBaker(Baker):
    """Bakes `<Pack>.<TextPack>.<language>.fotxt-bin` for every language, whether or not it has a source."""

    releases_gil = True
    followed_limits = ()

    def __init__(self, settings: Settings) -> None:
        # Reading from a copy keeps the setting out of the recipe, so that adding a language does not make the others
        # stale. All that a job takes from the setting is in its argument.
        self._lineages = read_languages(settings.copy())
        self._base_language = next(iter(self._lineages))

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job | Failed]:
        """List a job for each language of each text pack that the base language has, and fail misnamed sources."""
        sources = sorted(name for name in names if extension(name) == "fotxt")
        if not sources:
            return
        fault = pack_name_fault(pack)
        if fault:
            yield Failed(Job(sources[0], ""), fault)
            return

        text_packs, failures = self._group_sources(pack, sources)
        yield from failures

        base = self._base_language
        names_in_base = [name for name, by_language in text_packs.items() if base in by_language]
        if not names_in_base:
            yield Failed(Job(sources[0], ""), f"pack {pack} has no text file in its base language, {base}")

        base_spellings = Spellings(names_in_base)
        for text_pack, by_language in text_packs.items():
            if base in by_language:
                yield from self._jobs_of_text_pack(pack, text_pack, by_language)
                continue
            fault = base_spellings.letter_case_fault(text_pack)
            if fault:
                for paths in by_language.values():
                    yield Failed(Job(paths[0], ""), f"{fault} in its name, as the file in {base} does")
            else:
                note = "note: pack %s: the texts %s are left out, as there is no %s.%s.fotxt"
                _log.info(note, pack, text_pack, text_pack, base)

    def _group_sources(self, pack: str, sources: list[str]) -> tuple[dict[str, _SourcesByLanguage], list[Failed]]:
        """Group sources by their text pack and language. Returns the groups, and a failure for each misnamed source."""
        text_packs: dict[str, _SourcesByLanguage] = {}
        failures = []
        for source in sources:
            name_parts = source.rpartition("/")[2].split(".")
            if len(name_parts) != 3 or not all(name_parts):
                failures.append(Failed(Job(source, ""), "must be named <TextPack>.<language>.fotxt"))
                continue

            text_pack, language, _ = name_parts
            if language in self._lineages:
                text_packs.setdefault(text_pack, {}).setdefault(language, []).append(source)
                continue

            fault = Spellings(self._lineages).letter_case_fault(language)
            if fault:
                failures.append(Failed(Job(source, ""), f"{fault} in its name, as {_LANGUAGES_SETTING} does"))
            else:
                note = "note: pack %s: %s is left out, as its language is not in %s"
                _log.info(note, pack, source, _LANGUAGES_SETTING)
        return text_packs, failures

    def _jobs_of_text_pack(self, pack: str, text_pack: str, sources: _SourcesByLanguage) -> Iterator[Job]:
        """List the job of each language. Two sources with one name give two jobs, whose clash the plan reports."""
        for language, lineage in self._lineages.items():
            lineage_sources = [sources[ancestor][0] for ancestor in lineage if ancestor in sources]
            argument = json.dumps(_TextJobArgument(text_pack, language in sources, lineage_sources))
            output = f"{pack}.{text_pack}.{language}.fotxt-bin"
            for source in sources.get(language, [lineage_sources[-1]]):
                yield Job(source, output, argument)

    def bake(self, job: Job, reader: Reader) -> Baked:
        """Merge the sources of a language's lineage into its text pack. Raises `BakeError` if one is malformed."""
        from gpubake.formats.text_pack import encode_texts

        argument = _TextJobArgument(*json.loads(job.argument))
        layers = [_read_source(source, job, argument.has_own_source, reader) for source in argument.lineage_sources]
        return Baked(job, encode_texts(argument.text_pack.encode("utf-8", "surrogateescape"), layers))


def _read_source(source: str, job: Job, has_own_source: bool, reader: Reader) -> "Texts":
    """Parse one source of a job's lineage. An error names the source, unless it is the one that the job is named by."""
    from gpubake.formats.fotxt import parse_fotxt

    def warn(message: str) -> None:
        # Many jobs read an ancestor's source. Only that of its own language warns, so that each warning shows once.
        if has_own_source and source == job.source:
            _log.warning("warning: %s: %s", source, message)

    try:
        return parse_fotxt(reader.read(source), warn)
    except BakeError as error:
        raise BakeError(str(error) if source == job.source else f"{source}: {error}") from None
