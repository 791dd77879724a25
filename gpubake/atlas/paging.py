"""Decides which pictures go on which page, where they lie, and how large each page is.

The groups are dealt out to as many pages as their area would fill, so that each page gets large pictures, and small
ones for the room between those. The pages are then filled side by side, on threads. What has found no room is dealt
out again in the next round. At last each page is cut to its content, and one that is far from full is tried at several
widths. No step depends on the number of threads.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.atlas.footprints import Footprint
from gpubake.atlas.groups import PictureGroup, group_pictures
from gpubake.atlas.placing import UNPLACED, FootprintQueue
from gpubake.atlas.settings import AtlasSettings
from gpubake.kernels.run_all import run_all

_MAX_LOST_SHARE = 0.01  # of a page: so much of it may stay empty, to save placing it again
_FULL_SHARE = 0.75  # of a page: from so much on, other widths are not tried
_WIDTH_FACTORS = (1.0, 1.06, 0.94, 1.12, 0.88, 1.2, 1.3, 1.4)  # of the side of a square with the footprints' area
_PICTURES_IN_WIDTH_TRIALS = 4000  # in all trials of one page together, which bounds their time


class PageLayout(NamedTuple):
    """One page. Lengths are in pixels."""

    width: int
    height: int
    pictures: list[int]
    positions: NDArray[np.int64]  # (pictures, 2): x and y of each picture's top left pixel


class _FilledPage(NamedTuple):
    layout: PageLayout
    left_over: list[PictureGroup]


def _power_of_two_from(side: int) -> int:
    return 1 << (side - 1).bit_length()


class _Pager:
    """Lays out the pages of one atlas. Its methods change nothing, so threads may share it."""

    def __init__(self, footprints: Sequence[Footprint], settings: AtlasSettings) -> None:
        self.areas = [footprint.area for footprint in footprints]
        # The *need* is the area that a picture is likely to take. About half of a mesh's empty corners get used.
        self._needs = [(footprint.area + footprint.width * footprint.height) // 2 for footprint in footprints]
        self._footprints = footprints
        self._settings = settings
        self._side = settings.page_side + settings.padding  # the last padding may lie beyond the page's edge
        self.page_area = self._side**2

    def _area_of(self, pictures: Iterable[int]) -> int:
        return sum(map(self.areas.__getitem__, pictures))

    def deal(self, groups: list[PictureGroup]) -> tuple[list[list[PictureGroup]], list[PictureGroup]]:
        """Returns the groups for each page of this round, and the groups that wait for the next."""
        if sum(map(self._area_of, groups)) <= self.page_area:
            return [groups], []

        needs = [sum(map(self._needs.__getitem__, group)) for group in groups]
        page_count = sum(needs) // self.page_area
        loads: list[list[PictureGroup]] = [[] for _ in range(page_count)]
        waiting = []
        emptiest_first = [(0, page) for page in range(page_count)]
        for need, group in sorted(zip(needs, groups, strict=True), reverse=True):
            dealt_need, page = emptiest_first[0]
            if dealt_need + need <= self.page_area or not dealt_need:
                loads[page].append(group)
                heapq.heapreplace(emptiest_first, (dealt_need + need, page))
            else:
                waiting.append(group)
        return [load for load in loads if load], waiting

    def _queue(self, pictures: Iterable[int]) -> tuple[list[int], FootprintQueue]:
        """The pictures in the order in which they are placed, and their footprints."""
        footprints = self._footprints
        # Tallest first. On TLA's art the pages are then 1.02 times the footprints; by area 1.05, by longest side 1.04.
        ordered = sorted(pictures, key=lambda index: (-footprints[index].height, -footprints[index].width, index))
        return ordered, FootprintQueue([footprints[picture] for picture in ordered])

    def _cut_to_content(self, pictures: list[int], corners: NDArray[np.int64], sizes: NDArray[np.int64]) -> PageLayout:
        """The smallest page round footprints with these (pictures, 2) top left corners and sizes."""
        width, height = ((corners + sizes).max(axis=0) - self._settings.padding).tolist()
        if self._settings.power_of_two:
            width = _power_of_two_from(width)
            height = _power_of_two_from(height)
        return PageLayout(width, height, pictures, corners + self._settings.extrude)

    def fill(self, groups: list[PictureGroup]) -> _FilledPage:
        """Place as many whole groups as fit on one page. A group is divided only if it does not fit alone."""
        left_over: list[PictureGroup] = []
        spare_area = int(_MAX_LOST_SHARE * self.page_area)
        while True:
            pictures, queue = self._queue(picture for group in groups for picture in group)
            corners = queue.place(self._side, self._side)
            unplaced = {pictures[index] for index in np.flatnonzero(corners[:, 0] == UNPLACED).tolist()}
            broken = [group for group in groups if not unplaced.isdisjoint(group)]
            if len(groups) == 1 and unplaced:
                broken = [[picture for picture in groups[0] if picture in unplaced]]

            taken_off = {picture for group in broken for picture in group}
            is_kept = [picture not in taken_off for picture in pictures]
            if any(is_kept) and self._area_of(taken_off - unplaced) <= _MAX_LOST_SHARE * self.page_area:
                kept = [picture for picture in pictures if picture not in taken_off]
                return _FilledPage(
                    self._cut_to_content(kept, corners[is_kept], queue.sizes[is_kept]), left_over + broken
                )

            # Too much of the page is taken by groups that are not whole. Some make way for the others.
            area_to_free = self._area_of(unplaced) + spare_area
            spare_area *= 2
            first_pictures = set()
            for group in sorted(broken, key=self._area_of)[: len(groups) - 1]:
                left_over.append(group)
                first_pictures.add(group[0])
                area_to_free -= self._area_of(group)
                if area_to_free <= 0:
                    break
            groups = [group for group in groups if group[0] not in first_pictures]

    def trial_widths(self, layout: PageLayout) -> list[int]:
        """The other widths at which a page may turn out smaller, with the last padding."""
        area = self._area_of(layout.pictures)
        if area >= _FULL_SHARE * self.page_area or len(layout.pictures) == 1:
            return []
        widest = max(self._footprints[picture].width for picture in layout.pictures)
        padding = self._settings.padding
        if self._settings.power_of_two:
            square_side = _power_of_two_from(math.isqrt(area))
            widths = [
                _power_of_two_from(max(square_side * factor // 4, widest - padding)) + padding
                for factor in (4, 2, 1, 8)
            ]
        else:
            widths = [max(int(math.isqrt(area) * factor), widest) for factor in _WIDTH_FACTORS]
            widths = widths[: max(_PICTURES_IN_WIDTH_TRIALS // len(layout.pictures), 1)]
        return [width for width in dict.fromkeys(widths) if width < self._side]

    def try_width(self, layout: PageLayout, width: int) -> PageLayout:
        """The page with its pictures placed at another width, or as it is if they do not fit."""
        pictures, queue = self._queue(layout.pictures)
        corners = queue.place(width, self._side)
        return layout if (corners == UNPLACED).any() else self._cut_to_content(pictures, corners, queue.sizes)


def lay_out_pages(
    footprints: Sequence[Footprint], animations: Iterable[list[int]], settings: AtlasSettings, pool: Executor
) -> list[PageLayout]:
    """Give every picture a place. `animations` has the pictures of each, and every footprint must fit on a page."""
    pager = _Pager(footprints, settings)
    layouts = []
    groups = group_pictures(animations, pager.areas, pager.page_area)
    while groups:
        loads, groups = pager.deal(groups)
        for filled in run_all(pool, pager.fill, loads):
            layouts.append(filled.layout)
            groups += filled.left_over

    trials = [(page, width) for page, layout in enumerate(layouts) for width in pager.trial_widths(layout)]
    tried = run_all(pool, lambda trial: pager.try_width(layouts[trial[0]], trial[1]), trials)
    for (page, _), layout in zip(trials, tried, strict=True):
        layouts[page] = min(
            layouts[page], layout, key=lambda page: (page.width * page.height, page.width + page.height)
        )
    return layouts
