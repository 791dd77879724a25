"""Audio: WAV to Ogg Vorbis under the same name, and Ogg Vorbis checked and passed through."""

from collections.abc import Collection, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from gpubake.bakers.base import Baked, Baker, Job
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.kernels.device import Device
from gpubake.project.settings import Settings
from gpubake.project.sources import extension
from gpubake.project.stamps import digest_of


class AudioBaker(Baker):
    releases_gil = True

    def __init__(self, settings: Settings) -> None:
        self._quality = settings.number("Baking.AudioVorbisQuality", -0.1, 1)

    def tools(self) -> dict[str, str]:
        spec = find_spec("soundfile")  # its one file has its version; importing it would slow an idle bake
        return {"soundfile": digest_of(Path(spec.origin).read_bytes()) if spec and spec.origin else ""}

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job]:
        return (Job(name, name) for name in names if extension(name) in ("wav", "ogg"))

    def warm_up(self, device: Device) -> None:
        import_module("gpubake.formats.vorbis")

    def bake(self, job: Job, reader: Reader) -> Baked:
        from gpubake.formats.vorbis import check_vorbis, encode_vorbis
        from gpubake.formats.wav import decode_wav

        content = data = reader.read(job.source)
        if not data:
            raise BakeError("is empty")
        if encoded := extension(job.source) == "wav":
            content = encode_vorbis(*decode_wav(data), self._quality)
        else:
            check_vorbis(data)
        counters = {"audioEncoded": int(encoded), "audioPassthrough": int(not encoded)}
        return Baked(job, content, counters | {"audioInputBytes": len(data), "audioOutputBytes": len(content)})
