"""Runs of the engine's baker in the shared cache, with the fake baker standing in for it."""

import pytest

from gpubake import CacheOptions
from gpubake.cache.entries import CacheEntry, encode_entry
from tests.support.files import DOT, disc
from tests.support.game import pack

FILES = {
    "Game.fomain": pack("Art", "Image Effect") + pack("Talks", "Dialog"),
    "Art/glow.fofx": "one\ntwo",
    "Art/a.png": DOT,
    "Talks/hello.fodlg": "a.png",
}
WITH_CONFIGS = {"Game.fomain": FILES["Game.fomain"] + pack("Configs", "Config", "")}


@pytest.fixture
def checkout(team, fake_baker):
    def make(files=(), **options):
        return team.checkout(FILES | dict(files), engine_baker=fake_baker.path, hand_over=["Dialog"], **options)

    return make


def has_started_engine(game):
    return (game.root / "engine.calls").exists()


def test_a_second_checkout_does_not_start_the_engine(checkout, team):
    first, second = checkout(), checkout()
    first.bake()
    assert "from the cache" in second.bake().baked["Talks/hello.fodlg"]
    assert second.bake().baked == {}
    assert (has_started_engine(first), has_started_engine(second)) == (True, False)
    assert second.tree() == first.tree()
    assert (second.output / "Resources.build-hash").read_text() == "fake-1"

    second.bake({"Art/glow.fofx": "three"})
    team.assert_as_without_cache(second)


@pytest.mark.parametrize(
    "files",
    [
        {"Talks/hello.fodlg": "b.png"},
        {"Art/a.png": disc(7)},
        {"Game.fomain": "Game.Rate = 2\n" + FILES["Game.fomain"]},
    ],
    ids=["source", "output that it reads", "setting"],
)
def test_anything_else_that_it_could_read_is_a_miss(checkout, team, files):
    checkout().bake()
    other = checkout(files)
    other.bake()
    assert has_started_engine(other)
    team.assert_as_without_cache(other)


def test_another_build_of_the_baker_is_a_miss(checkout, fake_baker):
    checkout().bake()
    fake_baker.path.write_text(fake_baker.path.read_text() + "\n")
    other = checkout()
    other.bake()
    assert has_started_engine(other)


def test_a_run_with_a_config_is_stored_only_when_asked_for(checkout, team):
    checkout(WITH_CONFIGS).bake()
    assert team.entries() == []
    checkout(WITH_CONFIGS, cache=CacheOptions(team.folder, private=True)).bake()
    other = checkout(WITH_CONFIGS)
    other.bake()
    assert not has_started_engine(other)


@pytest.mark.parametrize(
    "path",
    ["Art/../../out", "../out", "/out", "Other/out", "Art", "Art/a.png", "Art/A.PNG", "Art/..\\out", "Art/c:out", 5],
)
def test_an_entry_cannot_name_a_path_that_is_not_its_own(checkout, team, tmp_path, path):
    first = checkout()
    first.bake()
    [file] = team.entries()
    entry = CacheEntry(file.name, file.read_bytes())
    entry.fields["paths"][0] = path
    file.write_bytes(encode_entry(file.name, entry.fields, entry.contents()))

    second = checkout()
    second.bake()
    assert second.tree() == first.tree()
    assert not list(tmp_path.rglob("*out"))
