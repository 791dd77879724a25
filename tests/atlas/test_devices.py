"""The device does not change a byte. The simulator runs the kernels with several lanes, as a card does."""

import os
import subprocess
import sys

from tests.support.atlases import figures
from tests.support.files import read_tree
from tests.support.game import ROOT


def test_the_cuda_simulator_gives_the_cpus_files(pack, tmp_path):
    atlas = pack(figures(4, side=24), "--interlock", "--device=cpu")
    assert max(len(frame["triangles"]) for frame in atlas.frames.values()) > 2
    arguments = ["atlas", tmp_path / "art", "--output", tmp_path / "cuda", "--interlock", "--device=cuda"]
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1"}
    subprocess.run([sys.executable, "-m", "gpubake", *arguments], cwd=ROOT, env=environment, check=True)
    assert read_tree(tmp_path / "cuda") == read_tree(tmp_path / "out")
