import re
from types import SimpleNamespace

import pytest

from gpubake.cli import main
from tests.support.map_projects import SETTINGS
from tests.support.surfaces import save


@pytest.fixture
def run(capsys):
    """Bakes a model, which it saves first if it is given one; small, unless the project has settings."""

    def command(*arguments):
        code = main(["mesh-maps", *map(str, arguments)])
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    def run_bake(path, shapes=None, *arguments, code=0):
        save(path, shapes)
        result = command("bake", path, *(() if SETTINGS.exists() else ("--resolution", 8)), *arguments)
        assert result.code == code, result.err
        result.sets = list(dict.fromkeys(re.findall(r"(?m)^(.*)  normal  ", result.out)))
        return result

    run_bake.command = command
    return run_bake
