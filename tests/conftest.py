from types import SimpleNamespace

import pytest

from gpubake.cli import main
from gpubake.formats.sprite import decode_sprite
from tests.files import PACK, read_tree, write_tree


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPUBAKE_ENGINE_PROFILE", raising=False)


@pytest.fixture
def bake(tmp_path, capsys):
    """Writes files, with a one-pack config unless they have one, and runs the command line on them."""

    def run(files, *arguments, config=PACK):
        write_tree(tmp_path, {"Game.fomain": config, **files} if config else files)
        code = main(list(arguments))
        out, err = capsys.readouterr()
        tree = read_tree(tmp_path / "Baking")
        return SimpleNamespace(
            code=code, out=out, err=err, tree=tree, sprite=lambda name: decode_sprite(tree[f"Art/{name}"])
        )

    return run
