"""The report's counts of visible pixels and their components, against a plain flood fill."""

import numpy as np
import pytest

from gpubake.bakers.image.visible_pixels import count_visible_pixels


def component_count(is_visible):
    left = set(map(tuple, np.argwhere(is_visible).tolist()))
    count = 0
    while left:
        count += 1
        frontier = [left.pop()]
        while frontier:
            y, x = frontier.pop()
            neighbours = left & {(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)}
            left -= neighbours
            frontier += neighbours
    return count


@pytest.mark.parametrize("threshold", [0, 100, 127, 128, 254])
def test_frames_of_any_shape_after_one_another(threshold):
    random = np.random.default_rng(threshold)
    shapes = [(131, 67), (1, 1), (64, 64), (3, 31), (2, 4097), (4099, 1), (5, 33), (7, 32)]
    frames = [random.integers(0, 256, (*shape, 4), np.uint8) for shape in shapes]
    for frame in frames:
        frame[..., 3] = random.choice([0, threshold, threshold + 1, 255], frame.shape[:2])

    counts = count_visible_pixels(frames, threshold)
    visible = [frame[..., 3] > threshold for frame in frames]
    assert counts.pixel_counts == [np.count_nonzero(mask) for mask in visible]
    assert counts.component_counts == list(map(component_count, visible))
