"""Gathers the pictures that should share a page. PixiJS looks for an animation's frames only on its own page."""

from collections.abc import Iterable, Sequence

PictureGroup = list[int]
"""The indices of some pictures."""


def group_pictures(animations: Iterable[list[int]], areas: Sequence[int], max_area: int) -> list[PictureGroup]:
    """Put each picture into one group. `animations` has the pictures of each, and `areas` is by picture, in pixels.

    Animations that share a picture share a group. One that would pass `max_area` is left as several instead.
    """
    group_of_picture = [[picture] for picture in range(len(areas))]
    area_by_first_picture = list(areas)
    for pictures in animations:
        joined = group_of_picture[pictures[0]]
        for picture in pictures:
            other = group_of_picture[picture]
            if other is joined:
                continue
            area = area_by_first_picture[joined[0]] + area_by_first_picture[other[0]]
            if area > max_area:
                joined = other
                continue
            if len(other) > len(joined):  # moving the smaller one keeps the work near linear
                joined, other = other, joined
            joined += other
            area_by_first_picture[joined[0]] = area
            for member in other:
                group_of_picture[member] = joined
    return [group for picture, group in enumerate(group_of_picture) if group[0] == picture]
