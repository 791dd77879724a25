"""Finds the functions that the server's scripts define, by their text. It compiles nothing, and expands no macro."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpubake.formats.coded_text import from_bytes

_TOKEN = re.compile(
    rb'\{|\}|//[^\n]*+|/\*(?s:.*?)\*/|"""(?s:.*?)"""|"(?:[^"\\\n]++|\\.)*+"|\'(?:[^\'\\\n]++|\\.)*+\'|#(?:\\\r?\n|[^\n])*+'
)
_NAMESPACES = re.compile(rb"namespace\s++(\w++)")
_NAMESPACE = re.compile(r"\s*namespace\s+([\w:\s]+)")
_FUNCTION = re.compile(r"((?:\s*+\[\[.*?\]\])*+)\s*+(?:shared\s++)?(void|bool)\s++(\w++)\s*+\((.*)\)\s*+", re.DOTALL)
_DECORATION = re.compile(r"\bconst\b|[@?+]|&\s*in\b|=.*", re.DOTALL)
_DIRECTIVE = re.compile(r"#\s*(\w*)([^/]*)")
_SIDES = {"SERVER": True, "CLIENT": False, "MAPPER": False}


class _Signature(NamedTuple):
    result: str
    parameters: tuple[str, ...]
    attributes: frozenset[str] = frozenset()


_WANTED = {
    **{f"{entity}Init": _Signature("void", (entity, "bool")) for entity in ("Item", "Critter", "Map", "Location")},
    "ItemStatic": _Signature("bool", ("Critter", "StaticItem", "Item", "any"), frozenset({"ItemStatic"})),
    "ItemTrigger": _Signature("void", ("Critter", "StaticItem", "bool", "mdir"), frozenset({"ItemTrigger"})),
}


def _holds(condition: str) -> bool | None:
    """On the server; None if more than the side decides it."""
    alternatives = [[term.strip() for term in terms.split("&&")] for terms in condition.split("||")]
    if not all(term.lstrip("! ") in _SIDES for terms in alternatives for term in terms):
        return None
    return any(all(_SIDES[t.lstrip("! ")] != bool(t.count("!") % 2) for t in terms) for terms in alternatives)


def _follow(directive: str, branches: list[bool | None]) -> None:
    word, rest = match.groups() if (match := _DIRECTIVE.match(directive)) else ("", "")
    if word in ("if", "ifdef", "ifndef"):
        branches.append(_holds(rest) if word == "if" else None)
    elif branches and word in ("else", "elif"):
        branches[-1] = None if branches[-1] is None or word == "elif" else not branches[-1]
    elif branches and word == "endif":
        branches.pop()


def _definitions(script: bytes) -> Iterator[tuple[str, _Signature]]:
    """Those outside any class, with their namespaces."""
    scopes, branches, head, depth, done = list[str](), list[bool | None](), b"", 0, 0
    for token in _TOKEN.finditer(script):
        text, is_live = token[0], False not in branches
        if not depth:
            head = (head + script[done : token.start()]) if is_live else head
        done = token.end()
        if text[:1] == b"#":
            _follow(from_bytes(text), branches)
        elif text == b"{" and is_live:
            header, head = "" if depth else from_bytes(head.removeprefix(b"\xef\xbb\xbf").rpartition(b";")[2]), b""
            if namespace := header and _NAMESPACE.fullmatch(header):
                scopes.append("".join(namespace[1].split()))
                continue
            if function := header and _FUNCTION.fullmatch(header):
                types = tuple(
                    word for part in function[4].split(",") for word in _DECORATION.sub(" ", part).split()[:1]
                )
                yield (
                    "::".join([*scopes, function[3]]),
                    _Signature(function[2], types, frozenset(re.findall(r"\w+", function[1]))),
                )
            depth += 1
        elif text == b"}" and is_live:
            scopes, depth, head = scopes if depth else scopes[:-1], max(depth - 1, 0), b""


class Scripts:
    """Only those are searched that have the namespace of a function which is asked for."""

    def __init__(self, scripts: Sequence[bytes]) -> None:
        self._scripts, self._found = scripts, dict[int, dict[str, list[_Signature]]]()
        self._by_namespace = {"": list(range(len(scripts)))}
        for number, script in enumerate(scripts):
            for name in set(_NAMESPACES.findall(script)):
                self._by_namespace.setdefault(from_bytes(name), []).append(number)

    def _in_script(self, number: int) -> dict[str, list[_Signature]]:
        if number not in self._found:
            found: dict[str, list[_Signature]] = {}
            for name, signature in _definitions(self._scripts[number]):
                found.setdefault(name, []).append(signature)
            self._found[number] = found
        return self._found[number]

    def fault(self, kind: str, name: str, may_be_elsewhere: bool) -> str:
        """Empty if it will do for that `ScriptFuncType`."""
        if (wanted := _WANTED.get(kind)) is None:
            return f"its ScriptFuncType, {kind}, is not known; give --hand-over Proto"
        numbers = self._by_namespace.get(name.partition("::")[0] if "::" in name else "", ())
        found = [signature for number in numbers for signature in self._in_script(number).get(name, ())]
        if any(own[:2] == wanted[:2] and own.attributes >= wanted.attributes for own in found):
            return ""
        form = (
            "".join(f"[[{mark}]] " for mark in wanted.attributes)
            + f"{wanted.result} {name}({', '.join(wanted.parameters)})"
        )
        return f"it must be {form}" if found else "" if may_be_elsewhere else f"no script of the server defines {form}"
