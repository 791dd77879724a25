"""Compiling serial loops, and keeping their machine code."""

import pytest

from gpubake.cpu_fallback.loops import Loop, Uint8Pointer


def total(data: Uint8Pointer, size: int) -> int:
    result = 0
    for at in range(size):
        result += data[at]
    return result


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


def test_kept_code_needs_no_compiler_and_damaged_code_is_not_run(tmp_path, monkeypatch):
    assert Loop(total)(b"\1\2\xff", 3) == 258
    [kept] = tmp_path.glob("gpubake/total-*.o")
    code = kept.read_bytes()
    kept.write_bytes(code[:-40] + bytes(40))
    assert Loop(total)(bytearray(b"\5\6"), 2) == 11
    monkeypatch.setattr(Loop, "_compile", None)
    assert Loop(total)(b"\7", 1) == 7


def test_a_loop_that_can_raise_is_refused():
    def picky(number: int) -> int:
        if number:
            raise ValueError
        return 0

    with pytest.raises(TypeError, match="picky can raise"):
        Loop(picky)(0)
