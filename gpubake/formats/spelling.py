"""Slips of the hand that a reader would pass over in silence: letter case, and what only looks like a blank."""

from collections.abc import Iterable

UNSEEN = {  # they look like a blank or like nothing, and the engine takes them for letters
    "\xa0": "a no-break space",
    "\u202f": "a narrow no-break space",
    "\u200b": "a zero-width space",
    "\ufeff": "a byte order mark",
}


class Spellings:
    """Words that the engine knows. In another letter case it would pass over them, and say nothing."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = dict.fromkeys(words)
        self._by_lower = {word.lower(): word for word in reversed(self._words)}  # the first is the one to advise

    def fault(self, word: str, form: str = "{}") -> str:
        """Empty, unless it is one of them in another letter case. `form` shows a word as it stands in the file."""
        if word in self._words or not (right := self._by_lower.get(word.lower())):
            return ""
        return f"letter case counts, so write {form.format(right)} for {form.format(word)}"


def unseen_fault(text: str) -> str:
    """Empty, unless it has a character that only looks like a blank."""
    mark = next((mark for mark in UNSEEN if mark in text), "")
    return mark and f"has {UNSEEN[mark]} (U+{ord(mark):04X}), which only looks like a blank; delete or retype it"
