"""Audio: WAV to Ogg Vorbis under the same name, and Ogg Vorbis checked and passed through."""

from collections.abc import Collection, Iterator
from importlib import import_module

from gpubake.bakers.base import Baked, Baker, Job
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.mishaps import misnaming
from gpubake.formats.sound_length import check_length
from gpubake.kernels.device import Device
from gpubake.libraries import version_of
from gpubake.project.settings import Settings
from gpubake.project.sources import extension


class AudioBaker(Baker):
    releases_gil = True

    def __init__(self, settings: Settings) -> None:
        self._quality = settings.number("Baking.AudioVorbisQuality", -0.1, 1)

    def tools(self) -> dict[str, str]:
        return {"soundfile": version_of("soundfile")}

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
        if doubt := check_length(data):
            reader.warn(job.source, doubt)
        encoded = extension(job.source) == "wav"
        try:
            if encoded:
                content = encode_vorbis(*decode_wav(data), self._quality)
            else:
                check_vorbis(data)
        except BakeError as error:
            raise BakeError(misnaming(data, extension(job.source)) or str(error)) from None
        counters = {"audioEncoded": int(encoded), "audioPassthrough": int(not encoded)}
        return Baked(job, content, counters | {"audioInputBytes": len(data), "audioOutputBytes": len(content)})
