import shutil
from types import SimpleNamespace

import pytest

from tests.support.files import disc, read_tree
from tests.support.game import Game, pack

CONFIG = (
    "SpriteMesh.Enabled = True\nBaking.RawCopyFileExtensions = txt\n"
    + pack("Art", "Image RawCopy")
    + pack("Secret", "Image", more="ServerOnly = True\n")
)


FILES = {
    "Game.fomain": CONFIG,
    "Art/a.png": disc(18),
    "Art/b.png": disc(12),
    "Art/walk.fofrm": "count = 1\nfrm = b.png\n",
    "Art/note.txt": "cheap to copy",
    "Secret/plan.png": disc(9),
}
SHARED_OUTPUTS = 3  # the sprites of the pack Art


@pytest.fixture
def team(tmp_path):
    """`checkout()` makes another copy of the project, with new dates, whose bakes use one cache."""
    folder = tmp_path / "cache"
    checkouts = []

    def checkout(files=(), **options):
        game = Game(tmp_path / f"checkout {len(checkouts)}")
        game.write(FILES | dict(files))
        game.options = {"cache": folder, **options}
        checkouts.append(game)
        return game

    def entries():
        return sorted(path for path in folder.rglob("*") if path.is_file())

    def assert_as_without_cache(game):
        fresh = game.root / "Fresh"
        shutil.rmtree(fresh, ignore_errors=True)
        assert game.try_bake(output=fresh, cache=False).failures == []
        assert game.tree() == read_tree(fresh)

    return SimpleNamespace(
        folder=folder, checkout=checkout, entries=entries, assert_as_without_cache=assert_as_without_cache
    )
