"""Alpha planes that are awkward to mesh."""

import numpy as np
from PIL import Image, ImageDraw


def drawn(size, paint):
    image = Image.new("L", size)
    paint(ImageDraw.Draw(image))
    return np.array(image)


def dots(size, *points):
    return drawn(size, lambda pen: pen.point(points, 255))


def spiral(size, pitch):
    points, low, high = [(0, 0)], 0, size - 1
    while high - low > pitch:
        points += [(high, low), (high, high), (low, high), (low, low + pitch)]
        low, high = low + pitch, high - pitch
    return drawn((size, size), lambda pen: pen.line(points, 255))


def ring(size, thickness):
    return drawn((size, size), lambda pen: pen.ellipse((0, 0, size - 1, size - 1), outline=255, width=thickness))


SLIVER = drawn((90, 60), lambda pen: pen.line((4, 52, 84, 9), 255, 2))

AWKWARD = {
    "pixels that meet at a corner": dots((12, 12), (5, 5), (6, 6)),
    "guard bands that meet at a corner": dots((14, 14), (3, 3), (6, 6), (9, 3)),
    "guard bands that meet at a corner across words": dots((70, 12), (30, 3), (33, 6), (65, 3), (62, 6)),
    "diagonal": np.eye(40, dtype=np.uint8) * 255,
    "1x1": dots((1, 1), (0, 0)),
    "1x18": dots((1, 18), (0, 4)),
    "18x1": dots((18, 1), (4, 0), (15, 0)),
    "tight spiral": spiral(41, 2),
    "open spiral": spiral(61, 7),
    "ring": ring(64, 3),
    "sliver": SLIVER,
    "corners": dots((64, 32), (0, 0), (63, 0), (0, 31), (63, 31)),
    "chequers": np.kron(np.indices((9, 9)).sum(0) % 2, np.pad([[255] * 3] * 3, 1)).astype(np.uint8),
    "rings in rings": ring(96, 2) | np.pad(ring(56, 2), 20) | dots((96, 96), (48, 48)),
}


def random_frame(random):
    """Strokes, blobs, outlines and cut-outs, or noise."""
    width, height = random.integers(1, 100, 2).tolist()
    if random.random() < 0.15:
        shown = random.random((height, width)) < 10 ** random.uniform(-3, -0.5)
        return (shown * random.integers(1, 256, (height, width))).astype(np.uint8)

    def paint(pen):
        for _ in range(random.integers(1, 8)):
            points = [tuple(point) for point in random.integers(-5, (width + 5, height + 5), (3, 2)).tolist()]
            box = [*np.min(points, axis=0), *np.max(points, axis=0)]
            alpha, thickness = int(random.choice([0, 1, 90, 255, 255])), int(random.integers(1, 5))
            match random.integers(5):
                case 0:
                    pen.line(points, alpha, thickness)
                case 1:
                    pen.polygon(points, alpha)
                case 2:
                    pen.ellipse(box, outline=alpha, width=thickness)
                case 3:
                    pen.rectangle(box, outline=alpha, width=thickness)
                case _:
                    pen.point(points, alpha)

    return drawn((width, height), paint)
