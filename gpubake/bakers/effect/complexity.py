"""Refuses GLSL that would overflow glslang's stack or fill the memory, which would take the whole bake down with it.

glslang recurses once for each level of an expression, and macros can double an expression's size again and again. So
the macros are expanded here first, within a budget. `#if` is not evaluated, so a macro stands for all its
definitions at once.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpubake.bakers.effect.glslang import ShaderError

MAX_TERM = 8192  # characters without a comma or a semicolon
MAX_DEPTH = 4096  # levels of one expression
MAX_TOKENS = 1 << 18  # that macros may give in all
MAX_MACRO_NESTING = 256

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?(?:\*/|\Z)")
_LONG_TERM = re.compile(rf"(?<![^;,{{}}#])[^;,{{}}#]{{{MAX_TERM + 1}}}")
_LONG_STATEMENT = re.compile(rf"(?<![^;])[^;]{{{MAX_DEPTH}}}")
_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\(([^)\n]*)\))?((?:\\\n|.)*)", re.MULTILINE)
_TOKEN = re.compile(r"[\w.]+|\n|[^\s\\]")
_WORD = re.compile(r"\w+")
_OPERATORS = frozenset("+-*/%<>=&|^!~?.")


class _Macro(NamedTuple):
    parameters: list[str] | None  # None unless it is called like a function
    body: list[str]


class _Token(NamedTuple):
    text: str
    within: frozenset[str]  # the macros that it came from, which it does not call again


def _without_line_ends(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _take_arguments(pending: list[_Token]) -> list[list[_Token]] | None:
    """Of a call, from the end of `pending`, which is a stack. None if no bracket follows."""
    at = len(pending) - 1
    while at >= 0 and pending[at].text == "\n":
        at -= 1
    if at < 0 or pending[at].text != "(":
        return None
    del pending[at:]
    arguments: list[list[_Token]] = [[]]
    depth = 0
    while pending:
        token = pending.pop()
        if depth == 0 and token.text == ")":
            break
        if depth == 0 and token.text == ",":
            arguments.append([])
        else:
            depth += (token.text == "(") - (token.text == ")")
            arguments[-1].append(token)
    return arguments


def _replacement(call: _Token, macros: list[_Macro], arguments: list[list[_Token]] | None) -> Iterator[_Token]:
    within = call.within | {call.text}
    used = set()
    for parameters, body in macros:
        places = {name: place for place, name in enumerate((parameters or [])[: len(arguments or ())])}
        for text in body:
            if arguments and text in places:
                used.add(places[text])
                yield from arguments[places[text]]
            else:
                yield _Token(text, within)
    for place, argument in enumerate(arguments or ()):  # glslang expands those that the body drops, too
        if place not in used:
            yield from argument


def _expanded(code: str, macros: dict[str, list[_Macro]]) -> Iterator[tuple[str, int]]:
    """Each token, with the line that it is from."""
    pending = [_Token(text, frozenset()) for text in reversed(_TOKEN.findall(code))]
    line = 1
    budget = MAX_TOKENS
    while pending:
        token = pending.pop()
        if token.text == "\n":
            line += 1
        elif token.text not in macros or token.text in token.within:
            yield token.text, line
        else:
            own = macros[token.text]
            is_called = any(macro.parameters is not None for macro in own)
            replacement = []
            for made in _replacement(token, own, _take_arguments(pending) if is_called else None):
                replacement.append(made)
                budget -= 1
                if budget < 0:
                    raise ShaderError(line, f"the macros expand past the limit of {MAX_TOKENS:,} tokens")
            if len(token.within) >= MAX_MACRO_NESTING:
                raise ShaderError(line, f"the macros are nested past the limit of {MAX_MACRO_NESTING}")
            pending += reversed(replacement)


def _check_depth(tokens: Iterator[tuple[str, int]]) -> None:
    """An expression is at most as deep as its operators are many, with those of the brackets that it stands in."""
    levels = [[0, 0]]  # for each open bracket: the operators since the last comma, and the deepest part so far
    for text, line in tokens:
        level = levels[-1]
        if text in "([":
            levels.append([0, 0])
        elif text in ")]" and len(levels) > 1:
            inner = 1 + sum(levels.pop())
            level = levels[-1]
            level[1] = max(level[1], inner)
        elif text == ",":
            level[:] = 0, sum(level)
        elif text in ";{}":
            level[:] = 0, 0
        elif text in _OPERATORS:
            level[0] += 1
        if sum(level) > MAX_DEPTH or len(levels) > MAX_DEPTH:
            raise ShaderError(
                line, f"an expression is past the limit of {MAX_DEPTH:,} operators, with its macros expanded"
            )


def _can_grow_large(code: str, definitions: list[re.Match[str]]) -> bool:
    """False for most shaders, whose macros are a few constants. That spares expanding them."""
    names = {definition[1] for definition in definitions}
    growth = 0
    for name, parameters, body in (definition.groups() for definition in definitions):
        if parameters is not None or not names.isdisjoint(_WORD.findall(body)):
            return True
        growth += code.count(name) * len(body)
    return growth > MAX_DEPTH


def check_complexity(source: str) -> None:
    """Raises `ShaderError`."""
    code = _COMMENT.sub(_without_line_ends, source)
    if term := _LONG_TERM.search(code):
        message = f"an expression runs past the limit of {MAX_TERM:,} characters without a comma or semicolon"
        raise ShaderError(code.count("\n", 0, term.end()) + 1, message)
    definitions = list(_DEFINITION.finditer(code))
    if not _can_grow_large(code, definitions) and not _LONG_STATEMENT.search(code):
        return
    macros: dict[str, list[_Macro]] = {}
    for definition in definitions:
        name, parameters, body = definition.groups()
        if "##" in body:
            raise ShaderError(code.count("\n", 0, definition.start()) + 1, "GLSL ES has no ## in macros")
        macro = _Macro(
            None if parameters is None else _WORD.findall(parameters), _TOKEN.findall(body.replace("\n", ""))
        )
        if macro not in macros.setdefault(name, []):
            macros[name].append(macro)
    _check_depth(_expanded(_DEFINITION.sub(_without_line_ends, code), macros))
