"""The Audio baker."""

import io
import struct

import numpy as np
import pytest
import soundfile

from gpubake.formats import ogg, vorbis
from gpubake.formats.wav import decode_wav
from tests.support.game import pack
from tests.support.sounds import fmt, riff, riff_chunk, tune, wav

CONFIG = pack("Art", "Audio")
BEEP = wav(tune(3000))
OGG = vorbis.encode_vorbis(tune(30_000), 22050, 0.5)
DATA = riff_chunk(b"data", struct.pack("<3h", 1, -2, 3))


def heard(data):
    samples, rate = soundfile.read(io.BytesIO(data), always_2d=True)
    return samples * 32768, rate


def decibels(source, decoded):
    return 10 * np.log10(np.square(source, dtype=float).sum() / np.square(source - decoded).sum())


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize(("bits", "tag"), [(8, 1), (16, 1), (24, 1), (32, 1), (32, 3)])
def test_every_profile_gives_the_same_samples(bits, tag, extensible):
    source = tune(99, 2) & ~255
    samples, rate = decode_wav(wav(source, 8000, bits, tag, extensible))
    assert (samples.tolist(), rate) == (source.tolist(), 8000)


def test_wide_integers_are_cut_and_floats_are_clamped_and_rounded_away_from_zero():
    assert decode_wav(riff(fmt(bits=24), riff_chunk(b"data", b"\xff\1\0\1\xff\xff")))[0].tolist() == [[1], [-1]]
    floats = np.float32([2, -np.inf, 0.5, -0.5, 2.5 / 32767, 0.4 / 32767]).tobytes()
    samples, _ = decode_wav(riff(fmt(bits=32, tag=3), riff_chunk(b"data", floats)))
    assert samples.ravel().tolist() == [32767, -32767, 16384, -16384, 3, 0]


@pytest.mark.parametrize(
    "chunks",
    [
        [riff_chunk(b"LIST", b"odd"), DATA, riff_chunk(b"bext", bytes(600)), fmt(), b"ID3"],
        [fmt(2), riff_chunk(b"data", bytes(8)), fmt(), DATA],
        [fmt(), riff_chunk(b"data", DATA[8:], 0xFFFFFFFF)],
        [fmt(), riff_chunk(b"data", DATA[8:] + b"\7")],
    ],
    ids=["any order", "the last counts", "streamed", "half a frame more"],
)
def test_chunks_as_programs_leave_them(chunks):
    assert decode_wav(riff(*chunks))[0].tolist() == [[1], [-2], [3]]


@pytest.mark.parametrize(("frames", "channels", "rate"), [(50_001, 1, 22050), (40_000, 2, 44100), (9000, 4, 96000)])
def test_the_sound_keeps_its_name_length_rate_and_channels(bake, frames, channels, rate):
    source = tune(frames, channels, rate)
    decoded, decoded_rate = heard(bake({"Art/a.WAV": wav(source, rate)}, config=CONFIG).tree["Art/a.WAV"])
    assert (decoded.shape, decoded_rate) == (source.shape, rate)
    assert decibels(source, decoded) > 30


def test_one_frame_and_minutes_of_sound():
    for frames in (1, 3_200_000):
        assert len(heard(vorbis.encode_vorbis(tune(frames), 8000, 0))[0]) == frames


def test_the_bytes_repeat_and_follow_the_quality(game):
    game.bake({"Game.fomain": CONFIG, "Art/a.wav": wav(tune(30_000)), "Art/b.ogg": OGG, "Art/c.acm": "no"})
    assert game.tree() == {"Art/a.wav": OGG, "Art/b.ogg": OGG}
    counters = {"audioEncoded": 1, "audioPassthrough": 1, "audioInputBytes": 60_044 + len(OGG)}
    assert game.report()["bakers"][0]["details"]["counters"] == counters | {"audioOutputBytes": 2 * len(OGG)}
    sizes = []
    for quality in ("-0.1", "0.3", "1"):
        result = game.rebake(settings={"Baking.AudioVorbisQuality": quality})
        assert result.baked["Art/a.wav"] == "Baking.AudioVorbisQuality changed"
        sizes.append(len(game.tree()["Art/a.wav"]))
    assert sizes[0] < sizes[1] < len(OGG) < sizes[2]


@pytest.mark.parametrize(
    "data", [b"ID3\3" + bytes(300) + OGG, OGG + b"TAG" + bytes(125), OGG + OGG], ids=["ID3v2", "ID3v1", "chained"]
)
def test_an_ogg_that_the_engine_takes_passes_unchanged(bake, data):
    assert bake({"Art/a.ogg": data}, config=CONFIG).tree == {"Art/a.ogg": data}


def opus():
    soundfile.write(file := io.BytesIO(), np.zeros(960), 48000, "OPUS", format="OGG")
    return file.getvalue()


def without_codebooks():
    pages = list(ogg.split_pages(OGG.replace(b"\5vorbis", b"\5vorbis\xff\0", 1)[: len(OGG)]))[:2]
    pages[1][22:26] = vorbis._page_checksum(pages[1])
    return b"".join(pages)


BAD = {
    "empty.wav": (b"", "is empty"),
    "ogg.wav": (OGG, "is named .wav, but its content is OGG"),
    "mp3.wav": (b"ID3" + bytes(50), "is not a RIFF WAVE"),
    "adpcm.wav": (riff(fmt(bits=4, tag=2), DATA), "holds ADPCM of 4 bits"),
    "double.wav": (riff(fmt(bits=64, tag=3), DATA), "holds floating point of 64 bits"),
    "silent.wav": (riff(fmt(4), DATA), "has no samples"),
    "headless.wav": (riff(DATA), "lacks a whole fmt chunk"),
    "no rate.wav": (riff(fmt(rate=0), DATA), "at 0 Hz"),
    "nan.wav": (riff(fmt(bits=32, tag=3), riff_chunk(b"data", np.float32([0, np.nan]).tobytes())), "sample 1 is not"),
    "fast.wav": (wav([[0]], 384_000), "up to 255 at 200,000 Hz"),
    "crowd.wav": (wav([[0] * 256]), "has 256 channels"),
    "wav.ogg": (BEEP, "is named .ogg, but its content is WAV"),
    "opus.ogg": (opus(), "holds Opus"),
    "half.wav": (wav(tune(900))[:900], "it has 856 of its 1,800 bytes of samples"),
    "half.ogg": (OGG[:-100], "ends in the middle of a page"),
    "short.ogg": (OGG[:500], "is cut short"),
    "flipped.ogg": (OGG[:500] + bytes([~OGG[500] & 255]) + OGG[501:], "wrong checksum"),
    "codebooks.ogg": (without_codebooks(), "headers cannot be read"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_sound_is_named_and_the_others_are_baked(bake, name):
    result = bake({f"Art/{name}": BAD[name][0], "Art/good.wav": BEEP}, config=CONFIG)
    assert (result.code, list(result.tree)) == (1, ["Art/good.wav"])
    assert f"Art/{name}: " in result.err
    assert BAD[name][1] in result.err


@pytest.mark.parametrize(
    ("option", "message"),
    [("--set=Baking.AudioVorbisQuality=5", "from -0.1 to 1"), ("--engine-profile=2026.08", "has no Audio baker")],
)
def test_a_wrong_setup_is_refused_even_without_sounds(bake, option, message):
    result = bake({"Art/a.txt": ""}, option, config=CONFIG)
    assert (result.code, message in result.err) == (2, True)


@pytest.mark.parametrize("name", ["half.wav", "half.ogg"])
def test_half_a_sound_is_not_copied_for_an_older_engine_either(bake, name):
    result = bake({f"Art/{name}": BAD[name][0]}, "--engine-profile=2026.08")
    assert (result.code, result.tree) == (1, {})
    assert BAD[name][1] in result.err


def test_an_ogg_that_is_cut_between_pages_gets_a_warning(bake):
    result = bake({"Art/a.ogg": OGG[: OGG.rindex(b"OggS")]}, config=CONFIG)
    assert "a.ogg: its last page is not marked as the last" in result.err
