"""Finds typing mistakes that the engine would ignore in silence: wrong letter case, typos and invisible characters.

`difflib` is imported only once an unknown word needs it, to keep start-up short.
"""

from collections.abc import Iterable

INVISIBLE_CHARACTERS = {
    "\xa0": "a no-break space",
    "\u202f": "a narrow no-break space",
    "\u200b": "a zero-width space",
    "\ufeff": "a byte order mark",
}
"""Characters that look like a blank or like nothing, but that the engine takes for letters; each with its name."""

_MIN_SIMILARITY = 0.85  # by difflib's ratio; it allows two wrong letters in a word of fourteen
_MAX_TYPO_LENGTH = 100  # a longer word is not worth comparing


class Spellings:
    """A set of words that the engine knows, which can tell what a misspelt word was meant to be."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = dict.fromkeys(words)  # a set that keeps its order
        # Reversed, so that of several words that differ only in letter case the first is the one to suggest.
        self._by_lower_case = {word.lower(): word for word in reversed(self._words)}

    def __contains__(self, word: str) -> bool:
        return word in self._words

    def nearest(self, word: str) -> str | None:
        """The known word that `word` is probably a typo of. None if `word` is known itself, or like no known word."""
        if word in self._words or len(word) > _MAX_TYPO_LENGTH:
            return None

        lower_case = word.lower()
        for candidate, correct in self._by_lower_case.items():
            if _is_within_one_edit(lower_case, candidate):
                return correct

        from difflib import get_close_matches

        matches = get_close_matches(lower_case, self._by_lower_case, n=1, cutoff=_MIN_SIMILARITY)
        return self._by_lower_case[matches[0]] if matches else None

    def typo_fault(self, word: str, form: str = "{}") -> str | None:
        """A "did you mean" message if `word` looks like a typo of a known word, or else None.

        `form` is a format string that shows a word as it stands in the file, such as "[{}]" for a section's name.
        """
        correct = self.nearest(word)
        if not correct:
            return None
        return f"{form.format(word)} is unknown; did you mean {form.format(correct)}?"

    def letter_case_fault(self, word: str, form: str = "{}") -> str | None:
        """A message if `word` is a known word in the wrong letter case, or else None.

        `form` is a format string that shows a word as it stands in the file, such as "[{}]" for a section's name.
        """
        if word in self._words:
            return None
        correct = self._by_lower_case.get(word.lower())
        if not correct:
            return None
        return f"letter case counts, so write {form.format(correct)} for {form.format(word)}"


def _is_within_one_edit(typed: str, known: str) -> bool:
    """Whether the words differ by at most one letter that is missing, added, wrong, or swapped with the next."""
    if abs(len(typed) - len(known)) > 1:
        return False

    # Drop the common prefix, so that the edit must be at the start of what is left.
    while typed and typed[:1] == known[:1]:
        typed = typed[1:]
        known = known[1:]

    is_missing = typed == known[1:]
    is_added = typed[1:] == known
    is_wrong = typed[1:] == known[1:]
    is_swapped = typed[:2] == known[:2][::-1] and typed[2:] == known[2:]
    return is_missing or is_added or is_wrong or is_swapped


def invisible_character_fault(text: str) -> str | None:
    """A message if the text has an invisible character, or else None. The caller puts its subject before it."""
    for character, name in INVISIBLE_CHARACTERS.items():
        if character in text:
            return f"has {name} (U+{ord(character):04X}), which only looks like a blank; delete or retype it"
    return None
