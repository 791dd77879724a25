"""An independent judge of atlases, which uses nothing of gpubake's; and pictures to pack."""

import json
from io import BytesIO
from types import SimpleNamespace

import numpy as np
from PIL import Image

from gpubake.selftest.sprites import sample_frames


def image_file(pixels, kind="PNG", **options):
    file = BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, kind, **options)
    return file.getvalue()


def figures(count, side=40, seed=0):
    """By file name, RGBA pictures with limbs, specks and holes. Each has its own red, and noise in green and blue."""
    random = np.random.default_rng(seed)
    pictures = {}
    for index, alpha in enumerate(sample_frames(count, side, seed)):
        pixels = random.integers(0, 256, (*alpha.shape, 4), np.uint8)
        pixels[..., 0] = 5 * index % 256
        pixels[..., 3] = alpha
        pictures[f"{index}figure.png"] = pixels
    return pictures


def read_atlas(folder):
    """`frames` has each frame's JSON by name, and with it its `page`: an index into `pages`."""
    atlas = SimpleNamespace(pages=[], frames={}, animations={}, documents=[])
    while (folder / f"atlas-{len(atlas.pages)}.json").exists():
        document = json.loads((folder / f"atlas-{len(atlas.pages)}.json").read_bytes())
        page = np.asarray(Image.open(folder / document["meta"]["image"]))
        assert page.shape == (document["meta"]["size"]["h"], document["meta"]["size"]["w"], 4)
        assert atlas.frames.keys().isdisjoint(document["frames"])
        atlas.frames |= {name: {**frame, "page": len(atlas.pages)} for name, frame in document["frames"].items()}
        atlas.animations |= document["animations"]
        atlas.documents.append(document)
        atlas.pages.append(page)
    return atlas


def visible(pixels):
    """With 0 for the colour of every clear pixel."""
    return np.where(pixels[..., 3:] > 0, pixels, 0)


def _box(box):
    return slice(box["y"], box["y"] + box["h"]), slice(box["x"], box["x"] + box["w"])


def mesh_pixels(frame):
    """Two masks of the frame's rectangle: the pixels that its mesh touches, and those whose corners it all covers."""
    box = frame["frame"]
    y, x = np.indices((box["h"] + 1, box["w"] + 1))
    touched = np.zeros((box["h"], box["w"]), bool)
    covered = np.zeros(x.shape, bool)
    vertices = np.array(frame["verticesUV"]) - (box["x"], box["y"])
    assert (vertices >= 0).all() and (vertices <= (box["w"], box["h"])).all()

    for corners in vertices[frame["triangles"]]:
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        points = slice(top, bottom + 1), slice(left, right + 1)
        sides = np.array(
            [
                (end[0] - start[0]) * (y[points] - start[1]) - (end[1] - start[1]) * (x[points] - start[0])
                for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True)
            ]
        )
        covered[points] |= (sides >= 0).all(axis=0)
        inside = sides > 0  # a pixel is touched unless one edge has all its four corners outside
        has_corner_inside = inside[:, 1:, 1:] | inside[:, 1:, :-1] | inside[:, :-1, 1:] | inside[:, :-1, :-1]
        touched[top:bottom, left:right] |= has_corner_inside.all(axis=0)
    return touched, covered[1:, 1:] & covered[1:, :-1] & covered[:-1, 1:] & covered[:-1, :-1]


def draw_back(atlas, name, mask=None):
    """A frame at the size of its source: its whole rectangle, or the pixels of it that a mask has."""
    frame = atlas.frames[name]
    picture = visible(atlas.pages[frame["page"]][_box(frame["frame"])])
    drawn = np.zeros((frame["sourceSize"]["h"], frame["sourceSize"]["w"], 4), np.uint8)
    drawn[_box(frame["spriteSourceSize"])] = picture if mask is None else picture * mask[..., None]
    return drawn


def check_atlas(atlas, sources, *, interlock=False, gap=2):
    """Assert that every frame draws its source and nothing else, and that `gap` pixels lie between any two."""
    assert atlas.frames.keys() == sources.keys()
    taken = [np.zeros((page.shape[0] + gap, page.shape[1] + gap), bool) for page in atlas.pages]
    seen = set()
    for name, frame in atlas.frames.items():
        source = visible(sources[name])
        box, trimmed = frame["frame"], frame["spriteSourceSize"]
        assert frame["rotated"] is False
        assert frame["trimmed"] == ((box["h"], box["w"]) != source.shape[:2]), name
        shifts = np.array(frame["verticesUV"]) - frame["vertices"]
        assert (shifts == (box["x"] - trimmed["x"], box["y"] - trimmed["y"])).all(), name

        touched, covered = mesh_pixels(frame)
        for mask in (touched, covered) if interlock else (touched, covered, None):
            assert np.array_equal(draw_back(atlas, name, mask), source), name

        place = (frame["page"], str(frame["verticesUV"]))
        if place not in seen:
            seen.add(place)
            owned = np.pad(touched if interlock else np.ones_like(touched), ((0, gap), (0, gap)))
            for axis in (0, 1) * gap:
                owned |= np.roll(owned, 1, axis)
            on_page = taken[frame["page"]][_box({**box, "w": box["w"] + gap, "h": box["h"] + gap})]
            assert not (on_page & owned).any(), name
            on_page |= owned


def area_ratio(atlas, sources, padding=2):
    """The pages' area, over the sum of the distinct, trimmed, padded rectangles."""
    distinct = set()
    for pixels in sources.values():
        rows, columns = np.nonzero(pixels[..., 3])
        if len(rows):
            trimmed = visible(pixels[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1])
            distinct.add((trimmed.shape[:2], hash(trimmed.tobytes())))
    rectangles = sum((height + padding) * (width + padding) for (height, width), _ in distinct)
    return sum(page.size // 4 for page in atlas.pages) / rectangles


def read_pictures(folder):
    paths = sorted(folder.rglob("*.png"))
    return {path.relative_to(folder).as_posix(): np.asarray(Image.open(path).convert("RGBA")) for path in paths}
