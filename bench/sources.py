"""One source file of each format, of about the size that games have, and of a large size.

The engine's baker misreads many ordinary ART, BAM and SPR files, so these are of the kinds that it can read.
"""

import io

import numpy as np
from PIL import Image

from tests.support import legacy
from tests.support.effects import EFFECT
from tests.support.files import frm
from tests.support.sounds import tune, wav


def figure(height, width, seed=0):
    """Indices: a mottled oval with slits, on a clear ground."""
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    inside = (x * x + y * y < 0.9) & (np.sin(x * width / 5 + y * 9 + seed) < 0.8)
    return inside * np.random.default_rng(seed).integers(1, 40, (height, width))


def _saved(picture, **options):
    Image.fromarray(np.uint8(legacy.painted(picture))).save(file := io.BytesIO(), **options)
    return file.getvalue()


def _spr(side, count):
    layers = [legacy.zar(figure(side * 4 // 3 >> number, side >> number), b"\0") for number in range(3)] + [None]
    return legacy.spr(lambda *slot: layers[slot[2]], count, {b"a": range(count)}) + b"<spranim_img>\0"


def _sound(seconds):
    samples = tune(int(44100 * seconds), 2, 44100)
    return wav(samples + np.random.default_rng(0).integers(-999, 999, samples.shape), 44100)


def _ogg(seconds):
    from gpubake.formats.vorbis import encode_vorbis
    from gpubake.formats.wav import decode_wav

    return encode_vorbis(*decode_wav(_sound(seconds)), 0.5)


def _frames(side, count):
    return [figure(side * 4 // 3, side, seed) for seed in range(count)]


PICTURES = {
    "png": lambda picture: _saved(picture, format="PNG"),
    "tga": lambda picture: _saved(picture, format="TGA", compression="tga_rle"),
    "rix": legacy.rix,
    "art": lambda picture: legacy.art([[picture]] * 2),
    "zar": legacy.zar,
    "mos": legacy.mos,
}
ANIMATIONS = {
    "frm": lambda side, count: frm([_frames(side, count)] * 6),
    "spr": _spr,
    "til": lambda side, count: legacy.til(*map(legacy.zar, _frames(side, 6 * count))),
    "bam": lambda side, count: legacy.bam(_frames(side, 6 * count), [range(6 * count)]),
}
SOUNDS = {"wav": _sound, "ogg": _ogg}
FORMATS = [*PICTURES, *ANIMATIONS, *SOUNDS, "fofx"]


def _contents(kind, size):
    """The files of a project: "one" small file, "many" of them, or a few "large" ones."""
    large = size == "large"
    if kind == "fofx":
        line = "Colour += sin(Colour.yzwx) * texture(MainTex, Colour.xy);\n"
        text = EFFECT.replace("Frame.x)];\n", "Frame.x)];\n" + line * (300 if large else 0))
        return [
            text.replace("0.5", f"{number}.5").encode() for number in range({"one": 1, "many": 300, "large": 20}[size])
        ]
    if kind in PICTURES:
        content, many = PICTURES[kind](figure(*((2000, 2000) if large else (128, 96)))), 4000
    elif kind in ANIMATIONS:
        content, many = ANIMATIONS[kind](*((240, 8) if large else (48, 4))), 600
    else:
        content, many = SOUNDS[kind](30 if large else 0.5), 400
    return [content] * {"one": 1, "many": many, "large": 16}[size]


def named_sources(kind, size):
    return [(f"{number}.{kind}", content) for number, content in enumerate(_contents(kind, size))]
