"""Writes WAV files, straight from the layout."""

import struct

import numpy as np


def riff_chunk(name, body, size=None):
    return name + struct.pack("<I", len(body) if size is None else size) + body + bytes(len(body) % 2)


def fmt(channels=1, rate=22050, bits=16, tag=1, extensible=False):
    frame = channels * bits // 8
    body = struct.pack("<HHIIHH", 0xFFFE if extensible else tag, channels, rate, 0, frame, bits)
    return riff_chunk(b"fmt ", body + struct.pack("<HHIH14x", 22, bits, 0, tag) * extensible)


def riff(*chunks):
    return b"RIFF" + struct.pack("<I", 4 + sum(map(len, chunks))) + b"WAVE" + b"".join(chunks)


def wav(samples, rate=22050, bits=16, tag=1, extensible=False):
    """`samples` is (frames, channels) of 16 bits."""
    samples = np.asarray(samples, np.int64)
    wide = (samples << 16).astype("<i4").view(np.uint8).reshape(-1, 4)[:, 4 - bits // 8 :]
    body = (samples / 32767).astype("<f4") if tag == 3 else wide ^ np.uint8(128 * (bits == 8))
    return riff(fmt(samples.shape[1], rate, bits, tag, extensible), riff_chunk(b"data", body.tobytes()))


def tune(frames, channels=1, rate=22050):
    """Two fading tones, other ones in each channel."""
    time, pitch = np.arange(frames)[:, None] / rate, 220 * (1 + np.arange(channels) / 8)
    waves = np.sin(2 * np.pi * pitch * time) + np.sin(2 * np.pi * 2.5 * pitch * time) / 2
    return (16000 * waves * np.exp(-(time % 1))).astype(np.int16)
