from types import SimpleNamespace

import numpy as np
import pytest

from gpubake.cli import main
from tests.support.atlases import image_file, read_atlas
from tests.support.files import write_tree


@pytest.fixture
def pack(tmp_path, capsys):
    """Writes files into `art`, an array as a PNG, and runs `gpubake atlas` on that folder."""

    def run(files, *arguments, output="out"):
        (tmp_path / "art").mkdir(exist_ok=True)
        contents = {name: image_file(data) if isinstance(data, np.ndarray) else data for name, data in files.items()}
        write_tree(tmp_path / "art", contents)
        code = main(["atlas", "art", "--output", output, *arguments])
        out, err = capsys.readouterr()
        atlas = read_atlas(tmp_path / output) if code == 0 else SimpleNamespace()
        return SimpleNamespace(code=code, out=out, err=err, **vars(atlas))

    return run
