"""Finds the functions that the server's AngelScript files define, to check those that prototypes and maps name.

Nothing is compiled, and no macro is expanded. A scan steps from brace to brace, over comments, strings and directives.
At an opening brace outside any class or function, the text since the last `;` or brace is the block's *header*:

    namespace Doors {                                               a namespace, which prefixes the names inside
    [[ItemTrigger]] void Step(Critter cr, StaticItem item, ...) {   a function: attributes, result, name, parameters
    class Lock {                                                    anything else is skipped, with all that is inside

Code is left out under an `#if` that is certainly false on the server. If that is uncertain, both branches count.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpubake.formats.coded_text import from_bytes

_TOKEN = re.compile(
    rb"\{|\}"
    rb"|//[^\n]*+"  # a line comment
    rb"|/\*(?s:.*?)\*/"  # a block comment
    rb'|"""(?s:.*?)"""'  # a string of several lines
    rb'|"(?:[^"\\\n]++|\\.)*+"'  # a string in double quotes
    rb"|'(?:[^'\\\n]++|\\.)*+'"  # a string in single quotes
    rb"|#(?:\\\r?\n|[^\n])*+"  # a directive, with the lines that continue it
)
_DIRECTIVE = re.compile(r"#\s*(?P<word>\w*)(?P<condition>[^/]*)")
_NAMESPACE_MENTION = re.compile(rb"namespace\s++(\w++)")
_NAMESPACE_HEADER = re.compile(r"\s*namespace\s+(?P<name>[\w:\s]+)")
_FUNCTION_HEADER = re.compile(
    r"(?P<attributes>(?:\s*+\[\[.*?\]\])*+)\s*+(?:shared\s++)?"
    r"(?P<result>void|bool)\s++"  # no function that a property can name returns anything else
    r"(?P<name>\w++)\s*+\((?P<parameters>.*)\)\s*+",
    re.DOTALL,
)
_PARAMETER_DECORATION = re.compile(r"\bconst\b|[@?+]|&\s*in\b|=.*", re.DOTALL)  # these do not change its type
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"

_SERVER_MACROS = {"SERVER": True, "CLIENT": False, "MAPPER": False}
_GLOBAL_NAMESPACE = ""


class _ScriptSignature(NamedTuple):
    """How a script function is declared, but for its name."""

    result: str
    parameter_types: tuple[str, ...]
    attributes: frozenset[str] = frozenset()  # the words in `[[...]]`

    def satisfies(self, required: "_ScriptSignature") -> bool:
        """Whether it has the required types, and at least the required attributes."""
        has_types = self.result == required.result and self.parameter_types == required.parameter_types
        return has_types and self.attributes >= required.attributes

    def declaration(self, name: str) -> str:
        """The declaration of a function with this signature, for messages."""
        attributes = "".join(f"[[{attribute}]] " for attribute in self.attributes)
        return f"{attributes}{self.result} {name}({', '.join(self.parameter_types)})"


_REQUIRED_SIGNATURES = {  # by the `ScriptFuncType` of the property that names the function
    "ItemInit": _ScriptSignature("void", ("Item", "bool")),
    "CritterInit": _ScriptSignature("void", ("Critter", "bool")),
    "MapInit": _ScriptSignature("void", ("Map", "bool")),
    "LocationInit": _ScriptSignature("void", ("Location", "bool")),
    "ItemStatic": _ScriptSignature("bool", ("Critter", "StaticItem", "Item", "any"), frozenset({"ItemStatic"})),
    "ItemTrigger": _ScriptSignature("void", ("Critter", "StaticItem", "bool", "mdir"), frozenset({"ItemTrigger"})),
}


class ScriptFunctionIndex:
    """The functions in the texts of the server's scripts.

    A script is scanned only when a function is asked for whose outermost namespace it mentions, and then only once.
    """

    def __init__(self, scripts: Sequence[bytes]) -> None:
        self._scripts = scripts
        self._functions_by_script: dict[int, dict[str, list[_ScriptSignature]]] = {}
        self._scripts_by_namespace = {_GLOBAL_NAMESPACE: list(range(len(scripts)))}
        for index, script in enumerate(scripts):
            for namespace in set(_NAMESPACE_MENTION.findall(script)):
                self._scripts_by_namespace.setdefault(from_bytes(namespace), []).append(index)

    def fault(self, function_type: str, name: str, may_be_elsewhere: bool) -> str | None:
        """Why a property of this `ScriptFuncType` cannot name the function, such as `Doors::Init`. None if it can.

        With `may_be_elsewhere`, as in a game that has C# too, it is no fault if no script defines the function.
        """
        required = _REQUIRED_SIGNATURES.get(function_type)
        if required is None:
            return f"its ScriptFuncType, {function_type}, is not known; give --hand-over Proto"

        overloads = self._overloads(name)
        if any(signature.satisfies(required) for signature in overloads):
            return None
        if overloads:
            return f"it must be {required.declaration(name)}"
        if may_be_elsewhere:
            return None
        return f"no script of the server defines {required.declaration(name)}"

    def _overloads(self, name: str) -> list[_ScriptSignature]:
        """The signatures of all functions that have this full name."""
        namespace = name.partition("::")[0] if "::" in name else _GLOBAL_NAMESPACE
        overloads = []
        for index in self._scripts_by_namespace.get(namespace, ()):
            overloads += self._functions_in(index).get(name, [])
        return overloads

    def _functions_in(self, index: int) -> dict[str, list[_ScriptSignature]]:
        """The signatures of one script's functions, by their full names."""
        if index not in self._functions_by_script:
            functions: dict[str, list[_ScriptSignature]] = {}
            for name, signature in _scan_functions(self._scripts[index]):
                functions.setdefault(name, []).append(signature)
            self._functions_by_script[index] = functions
        return self._functions_by_script[index]


def _scan_functions(script: bytes) -> Iterator[tuple[str, _ScriptSignature]]:
    """The full name and signature of each function that a script defines outside any class."""
    namespaces: list[str] = []  # those that are open, the outermost first
    branches: list[bool | None] = []  # see `_follow_directive`
    depth = 0  # of open braces, without those of namespaces
    code = b""  # since the last brace at depth 0, without comments, strings and directives
    previous_end = 0

    for match in _TOKEN.finditer(script):
        token = match[0]
        is_compiled = False not in branches
        if is_compiled and depth == 0:
            code += script[previous_end : match.start()]
        previous_end = match.end()

        if token[:1] == b"#":
            _follow_directive(from_bytes(token), branches)
        elif not is_compiled:
            continue
        elif token == b"}":
            code = b""
            if depth > 0:
                depth -= 1
            elif namespaces:
                namespaces.pop()
        elif token == b"{" and depth > 0:
            depth += 1
        elif token == b"{":
            header = from_bytes(code.removeprefix(_BYTE_ORDER_MARK).rpartition(b";")[2])
            code = b""
            namespace = _NAMESPACE_HEADER.fullmatch(header)
            if namespace:
                namespaces.append("".join(namespace["name"].split()))
                continue
            depth = 1
            function = _FUNCTION_HEADER.fullmatch(header)
            if function:
                yield "::".join([*namespaces, function["name"]]), _signature_of(function)


def _signature_of(header: re.Match[str]) -> _ScriptSignature:
    """The signature in a match of `_FUNCTION_HEADER`."""
    parameter_types = []
    for parameter in header["parameters"].split(","):
        words = _PARAMETER_DECORATION.sub(" ", parameter).split()
        if words:
            parameter_types.append(words[0])
    attributes = frozenset(re.findall(r"\w+", header["attributes"]))
    return _ScriptSignature(header["result"], tuple(parameter_types), attributes)


def _follow_directive(directive: str, branches: list[bool | None]) -> None:
    """Update `branches` for a directive of the preprocessor.

    `branches` has an element for each open `#if`: whether the server takes its present branch, or None if unknown.
    """
    match = _DIRECTIVE.match(directive)
    assert match  # it needs no more than the #
    word = match["word"]
    if word == "if":
        branches.append(_holds_on_server(match["condition"]))
    elif word in ("ifdef", "ifndef"):
        branches.append(None)
    elif not branches:
        return
    elif word == "elif":
        branches[-1] = None
    elif word == "else" and branches[-1] is not None:
        branches[-1] = not branches[-1]
    elif word == "endif":
        branches.pop()


def _holds_on_server(condition: str) -> bool | None:
    """The value of an `#if` condition on the server. None if it has more than the sides' macros, `!`, `&&` and `||`."""
    holds = False
    for alternative in condition.split("||"):
        terms = [_term_holds_on_server(term) for term in alternative.split("&&")]
        if None in terms:
            return None
        holds = holds or all(terms)
    return holds


def _term_holds_on_server(term: str) -> bool | None:
    """The value of a term such as `!CLIENT` on the server. None unless it is a side's macro, perhaps negated."""
    macro = term.strip().lstrip("! ")
    if macro not in _SERVER_MACROS:
        return None
    is_negated = term.count("!") % 2 == 1
    return _SERVER_MACROS[macro] != is_negated
