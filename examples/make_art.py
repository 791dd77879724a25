"""Draws the example's art into Resources/. Each picture calls for another kind of mesh."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PIL import Image, ImageDraw

FOLDER = Path(__file__).parent / "Resources"
SIZE, SMOOTHING = 128, 4
Pen = ImageDraw.ImageDraw


def polar(radius: float, degrees: float, x: float = 256, y: float = 256) -> tuple[float, float]:
    return x + radius * math.cos(math.radians(degrees)), y + radius * math.sin(math.radians(degrees))


def sword(pen: Pen) -> None:
    pen.polygon([(500, 12), (484, 76), (170, 384), (128, 342), (436, 28)], "lightsteelblue")
    pen.line([(40, 472), (150, 362)], "saddlebrown", 30)
    pen.line([(88, 304), (208, 424)], "goldenrod", 26)
    pen.circle((36, 476), 24, "goldenrod")


def tree(pen: Pen) -> None:
    pen.rectangle((232, 380, 280, 508), "saddlebrown")
    for top, half in ((170, 220), (80, 160), (4, 100)):
        pen.polygon([(256, top), (256 + half, top + half), (256 - half, top + half)], "seagreen")


def star(pen: Pen) -> None:
    pen.polygon([polar(80 if point % 2 else 250, point * 36 - 90) for point in range(10)], "gold")


def portal(pen: Pen) -> None:
    pen.circle((256, 256), 248, outline="mediumorchid", width=36)


def moon(pen: Pen) -> None:
    pen.circle((256, 256), 240, "khaki")
    pen.circle((346, 216), 220, (0, 0, 0, 0))


def sparks(pen: Pen) -> None:
    for x, y, radius in ((90, 100, 70), (430, 70, 44), (400, 420, 80), (70, 440, 30), (120, 400, 20)):
        pen.polygon([polar(radius / (1 + point % 2), point * 45, x, y) for point in range(8)], "darkorange")


def windmill(pen: Pen, turn: float) -> None:
    pen.polygon([(236, 230), (276, 230), (296, 508), (216, 508)], "tan")
    for blade in range(3):
        angle = turn + blade * 120
        pen.polygon([(256, 230), polar(220, angle - 8, 256, 230), polar(220, angle + 8, 256, 230)], "indianred")


def draw(name: str, picture: Callable[[Pen], None]) -> None:
    image = Image.new("RGBA", (SIZE * SMOOTHING, SIZE * SMOOTHING))
    picture(ImageDraw.Draw(image))
    (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    image.reduce(SMOOTHING).save(FOLDER / name, optimize=True)


def main() -> None:
    for picture in (sword, tree, star, portal, moon, sparks):
        draw(f"art/{picture.__name__}.png", picture)
    lines = ["fps = 8", "count = 4"]
    for frame in range(4):
        draw(f"art/windmill/{frame}.png", partial(windmill, turn=frame * 30))
        lines.append(f"frm_{frame} = windmill/{frame}.png")
    (FOLDER / "art/windmill.fofrm").write_text("\n".join([*lines, ""]), newline="\n")
    (FOLDER / "scene.json").write_text('{"background": "art/tree.png"}\n', newline="\n")


if __name__ == "__main__":
    main()
