"""Draws the example's art into Resources/. Each picture calls for another kind of mesh.

Pictures are drawn on a canvas of 512 by 512 pixels, with y downwards, and are then scaled down to smooth their edges.
"""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PIL import Image, ImageDraw

RESOURCES = Path(__file__).parent / "Resources"
CANVAS_SIZE = 512
SCALE_DOWN = 4
CENTER = (256, 256)
TRANSPARENT = (0, 0, 0, 0)
WINDMILL_FRAMES = 4

Pen = ImageDraw.ImageDraw
Point = tuple[float, float]


def polar_point(center: Point, radius: float, degrees: float) -> Point:
    """The point at a distance from `center`, at an angle clockwise from the right."""
    x, y = center
    angle = math.radians(degrees)
    return x + radius * math.cos(angle), y + radius * math.sin(angle)


def star_corners(center: Point, tips: int, radius: float, inner_radius: float, turn_degrees: float = 0) -> list[Point]:
    """The corners of a star: a tip, then the notch after it, and so on round."""
    corners = []
    for index in range(2 * tips):
        is_tip = index % 2 == 0
        corners.append(polar_point(center, radius if is_tip else inner_radius, turn_degrees + index * 180 / tips))
    return corners


def draw_sword(pen: Pen) -> None:
    """A thin diagonal shape, whose quad is mostly empty."""
    pen.polygon([(500, 12), (484, 76), (170, 384), (128, 342), (436, 28)], "lightsteelblue")  # blade
    pen.line([(40, 472), (150, 362)], "saddlebrown", width=30)  # grip
    pen.line([(88, 304), (208, 424)], "goldenrod", width=26)  # guard
    pen.circle((36, 476), 24, "goldenrod")  # pommel


def draw_tree(pen: Pen) -> None:
    """A shape that is nearly a triangle."""
    pen.rectangle((232, 380, 280, 508), "saddlebrown")
    for top, height in ((170, 220), (80, 160), (4, 100)):
        bottom = top + height
        pen.polygon([(256, top), (256 + height, bottom), (256 - height, bottom)], "seagreen")


def draw_star(pen: Pen) -> None:
    """A concave shape with straight edges."""
    pen.polygon(star_corners(CENTER, tips=5, radius=250, inner_radius=80, turn_degrees=-90), "gold")


def draw_portal(pen: Pen) -> None:
    """A shape with a hole."""
    pen.circle(CENTER, 248, outline="mediumorchid", width=36)


def draw_moon(pen: Pen) -> None:
    """A concave shape with curved edges."""
    pen.circle(CENTER, 240, "khaki")
    pen.circle((346, 216), 220, TRANSPARENT)


def draw_sparks(pen: Pen) -> None:
    """Several islands."""
    for x, y, radius in ((90, 100, 70), (430, 70, 44), (400, 420, 80), (70, 440, 30), (120, 400, 20)):
        pen.polygon(star_corners((x, y), tips=4, radius=radius, inner_radius=radius / 2), "darkorange")


def draw_windmill(pen: Pen, turn_degrees: float) -> None:
    """One frame of an animation, in which each frame needs a mesh of its own."""
    pen.polygon([(236, 230), (276, 230), (296, 508), (216, 508)], "tan")
    hub = (256, 230)
    for blade in range(3):
        degrees = turn_degrees + blade * 120
        pen.polygon([hub, polar_point(hub, 220, degrees - 8), polar_point(hub, 220, degrees + 8)], "indianred")


def save_picture(name: str, draw: Callable[[Pen], None]) -> None:
    """Have `draw` paint on a blank canvas, and save that under a name in Resources/."""
    canvas = Image.new("RGBA", (CANVAS_SIZE, CANVAS_SIZE))
    draw(ImageDraw.Draw(canvas))
    path = RESOURCES / name
    path.parent.mkdir(parents=True, exist_ok=True)
    canvas.reduce(SCALE_DOWN).save(path, optimize=True)


def save_windmill() -> None:
    """Save the windmill's frames, and the .fofrm that joins them into one sprite."""
    lines = ["fps = 8", f"count = {WINDMILL_FRAMES}"]
    for frame in range(WINDMILL_FRAMES):
        save_picture(f"art/windmill/{frame}.png", partial(draw_windmill, turn_degrees=frame * 30))
        lines.append(f"frm_{frame} = windmill/{frame}.png")
    (RESOURCES / "art/windmill.fofrm").write_text("\n".join(lines) + "\n", newline="\n")


def main() -> None:
    """Write all of Resources/: the pictures, and one file that is copied as it is."""
    save_picture("art/sword.png", draw_sword)
    save_picture("art/tree.png", draw_tree)
    save_picture("art/star.png", draw_star)
    save_picture("art/portal.png", draw_portal)
    save_picture("art/moon.png", draw_moon)
    save_picture("art/sparks.png", draw_sparks)
    save_windmill()
    (RESOURCES / "scene.json").write_text('{"background": "art/tree.png"}\n', newline="\n")


if __name__ == "__main__":
    main()
