"""A project for each baker, of any size, from a seed of its own. The engine's baker can bake all but the sounds."""

import random
from typing import NamedTuple

import numpy as np

from bench import sources
from bench.test_metadata import source
from bench.test_models import ACTIONS, characters, props
from tests.support.effects import EFFECT
from tests.support.files import frm
from tests.support.game import pack
from tests.support.natives import script
from tests.support.sounds import wav
from tests.support.world import TAGS, item, placed

SETTINGS = """\
View.ScreenWidth = 1024
View.ScreenHeight = 768
Baking.BakeOutput = Baking
Baking.BakeLanguages = engl germ
Baking.ProtoFileExtensions = fopro fomap
Baking.RawCopyFileExtensions = bin
Baking.ModelAttachmentMaxExtent = 50
SpriteMesh.MaxTriangles = 4096
SpriteMesh.AreaSavingsWeight = 32
"""
METADATA = pack("Metadata", "Metadata", "Scripts")
WORDS = [
    f"{start}{end}" for start in ("ka", "lo", "mer", "stu", "vin", "o") for end in ("ra", "dell", "pin", "ss", "m")
]


def sentence(chance):
    return " ".join(chance.choices(WORDS, k=chance.randrange(1, 20)))


def images(count, chance):
    """Every fourth is an animation."""
    for number in range(count):
        height, width = (int(12 * 2 ** chance.uniform(0, 4)) for _ in range(2))
        if number % 4 == 3:
            yield f"{number % 50}/{number}.frm", frm([[sources.figure(60, 40, number + at) for at in range(4)]] * 6)
        else:
            yield f"{number % 50}/{number}.png", sources.PICTURES["png"](sources.figure(height, width, number))


def copies(count, chance):
    return (
        (f"{number % 50}/{number}.bin", chance.randbytes(int(2 ** chance.uniform(8, 18)))) for number in range(count)
    )


def texts(count, chance):
    for number in range(count):
        for language in ("engl", "germ"):
            lines = (f"{{Line{number}_{at}}}{{{'Hint' * (at % 3 == 0)}}}{{{sentence(chance)}}}\n" for at in range(1000))
            yield f"Part{number}.{language}.fotxt", "".join(lines)


def sounds(count, chance):
    for number in range(count):
        times = np.arange(int(22050 * chance.uniform(0.2, 3)))[:, None]
        noise = np.random.default_rng(number).normal(0, 500, times.shape)
        yield f"{number}.wav", wav(np.int16(9000 * np.sin(times * chance.uniform(0.02, 0.3)) + noise), 22050)


def effects(count, chance):
    for number in range(count):
        lines = (f"Colour += cos(Colour.wzyx * {chance.random():.3f});\n" for _ in range(chance.randrange(40)))
        yield (
            f"{number}.fofx",
            EFFECT.replace("0.5", f"{number}.25").replace("Frame.x)];\n", "Frame.x)];\n" + "".join(lines)),
        )


def prototypes(count, chance):
    """Ten to a file, most with a parent."""
    for first in range(0, count, 10):
        parts = []
        for number in range(first, min(first + 10, count)):
            own = {"Price": chance.randrange(9999), "Motto": sentence(chance), "Tag": chance.choice(WORDS)}
            own |= {"Static": number % 3 > 0} | ({"_Parent": f"I{number // 50}"} if number else {})
            parts += item(f"I{number}", **own), f"$Text engl = {sentence(chance)}\n$Text germ = {sentence(chance)}\n"
        yield f"{first}.fopro", "".join(parts)


def maps(count, chance):
    """Of 2,000 placements, every tenth with a value of its own."""
    yield from prototypes(500, chance)
    for number in range(count):
        parts = ["[ProtoMap]\nSize = 300 300\n"]
        for ident in range(1, 2001):
            own = {"Hex": f"{chance.randrange(300)} {chance.randrange(300)}"}
            own |= {"Price": chance.randrange(9999)} if ident % 10 == 0 else {}
            parts.append(placed("Item", ident, f"I{int(500 * chance.random() ** 3)}", **own) + "\n")
        yield f"M{number}.fomap", "".join(parts)


class Workload(NamedTuple):
    usual: int
    files: object  # from a count and a random generator
    packs: str
    tags: str = ""


_ACTIONS = script(*(f"Enum CritterActionAnim Made{n} = {1000 + n}" for n in range(ACTIONS)))
_MODELS, _DATA = METADATA + pack("Art", "ModelMesh ModelInfo"), script(*TAGS) + "namespace a { void Nothing() {} }"
_SCRIPTED = METADATA + pack("Scripts", "AngelScript")  # the engine's Proto wants them compiled
WORKLOADS = {
    "Image": Workload(2000, images, pack("Art", "Image")),
    "Image, meshes": Workload(2000, images, "SpriteMesh.Enabled = True\n" + pack("Art", "Image")),
    "RawCopy": Workload(1000, copies, pack("Art", "RawCopy")),
    "Text": Workload(20, texts, pack("Art", "Text")),
    "Audio": Workload(100, sounds, pack("Art", "Audio")),
    "Effect": Workload(30, effects, pack("Art", "Effect")),
    "Characters": Workload(8, lambda count, _: characters(count, 2500, 9), _MODELS, _ACTIONS),
    "Props": Workload(150, lambda count, _: props(count, 330), _MODELS, _ACTIONS),
    "Metadata": Workload(
        300, lambda count, _: ((f"{n}.fos", source(n)) for n in range(count)), pack("Metadata", "Metadata", "Art")
    ),
    "Config": Workload(5, lambda *_: (), METADATA + pack("Art", "Config", ""), _DATA),
    "Proto": Workload(5000, prototypes, _SCRIPTED + pack("Art", "Proto"), _DATA),
    "ProtoText": Workload(5000, prototypes, METADATA + pack("Art", "ProtoText"), _DATA),
    "Map": Workload(50, maps, _SCRIPTED + pack("Art", "Proto Map"), _DATA),
}
SIZES = {"one": 0, "usual": 1, "tenfold": 10}


def project_files(name, size, engine_settings):
    """`engine_settings` has the name and type of each built-in one, since Config wants a value for all."""
    usual, files, packs, tags = WORKLOADS[name]
    count, settings = usual * SIZES[size] or 1, SETTINGS
    if name == "Config":
        zeros = (
            f"{key} = {'' if 'string' in kind or 'vector' in kind else 0}\n"
            for key, (_, kind) in engine_settings.items()
        )
        settings = "".join(zeros) + settings
        settings += "".join(f"[SubConfig]\nName = S{n}\nView.ScreenWidth = {n + 640}\n" for n in range(count))
    own = {f"Art/{path}": content for path, content in files(count, random.Random(f"{name} {size}"))}
    return {"Game.fomain": settings + packs, "Scripts/a.fos": tags, **own}
