"""Expands the macros of GLSL within a budget, to learn how large the code becomes. The result is never compiled.

A few lines of macros can expand to enough to exhaust the shader compiler, glslang, so this is done before that runs.

This is gpubake's own, rough preprocessor, which errs on the large side. It does not evaluate `#if` or `#undef`, so a
name stands for all its definitions, one after another, wherever they are in the code.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from gpubake.bakers.effect.glslang import ShaderError

MAX_TOKENS = 1 << 18  # that the macros of one shader may give in all
MAX_MACRO_NESTING = 256

_DEFINITION = re.compile(
    r"^[ \t]*#[ \t]*define[ \t]+(?P<name>\w+)(?:\((?P<parameters>[^)\n]*)\))?(?P<body>(?:\\\n|.)*)", re.MULTILINE
)
_TOKEN = re.compile(r"\.?\d[\w.]*|\w+|\n|[^\s\\]")  # a number, a name, a line end, or one other character
_WORD = re.compile(r"\w+")


class _Macro(NamedTuple):
    """One definition of a macro."""

    parameters: list[str] | None  # None unless it is called like a function
    body: list[str]  # its tokens


class _MacroToken(NamedTuple):
    """A token that is still to be looked at for macros."""

    text: str
    expanded_from: frozenset[str]  # the macros that led to it, none of which it calls again


_MacroArguments = list[list[_MacroToken]]  # the tokens of each argument of a call


def keep_line_ends(match: re.Match[str]) -> str:
    """For `re.sub`: removes a match but for its line ends, so that the lines after it keep their numbers."""
    return "\n" * match[0].count("\n")


def macro_growth_bound(code: str) -> int | None:
    """The most characters that macros can add to some code, found without expanding them.

    None if that cannot be told so simply, because a macro has parameters or names a macro.
    """
    definitions = list(_DEFINITION.finditer(code))
    names = {definition["name"] for definition in definitions}
    growth = 0
    for definition in definitions:
        names_a_macro = not names.isdisjoint(_WORD.findall(definition["body"]))
        if definition["parameters"] is not None or names_a_macro:
            return None
        growth += code.count(definition["name"]) * len(definition["body"])
    return growth


def expand_macros(code: str) -> Iterator[tuple[str, int]]:
    """Each token of code that has no comments, with its line number, once the macros are expanded.

    Raises `ShaderError` past `MAX_TOKENS` or `MAX_MACRO_NESTING`, and for a macro that pastes tokens.
    """
    macros = _read_macros(code)
    tokens = _TOKEN.findall(_DEFINITION.sub(keep_line_ends, code))

    # A stack, with the next token on top. What a macro gives is pushed back, to be looked at in its turn.
    pending = [_MacroToken(text, frozenset()) for text in reversed(tokens)]
    line = 1
    tokens_left = MAX_TOKENS
    while pending:
        token = pending.pop()
        if token.text == "\n":
            line += 1
        elif token.text not in macros or token.text in token.expanded_from:
            yield token.text, line
        else:
            replacement = _expand_call(token, macros, pending, tokens_left)
            tokens_left -= len(replacement)
            if tokens_left < 0:
                raise ShaderError(line, f"the macros expand past the limit of {MAX_TOKENS:,} tokens")
            if len(token.expanded_from) >= MAX_MACRO_NESTING:
                raise ShaderError(line, f"the macros are nested past the limit of {MAX_MACRO_NESTING}")
            pending += reversed(replacement)


def _read_macros(code: str) -> dict[str, list[_Macro]]:
    """By name, the distinct definitions of each macro."""
    macros: dict[str, list[_Macro]] = {}
    for definition in _DEFINITION.finditer(code):
        if "##" in definition["body"]:  # it could paste together the name of a macro, which would go unseen here
            line = code.count("\n", 0, definition.start()) + 1
            raise ShaderError(line, "GLSL ES has no ## in macros")

        parameters = None if definition["parameters"] is None else _WORD.findall(definition["parameters"])
        macro = _Macro(parameters, _TOKEN.findall(definition["body"].replace("\n", "")))
        namesakes = macros.setdefault(definition["name"], [])
        if macro not in namesakes:
            namesakes.append(macro)
    return macros


def _expand_call(
    name: _MacroToken, macros: Mapping[str, Sequence[_Macro]], pending: list[_MacroToken], max_tokens: int
) -> list[_MacroToken]:
    """The tokens that one use of a macro gives. Its arguments, if it takes any, are popped from `pending`.

    It stops at one token more than `max_tokens`, since even a single call can give enough to fill the memory.
    """
    definitions = macros[name.text]
    takes_arguments = any(macro.parameters is not None for macro in definitions)
    arguments = _pop_arguments(pending) if takes_arguments else []
    return list(islice(_substitute(name, definitions, arguments), max_tokens + 1))


def _pop_arguments(pending: list[_MacroToken]) -> _MacroArguments:
    """Pop a list of arguments, with its brackets, from the stack. If no bracket comes next, nothing is popped."""
    top = len(pending) - 1
    while top >= 0 and pending[top].text == "\n":
        top -= 1
    if top < 0 or pending[top].text != "(":
        return []
    del pending[top:]

    arguments: _MacroArguments = [[]]
    depth = 0  # of the brackets inside an argument
    while pending:
        token = pending.pop()
        if depth == 0 and token.text == ")":
            break
        if depth == 0 and token.text == ",":
            arguments.append([])
            continue

        if token.text == "(":
            depth += 1
        elif token.text == ")":
            depth -= 1
        arguments[-1].append(token)
    return arguments


def _substitute(name: _MacroToken, definitions: Sequence[_Macro], arguments: _MacroArguments) -> Iterator[_MacroToken]:
    """The bodies of all the definitions of a macro, with the arguments in place of the parameters."""
    expanded_from = name.expanded_from | {name.text}
    used_indices = set()
    for macro in definitions:
        given_parameters = (macro.parameters or [])[: len(arguments)]
        index_of_parameter = {parameter: index for index, parameter in enumerate(given_parameters)}
        for text in macro.body:
            if text in index_of_parameter:
                index = index_of_parameter[text]
                used_indices.add(index)
                yield from arguments[index]
            else:
                yield _MacroToken(text, expanded_from)

    # glslang also expands the arguments that the body drops, so they count too.
    for index, argument in enumerate(arguments):
        if index not in used_indices:
            yield from argument
