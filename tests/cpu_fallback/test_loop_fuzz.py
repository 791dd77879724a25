"""Every compiled loop, on seeded random input: once compiled, and once as plain Python with every index checked.

A loop takes bare pointers, so a step outside a buffer would corrupt memory in silence. Both ways must also agree.
"""

import random
import re
import zlib
from array import array
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gpubake.bakers.data import prototype_records
from gpubake.bakers.data.declarations import read_families
from gpubake.bakers.data.faults import FaultLog
from gpubake.bakers.data.folding import fold
from gpubake.bakers.data.inheritance import InheritanceRules
from gpubake.bakers.data.proto_compiler import compile_prototypes
from gpubake.bakers.data.section_table import SectionTable
from gpubake.bakers.image.visible_pixels import count_visible_pixels
from gpubake.cpu_fallback import gather
from gpubake.cpu_fallback.loops import Loop
from gpubake.errors import BakeError
from gpubake.formats import fnv, png
from gpubake.formats.distinct_spans import number_distinct_spans
from gpubake.formats.fallout_palette import STANDARD_PALETTE
from gpubake.formats.fotxt import parse_fotxt
from gpubake.formats.palette import look_up_colours
from gpubake.formats.property_record import PropertyValues, encode_records, make_record_template
from gpubake.formats.sprite import Frame, Mesh
from gpubake.formats.text_pack import encode_texts
from gpubake.geometry.distinct_rows import distinct_rows
from gpubake.meshmaps import topology
from gpubake.meshmaps.read import ply
from gpubake.properties.values import _encode_hex_list
from gpubake.verification.cover import check_mesh_cover
from tests.atlas.loop_driver import atlas_pages
from tests.formats.test_damage import LOOPED, damaged, small_sprites  # noqa: F401
from tests.support import surfaces
from tests.support.game import ROOT
from tests.support.world import World

ROUNDS = 200
POINTED_AT = []  # the arrays whose addresses the driver at hand passes
CODES = {"uint8": "B", "uint32": "I", "int64": "q", "uint64": "Q", "float64": "d"}


class Checked:
    """Stands for a pointer. Unlike a list it refuses negative indices, and like C it wraps what it stores."""

    def __init__(self, buffer, code):
        view = memoryview(buffer)
        self.view = (view.cast("B") if view.nbytes else memoryview(b"")).cast(code)

    def _inside(self, index):
        assert 0 <= index < len(self.view), f"index {index} of {len(self.view)}"
        return index

    def __getitem__(self, index):
        return self.view[self._inside(index)]

    def __setitem__(self, index, value):
        if self.view.format != "d":
            span = 1 << 8 * self.view.itemsize
            lowest = -span // 2 if self.view.format == "q" else 0
            value = (int(value) - lowest) % span + lowest
        self.view[self._inside(index)] = value


def jumble(chance, pieces, most=30):
    return b"".join(chance.choices(pieces, k=chance.randrange(most)))


def numbers(chance):
    return np.random.default_rng(chance.getrandbits(32))


def image(chance):
    parse, data = LOOPED[chance.choice([name for name in LOOPED if name != "fotxt"])]
    for _ in range(chance.randint(1, 3)):
        data = next(damaged(data or b"\0", chance.random()))
    return parse(data)


def texts(chance):
    pieces = [b"{", b"}", b"\n", b" ", b"{a}{}{x}\n", b"{b}{c}{y\nz}\n", b"{%s}{}{}\n" % (b"k" * chance.randrange(120))]
    layers = [
        parse_fotxt(jumble(chance, pieces[chance.choice([0, 4]) :], 12), str) for _ in range(chance.randint(1, 3))
    ]
    return encode_texts(b"T" * chance.randrange(3), layers)


def placements(chance):
    pieces = [
        b"[",
        b"]",
        b"/",
        b"\n",
        b"\n",
        b" ",
        b"\n[A/B]\n",
        b"[M]\n",
        b"$Id = ",
        b"Hex = ",
        b"7",
        b"99999",
        b"H",
        b"$",
    ]
    return fold(jumble(chance, [*pieces, b"Hex = 1 2\n", b"$Id = 3\n"], 60))


def hexes(chance):
    sound = [b'"%d %d"' % (chance.randrange(20000), chance.randrange(99)) for _ in range(chance.randrange(5))]
    noise = jumble(chance, [b'"', b" ", b"12345", b"6", "é".encode()], 3)
    return _encode_hex_list((b" ".join(sound) + noise).decode())


def records(chance):
    size = chance.randrange(4, 40)
    blocks = [bytes(chance.choices([0, 0, 0, 1, 255], k=size)) for _ in range(2)] + [(b"\1" + bytes(4)) * size]
    flats = [
        b"",
        *(make_record_template(PropertyValues(block[:size], {1: chance.randbytes(3)}, 3)) for block in blocks),
    ]
    rows = array("q", chance.choices(range(len(flats)), k=chance.randrange(6)))
    patches = array("q", (chance.choice([-1, 0, 0x01000001]) for _ in rows))
    return encode_records(flats, rows, rows, patches, size, chance.randrange(size - 3))


def prototypes(chance):
    """Mostly sound ones, since the later loops run only for those."""
    lines = [
        b"Price = %d",
        b" Motto=%d x ",
        b'Motto = "%d"',
        b"Tag = t%d",
        b"Secret = s%d",
        b"Cost = %d",
        b"_x = %d",
        b"%d",
    ]
    files = {}
    for number in range(chance.randint(1, 4)):
        own = [line % chance.randrange(3) for line in chance.choices(lines, k=chance.randrange(5))]
        parents = b" ".join(b"I%d" % parent for parent in range(number) if chance.random() < 0.5)
        noise = jumble(chance, [b"[", b"]", b"=", b"#", b"+=", b"\n", b"\t"], 9) if chance.random() < 0.2 else b""
        files[f"I{number}.fopro"] = b"\n".join([b"A = 1", b"[ProtoItem]", b"$Parent = " + parents, *own, noise])
    view = SimpleNamespace(outlines=lambda _: files)
    reader = SimpleNamespace(consult=lambda *_: view, place=str)
    faults = FaultLog()
    families = read_families(SectionTable(reader, ["fopro"], faults), reader, prototypes.schemas[0], faults)
    sides = compile_prototypes(prototypes.schemas, families, InheritanceRules(False, True), reader, faults)
    return len(faults), [side.encode() for side in sides.values()]


@pytest.fixture(scope="module", autouse=True)
def _schemas(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("world"))
    world.declare("MigrationRule Property Item Cost Price")
    world.bake(only=["Metadata"])
    prototypes.schemas = [world.schema(side) for side in ("server", "client")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prototype_records, "_TEMPLATE_BYTES", 32)  # so that templates do not fit
        yield


def spans(chance):
    count = chance.choice([0, 5, 5, 5, 5, 5, 5, 5, 30, 900])  # the last fills the first table
    starts = array("q", chance.choices(range(40), k=count))
    ends = array("q", (start + chance.randrange(5) for start in starts))
    tags = array("q", chance.choices(range(-1, 9), k=count))
    return number_distinct_spans(jumble(chance, [b"a", b"b", b"c"], 44).ljust(44), starts, ends, tags)


def hashes(chance):
    inputs = [chance.randbytes(chance.randrange(1, 40)) for _ in range(4)]
    count, states = chance.randrange(min(map(len, inputs))), array("Q", [fnv.FNV_BASIS] * 4)
    fnv._hash_four_inputs(*inputs, array("q", [len(data) - count for data in inputs]), states, count)
    return fnv.fnv(inputs[0], start=chance.randrange(len(inputs[0]))), [state % 2**64 for state in states]


def frames(chance):
    draw = numbers(chance)
    shapes = [(chance.randint(1, 9), chance.randint(1, 9), 4) for _ in range(chance.randint(1, 3))]
    stripes = np.full((5, 7, 4), 255, np.uint8) * np.uint8(np.arange(7) % 2 == 0)[:, None]
    wide = draw.integers(0, 256, (2, chance.choice([31, 32, 33, 70]), 4), np.uint8)
    POINTED_AT[:] = [stripes, wide, *(draw.integers(0, 256, shape, np.uint8) for shape in shapes)]
    return count_visible_pixels(POINTED_AT, chance.randrange(255))


def pngs(chance):
    """Rows of random bytes, so every filter occurs, and now and then an unknown one."""
    width, height = chance.randint(1, 6), chance.randint(1, 4)
    colour_type, depth, bits = chance.choice([(0, 1, 1), (0, 4, 4), (0, 16, 16), (2, 8, 24), (6, 8, 32), (6, 16, 64)])
    header = png._PngHeader(width, height, depth, colour_type, 0, 0, 0)
    filters = chance.choices(range(6), [9, 9, 9, 9, 9, 1], k=height)
    rows = b"".join(bytes([row_filter]) + chance.randbytes((width * bits + 7) // 8) for row_filter in filters)
    samples = png._read_samples(zlib.compress(rows), header)
    return look_up_colours(STANDARD_PALETTE, samples[..., 0]).tolist(), samples.tolist()


def covers(chance):
    """A baked sprite may be anybody's, so its triangles need not be sound, only inside its frame."""
    draw, (width, height, columns, rows) = numbers(chance), (chance.randint(1, 8) for _ in range(4))
    vertices = draw.integers(0, (columns + 1, rows + 1), (6, 2)).astype(np.uint16)
    origin = chance.randrange(1 - columns, width), chance.randrange(1 - rows, height)
    mesh = Mesh(vertices, draw.integers(0, 6, 3 * chance.randint(1, 3)).astype(np.uint16), (width, height), origin)
    source = Frame(draw.integers(0, 256, (height, width, 4), np.uint8))
    return check_mesh_cover(source, Frame(np.zeros((rows, columns, 4), np.uint8), mesh=mesh), chance.choice([0, 254]))


def meshes(chance):
    draw, count = numbers(chance), chance.randint(1, 20)
    ones, others = draw.integers(0, count, (2, chance.randint(1, 30)), np.int32)
    rows = draw.integers(0, 3, (count, chance.randint(1, 3))).astype(np.uint32)
    return distinct_rows(rows), topology.group_by_label(ones), topology.connected_components(count, ones, others)


def polygons(chance):
    data = surfaces.ply(surfaces.floor())
    head = data.index(b"end_header")
    with np.errstate(all="ignore"):
        return ply.read(Path("a.ply"), data[:head] + next(damaged(data[head:], chance.random())))


def copies(chance):
    joined = gather.JoinedArrays([np.frombuffer(chance.randbytes(chance.randrange(9)), np.uint8) for _ in range(5)])
    POINTED_AT[:] = joined._arrays
    out = np.zeros(chance.randint(1, 20), np.uint8)
    return joined.copy_to(out, chance.randrange(joined.byte_count or 1)), out


DRIVERS = {
    image: ["_unpack_art", "_paint_blocks", "_unpack_bam", "paint_runs"],
    texts: ["_count_byte", "_scan_entries", "_sort_entries", "_write_entries", "_hash_spans"],
    placements: ["_fold"],
    hexes: ["_scan_hexes"],
    prototypes: ["_scan_lines", "_copy_values", "_tag_entries", "_choose_entries", "_fill_templates"],
    spans: ["_number_spans"],
    records: ["_write_records"],
    hashes: ["_hash_bytes", "_hash_four_inputs"],
    pngs: ["_unfilter_rows", "_look_up"],
    frames: ["_count_visible"],
    covers: ["_find_gap_or_overlap"],
    meshes: ["_group_rows", "_scatter_by_label", "_unite_linked_nodes"],
    polygons: ["_find_lists"],
    copies: ["_copy_range"],
    atlas_pages: ["_trim_in_place", "_mark_touched_pixels", "_list_spans", "_place_footprints", "_overlay", "_bleed"],
}


def outcomes(driver):
    chance = random.Random(driver.__name__)
    while True:
        try:
            yield repr(driver(chance))
        except BakeError as error:
            assert "AssertionError" not in str(error)  # as the PLY reader wraps every error
            yield str(error)


@pytest.mark.parametrize("driver", DRIVERS, ids=lambda driver: driver.__name__)
def test_a_loop_stays_inside_its_buffers_and_agrees_with_its_machine_code(driver, monkeypatch):
    compiled, called = list(islice(outcomes(driver), ROUNDS)), set()

    def checked(value, kind):
        if kind and kind.endswith("*"):
            return [Checked(own, CODES[kind.removesuffix("*")]) for own in POINTED_AT]
        return Checked(value, CODES[kind]) if kind else value

    def as_python(loop, *arguments):
        called.add(loop.function.__name__)
        return loop.function(*map(checked, arguments, loop.element_types))

    monkeypatch.setattr(Loop, "__call__", as_python)
    assert list(islice(outcomes(driver), ROUNDS)) == compiled
    assert called >= set(DRIVERS[driver])
    assert len(set(compiled)) > ROUNDS // 20


def test_every_loop_has_a_driver():
    files = (path for top in ("gpubake", "cpu_fallback", "kernels") for path in (ROOT / top).rglob("*.py"))
    names = [name for path in files for name in re.findall(r"^@Loop\ndef (\w+)", path.read_text("utf-8"), re.M)]
    assert sorted(names) == sorted(name for own in DRIVERS.values() for name in own)
