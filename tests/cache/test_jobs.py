"""What a bake takes from the shared cache, and what it puts there."""

import json
import random

import pytest

import gpubake
from gpubake import CacheOptions
from gpubake.cache.entries import CacheEntry, encode_entry
from tests.cache.conftest import CONFIG, SHARED_OUTPUTS
from tests.support.files import DOT, disc, without_times
from tests.support.game import pack


def test_a_second_checkout_fetches_the_same_tree_and_report(team):
    first, second = team.checkout(), team.checkout()
    assert first.bake().report["gpubake"]["cache"] == {"fetched": 0, "stored": SHARED_OUTPUTS}
    result = second.bake()
    assert result.report["gpubake"]["cache"] == {"fetched": SHARED_OUTPUTS, "stored": 0}
    assert result.from_cache == SHARED_OUTPUTS
    assert second.tree() == first.tree()
    assert without_times(second.report()["bakers"]) == without_times(first.report()["bakers"])
    assert second.bake().baked == {}
    assert gpubake.verify(second.root).faults == []


def test_a_fetched_output_follows_what_its_job_would_have_read(team):
    team.checkout().bake()
    second = team.checkout()
    second.bake()
    assert {"Art/b.png", "Art/walk.fofrm"} <= second.bake({"Art/b.png": disc(5)}).baked.keys()
    team.assert_as_without_cache(second)


def test_two_branches_that_differ_in_a_dependency_both_stay_cached(team):
    branches = [{}, {"Art/b.png": disc(5)}]
    assert [team.checkout(files).bake().from_cache for files in branches] == [0, 1]
    for files in branches:
        game = team.checkout(files)
        assert game.bake().from_cache == SHARED_OUTPUTS
        team.assert_as_without_cache(game)


@pytest.mark.parametrize(
    "files",
    [
        {"Game.fomain": "SpriteMesh.MaxTriangles = 3\n" + CONFIG},
        {"gpubake.toml": "[[sprite-mesh]]\narea-savings-weight = 500"},
        {"gpubake.toml": "engine-profile = '2026.08'"},
    ],
    ids=["setting", "rule", "profile"],
)
def test_another_recipe_misses(team, files):
    team.checkout().bake()
    other = team.checkout(files)
    assert other.bake().from_cache == 0
    team.assert_as_without_cache(other)


def test_cheap_jobs_are_not_cached(team):
    team.checkout({"Game.fomain": pack("Art", "Image RawCopy")}).bake()
    assert team.entries() == []
    team.checkout({"Art/tiny.png": DOT}).bake()
    assert len(team.entries()) == SHARED_OUTPUTS


def test_what_only_the_server_gets_is_stored_only_when_asked_for(team):
    team.checkout().bake()
    assert len(team.entries()) == SHARED_OUTPUTS
    team.checkout(cache=CacheOptions(team.folder, private=True)).bake()
    assert team.checkout().bake().from_cache == SHARED_OUTPUTS + 1


def test_a_failed_job_is_not_stored(team):
    broken = {"Art/b.png": b"no picture"}
    failures = team.checkout(broken).try_bake().failures
    assert len(team.entries()) == 1
    assert len(team.checkout(broken).try_bake().failures) == len(failures) == 2


@pytest.mark.parametrize("damage", ["bit", "cut", "empty", "swap"])
def test_a_damaged_entry_costs_only_time_and_is_replaced(team, damage, caplog):
    first = team.checkout()
    first.bake()
    contents = [path.read_bytes() for path in team.entries()]
    for index, path in enumerate(team.entries()):
        data = bytearray(contents[index])
        data[random.Random(index).randrange(len(data))] ^= 4
        path.write_bytes({"bit": data, "cut": contents[index][:-1], "empty": b"", "swap": contents[index - 1]}[damage])

    second = team.checkout()
    assert second.bake().from_cache == 0
    assert second.tree() == first.tree()
    assert "damaged entries of the cache were passed over: 3" in caplog.text
    assert team.checkout().bake().from_cache == SHARED_OUTPUTS


@pytest.mark.parametrize("fields", [None, {}, {"dependencies": [["Nothing"]]}, {"dependencies": [], "results": [1]}])
def test_an_entry_with_a_sound_digest_and_wrong_fields_is_a_miss(team, fields):
    first = team.checkout()
    first.bake()
    for path in team.entries():
        path.write_bytes(encode_entry(path.name, fields, [b"wrong"]))
    second = team.checkout()
    assert second.bake().from_cache == 0
    assert second.tree() == first.tree()


def test_a_forced_bake_fetches_nothing_and_mends_the_cache(team):
    first = team.checkout()
    first.bake()
    for path in team.entries():
        fields = CacheEntry(path.name, path.read_bytes()).fields
        path.write_bytes(encode_entry(path.name, fields, [b"what a faulty machine stored"]))
    assert first.bake(force=True).from_cache == 0
    second = team.checkout()
    assert second.bake().from_cache == SHARED_OUTPUTS
    team.assert_as_without_cache(second)


def test_no_entry_holds_a_path_of_the_checkout(team):
    team.checkout().bake()
    for path in team.entries():
        assert "checkout" not in json.dumps(CacheEntry(path.name, path.read_bytes()).fields)


def test_several_bakes_fill_it_at_once(team):
    files = {f"Art/{number}.png": disc(3 + number / 5) for number in range(80)}
    games = [team.checkout(files) for _ in range(3)]
    runs = [game.start(game.root, "--cache", team.folder, "--quiet") for game in games]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 3
    last = team.checkout(files)
    assert last.bake().from_cache == len(team.entries()) == SHARED_OUTPUTS + 80
    assert all(game.tree() == last.tree() for game in games)
    team.assert_as_without_cache(last)
