"""Refuses GLSL that would overflow glslang's stack or fill the memory, which would take the whole bake down with it.

glslang recurses once for each level of an expression, and macros can double an expression's size again and again. So
before glslang sees a stage, its macros are expanded within a budget, and the depth of its expressions is bounded. The
method is gpubake's own. It needs no parser, because an expression is no deeper than its operators are many:

    a + f(b * c - d) * g(e)      depth <= 2 operators outside + 1 bracket + 2 operators in the deepest bracket
"""

import re
from collections.abc import Iterable

from gpubake.bakers.effect.glslang import ShaderError
from gpubake.bakers.effect.macros import expand_macros, keep_line_ends, macro_growth_bound

MAX_TERM_LENGTH = 8192  # characters as written, between two of ; , { } #
MAX_DEPTH = 4096  # levels of one expression

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?(?:\*/|\Z)")
# The lookbehinds let a match start only after a separator, which keeps the search linear.
_LONG_TERM = re.compile(rf"(?<![^;,{{}}#])[^;,{{}}#]{{{MAX_TERM_LENGTH + 1}}}")
_LONG_STATEMENT = re.compile(rf"(?<![^;])[^;]{{{MAX_DEPTH}}}")
_OPERATORS = frozenset("+-*/%<>=&|^!~?.")


def check_complexity(source: str) -> None:
    """Raise `ShaderError` if the text of a stage is past a limit on its expressions or its macros."""
    code = _COMMENT.sub(keep_line_ends, source)
    _check_term_lengths(code)
    if not _is_plainly_shallow(code):
        _check_depth(expand_macros(code))


def _check_term_lengths(code: str) -> None:
    term = _LONG_TERM.search(code)
    if term is not None:
        line = code.count("\n", 0, term.end()) + 1
        message = f"an expression runs past the limit of {MAX_TERM_LENGTH:,} characters without a comma or semicolon"
        raise ShaderError(line, message)


def _is_plainly_shallow(code: str) -> bool:
    """Whether the statements are short and macros add little. That is so of most shaders, and spares expanding them."""
    growth = macro_growth_bound(code)
    return growth is not None and growth <= MAX_DEPTH and not _LONG_STATEMENT.search(code)


class _BracketLevel:
    """Bounds the depth of what has been read so far inside one pair of brackets, or outside all brackets."""

    def __init__(self) -> None:
        self.operator_count = 0  # since the last comma, not counting those in inner brackets
        self.deepest_part = 0  # of the inner brackets that are closed, and of what came before a comma

    @property
    def depth(self) -> int:
        """The most levels that the expression can have."""
        return self.operator_count + self.deepest_part


def _check_depth(tokens: Iterable[tuple[str, int]]) -> None:
    """Raise `ShaderError` if an expression may be deeper than `MAX_DEPTH`. Each token comes with its line number."""
    levels = [_BracketLevel()]  # the outermost first, and one more for each open bracket
    for text, line in tokens:
        level = levels[-1]
        if text in ("(", "["):
            levels.append(_BracketLevel())
        elif text in (")", "]") and len(levels) > 1:
            inner = levels.pop()
            level = levels[-1]
            level.deepest_part = max(level.deepest_part, inner.depth + 1)
        elif text == ",":
            level.deepest_part = level.depth
            level.operator_count = 0
        elif text in (";", "{", "}"):
            level.deepest_part = 0
            level.operator_count = 0
        elif text in _OPERATORS:
            level.operator_count += 1

        if level.depth > MAX_DEPTH or len(levels) > MAX_DEPTH:
            message = f"an expression is past the limit of {MAX_DEPTH:,} operators, with its macros expanded"
            raise ShaderError(line, message)
