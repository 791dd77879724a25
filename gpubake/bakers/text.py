"""Text: `<TextPack>.<language>.fotxt` files to one binary pack a language, each with just the base language's keys."""

import json
import logging
from collections.abc import Collection, Iterator

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError, ConfigError
from gpubake.formats.spelling import Spellings
from gpubake.project.settings import Settings
from gpubake.project.sources import extension

_log = logging.getLogger("gpubake")
_SETTING = "Baking.BakeLanguages"


def read_languages(settings: Settings) -> dict[str, list[str]]:
    """Each language with its line of descent, from the base language down to itself."""
    lines: dict[str, list[str]] = {}
    for word in settings.words(_SETTING):
        language, has_parent, parent = word.partition(":")
        if not language or language in lines or any(mark in language for mark in "./\\"):
            raise ConfigError(f"{settings.place(_SETTING)}: {_SETTING}: {word!r} must be a plain name, listed once")
        if has_parent and parent not in lines:
            raise ConfigError(
                f"{settings.place(_SETTING)}: {_SETTING}: the parent in {word!r} must be listed before it"
            )
        lines[language] = [*lines.get(parent or next(iter(lines), ""), []), language]
    if not lines:
        raise ConfigError(f"{settings.place(_SETTING)}: {_SETTING} is empty; it must list the base language at least")
    return lines


def pack_name_fault(pack: str) -> str:
    """Why the game could not load the texts of a pack with this name. Else empty."""
    if "." not in pack:
        return ""
    return f"the pack's name {pack} has a dot, and the game splits the names of baked texts at dots; rename the pack"


class TextBaker(Baker):
    """A job's argument is its text pack's name, its own file if it has one, and the files that it is made from."""

    releases_gil = True

    def __init__(self, settings: Settings) -> None:
        self._languages = read_languages(settings.copy())  # all that a job takes from them is in its argument

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job | Failed]:
        files: dict[str, dict[str, list[str]]] = {}
        sources = sorted(name for name in names if extension(name) == "fotxt")
        if sources and (fault := pack_name_fault(pack)):
            yield Failed(Job(sources[0], ""), fault)
            return
        for source in sources:
            parts = source.rpartition("/")[2].split(".")
            if len(parts) != 3 or not all(parts):
                yield Failed(Job(source, ""), "must be named <TextPack>.<language>.fotxt")
            elif parts[1] in self._languages:
                files.setdefault(parts[0], {}).setdefault(parts[1], []).append(source)
            elif fault := Spellings(self._languages).fault(parts[1]):
                yield Failed(Job(source, ""), f"{fault} in its name, as {_SETTING} does")
            else:
                _log.info("note: pack %s: %s is left out, as its language is not in %s", pack, source, _SETTING)

        base = next(iter(self._languages))
        if sources and not any(base in by_language for by_language in files.values()):
            yield Failed(Job(sources[0], ""), f"pack {pack} has no text file in its base language, {base}")
        based = Spellings(name for name, by_language in files.items() if base in by_language)
        for name, by_language in files.items():
            if base in by_language:
                yield from self._jobs_of(pack, name, by_language)
            elif fault := based.fault(name):
                for own in by_language.values():
                    yield Failed(Job(own[0], ""), f"{fault} in its name, as the file in {base} does")
            else:
                _log.info(
                    "note: pack %s: the texts %s are left out, as there is no %s.%s.fotxt", pack, name, name, base
                )

    def _jobs_of(self, pack: str, name: str, files: dict[str, list[str]]) -> Iterator[Job]:
        """Two files with one name give two jobs with one output, which the plan refuses."""
        for language, line in self._languages.items():
            chain = [files[ancestor][0] for ancestor in line if ancestor in files]
            for source in files.get(language, chain[-1:]):
                yield Job(source, f"{pack}.{name}.{language}.fotxt-bin", json.dumps([name, language in files, chain]))

    def bake(self, job: Job, reader: Reader) -> Baked:
        from gpubake.formats.fotxt import parse_fotxt
        from gpubake.formats.text_pack import encode_texts

        (name, has_own_file, chain), layers = json.loads(job.argument), []
        for source in chain:

            def warn(message: str, source: str = source) -> None:
                if has_own_file and source == job.source:  # else its own job says so
                    _log.warning("warning: %s: %s", source, message)

            try:
                layers.append(parse_fotxt(reader.read(source), warn))
            except BakeError as error:
                raise BakeError(str(error) if source == job.source else f"{source}: {error}") from None
        return Baked(job, encode_texts(name.encode("utf-8", "surrogateescape"), layers))
