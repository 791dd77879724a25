"""The memory of the search for cycles, which the lanes of a warp share."""

import numpy as np
import pytest

from gpubake.kernels.dsl import Warp
from gpubake.kernels.sprite import cycles
from gpubake.kernels.sprite.workspace import lay_out_workspace, workspace_words


@pytest.mark.parametrize("warp_size", [1, 2, 4, 8, 16, 32])
def test_with_a_full_table_of_chords_each_path_has_its_own_word_in_the_table(warp_size):
    memory = np.arange(workspace_words(64, 34))  # each word holds its own place
    work = lay_out_workspace(memory, 64, 0, 34)
    chord_count = work.graph.capacity
    table_end = work.cycles.costs[0]
    for start in range(cycles.MAX_STARTS):
        work.cycles.start_chords[start] = (start + 1) * chord_count // cycles.MAX_STARTS - 1  # the last of its run

    lane_count = cycles._walking_lanes(Warp(0, warp_size, None, None))
    words = [
        cycles._paths_of(work.cycles, chord_count, start, lane_count)[step * lane_count]
        for start in range(cycles.MAX_STARTS)
        for step in range(chord_count + 1)
    ]
    assert len(set(words)) == len(words)
    assert max(words) < table_end
