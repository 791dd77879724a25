import os
import time

import pytest

from gpubake.files import code_digest
from gpubake.files.code_digest import digest_of_folders
from tests.support.files import write_tree


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    write_tree(tmp_path / "package", {"a.py": "one = 1", "inner/b.py": "two = 2", "notes.txt": "words"})
    time.sleep(0.1)  # a file has no stamp within the tick of its last change
    return tmp_path / "package"


def test_unchanged_code_is_not_read_again(package, monkeypatch):
    first = digest_of_folders([str(package)])
    monkeypatch.setattr(code_digest, "read_file", None)
    assert digest_of_folders([str(package)]) == first


@pytest.mark.parametrize("pause", [0, 0.1])
def test_an_edit_that_keeps_size_and_date_changes_the_digest(package, pause):
    first = digest_of_folders([str(package)])
    module = package / "inner/b.py"
    before = module.stat()
    module.write_text("two = 3")
    os.utime(module, ns=(before.st_atime_ns, before.st_mtime_ns))
    time.sleep(pause)
    assert digest_of_folders([str(package)]) != first


def test_only_the_content_of_modules_counts(package):
    first = digest_of_folders([str(package)])
    (package / "a.py").touch()
    (package / "notes.txt").write_text("other words")
    assert digest_of_folders([str(package)]) == first
    (package / "inner/b.py").unlink()
    assert digest_of_folders([str(package)]) != first
