"""Slips of the hand that a reader would pass over in silence: letter case, typos, and what only looks like a blank."""

from collections.abc import Iterable

UNSEEN = {  # they look like a blank or like nothing, and the engine takes them for letters
    "\xa0": "a no-break space",
    "\u202f": "a narrow no-break space",
    "\u200b": "a zero-width space",
    "\ufeff": "a byte order mark",
}
_LIKENESS = 0.85  # by difflib's measure: two slips in a word of fourteen letters


def _is_one_slip_apart(one: str, other: str) -> bool:
    """Whether a letter that is missing, added, wrong, or swapped with the next turns one word into the other."""
    if abs(len(one) - len(other)) > 1:
        return False
    while one and one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    is_swap = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return is_swap or one[1:] in (other, other[1:]) or one == other[1:]


class Spellings:
    """Words that the engine knows. In another letter case it would pass over them, and say nothing."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = dict.fromkeys(words)
        self._by_lower = {word.lower(): word for word in reversed(self._words)}  # the first is the one to advise

    def __contains__(self, word: str) -> bool:
        return word in self._words

    def nearest(self, word: str) -> str:
        """The known word that an unknown one is a typo of, if there is a likely one. Else empty."""
        if word in self._words or len(word) > 100:
            return ""
        lower = word.lower()
        for known, right in self._by_lower.items():
            if _is_one_slip_apart(lower, known):
                return right
        from difflib import get_close_matches

        close = get_close_matches(lower, self._by_lower, 1, _LIKENESS)
        return self._by_lower[close[0]] if close else ""

    def near_miss(self, word: str, form: str = "{}") -> str:
        """Empty, unless it looks like a typo of one of them. `form` shows a word as it stands in the file."""
        right = self.nearest(word)
        return right and f"{form.format(word)} is unknown; did you mean {form.format(right)}?"

    def fault(self, word: str, form: str = "{}") -> str:
        """Empty, unless it is one of them in another letter case. `form` shows a word as it stands in the file."""
        if word in self._words or not (right := self._by_lower.get(word.lower())):
            return ""
        return f"letter case counts, so write {form.format(right)} for {form.format(word)}"


def unseen_fault(text: str) -> str:
    """Empty, unless it has a character that only looks like a blank."""
    mark = next((mark for mark in UNSEEN if mark in text), "")
    return mark and f"has {UNSEEN[mark]} (U+{ord(mark):04X}), which only looks like a blank; delete or retype it"
