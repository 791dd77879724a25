"""The Audio baker: encodes a WAV as Ogg Vorbis under the same name, and checks an Ogg Vorbis and passes it through.

The codecs need NumPy and libsndfile, so they are imported only when there is a sound to bake.
"""

from collections.abc import Collection, Iterator
from importlib import import_module

from gpubake.bakers.base import Baked, Baker, Job
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.mishaps import wrong_extension_fault
from gpubake.formats.sound_length import check_sound_length
from gpubake.kernels.device import Device
from gpubake.libraries import version_of
from gpubake.project.settings import Settings
from gpubake.project.sources import extension


class AudioBaker(Baker):
    """Turns each sound into Ogg Vorbis, the one format that the engine plays."""

    releases_gil = True
    seconds_per_job = 0.0002
    followed_limits = ()
    follows_platform = True

    def __init__(self, settings: Settings) -> None:
        self._quality = settings.number("Baking.AudioVorbisQuality", -0.1, 1)  # the range of Vorbis's own scale

    def tools(self) -> dict[str, str]:
        """The version of soundfile, which brings the encoder and so decides the bytes."""
        return {"soundfile": version_of("soundfile")}

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job]:
        """A job for each WAV and Ogg file. The output keeps the source's name, `.wav` included."""
        return (Job(name, name) for name in names if extension(name) in ("wav", "ogg"))

    def is_worth_caching(self, job: Job, source_size: int) -> bool:
        """Encoding is slow, while an Ogg file is only checked and copied."""
        return extension(job.source) == "wav"

    def warm_up(self, device: Device) -> None:
        """Import the codecs."""
        import_module("gpubake.formats.vorbis")

    def bake(self, job: Job, reader: Reader) -> Baked:
        """Encode or check one sound. Raises `BakeError` if it is empty, cut short, damaged or of another format."""
        from gpubake.formats.vorbis import check_vorbis, encode_vorbis
        from gpubake.formats.wav import decode_wav

        data = reader.read(job.source)
        if not data:
            raise BakeError("is empty")
        warning = check_sound_length(data)
        if warning:
            reader.warn(job.source, warning)

        source_extension = extension(job.source)
        needs_encoding = source_extension == "wav"
        try:
            if needs_encoding:
                sound = decode_wav(data)
                content = encode_vorbis(sound.samples, sound.rate_hz, self._quality)
            else:
                check_vorbis(data)
                content = data
        except BakeError as error:
            raise BakeError(wrong_extension_fault(data, source_extension) or str(error)) from None

        counters = {
            "audioEncoded": int(needs_encoding),
            "audioPassthrough": int(not needs_encoding),
            "audioInputBytes": len(data),
            "audioOutputBytes": len(content),
        }
        return Baked(job, content, counters)
