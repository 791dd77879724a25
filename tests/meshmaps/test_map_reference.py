"""Mesh maps of real meshes against other programs' results, where the reference data lies beside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from tests.support.files import SHARED, needs_shared
from tests.support.surfaces import bake, unit

pytestmark = needs_shared

EMBREE_MEAN_AO = 0.8675


@pytest.fixture(scope="module")
def spot(tmp_path_factory):
    """Low, and high with 585,600 triangles."""
    low, high = (tmp_path_factory.mktemp("spot") / name for name in ("low.obj", "high.ply"))
    command = [sys.executable, SHARED / "tools/make_high_poly.py", SHARED / "meshes/spot.obj", high, "--low-out", low]
    subprocess.run(command, check=True, capture_output=True)
    return low, high


def test_spots_mean_ao_is_embrees(spot):
    maps = bake(*spot, resolution=1024, search_radius=0.02, maps=["ao", "id"])
    assert maps.ao[maps.covered].mean() == approx(EMBREE_MEAN_AO, abs=0.005)


@pytest.mark.skipif(not shutil.which("blender"), reason="Blender is not installed")
def test_spots_normals_are_blenders(spot):
    command = [shutil.which("blender"), "-b", "-P", SHARED / "tools/blender_bake.py", "--", *spot, "Blender"]
    subprocess.run([*command, "--maps", "normal"], check=True, capture_output=True, env={"PATH": "/usr/bin:/bin"})
    theirs = np.asarray(Image.open("Blender/normal.png"))[::-1] / 127.5 - 1
    maps = bake(*spot, resolution=1024, search_radius=0.02, maps="id")
    cosines = (unit(maps.normal) * unit(theirs)).sum(axis=2)[maps.covered]
    assert np.percentile(np.degrees(np.arccos(cosines.clip(-1, 1))), 90) < 1


def test_the_viking_room_is_baked_with_its_faults_named():
    maps = bake(Path(SHARED, "meshes/viking_room.obj"), resolution=512, samples=16, bits=8)
    assert maps.covered.mean() == approx(0.75, abs=0.03)
    assert (maps.stored("normal")[maps.covered] == (128, 128, 255)).all()
    assert "123 of them" in maps.warnings
    assert "UVs overlap" in maps.warnings
