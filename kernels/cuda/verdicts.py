"""Remembers how each card did in the self-test, for its driver and for these kernels and compilers.

The *self-test* is a small job in which a card must give the CPU's bytes. There is one for each *subject*, which is a
kind of work: "bakers" or "mesh maps". A subject has one entry in the cache. It is a JSON list with a pair for each
card: the fields of its `CardIdentity` as a list, and the failure's message, which is empty if it passed.
"""

import json
from pathlib import Path
from typing import NamedTuple

from gpubake.kernels.cache import read_cached, write_cached
from gpubake.kernels.cuda.cubins import code_digest


class CardIdentity(NamedTuple):
    """A card with its driver. If any field changes, the self-test is run again."""

    name: str
    uuid: str
    capability: tuple[int, int]  # CUDA's compute capability, major and minor
    cuda_version: str  # the newest that the driver supports
    driver_build: str


class SelfTestVerdict(NamedTuple):
    """How a card did in the self-test."""

    failure: str | None  # what went wrong, or None if the card passed


def _cache_name(subject: str) -> str:
    return f"{subject.replace(' ', '_')}-{code_digest()}.verdicts"


def read_verdicts(subject: str) -> dict[CardIdentity, SelfTestVerdict]:
    """The verdict of every card that has taken the self-test of a subject."""
    stored = read_cached(Path(__file__), _cache_name(subject))
    verdicts = {}
    for card_fields, failure in json.loads(stored or "[]"):
        card = CardIdentity(*card_fields)
        major, minor = card.capability  # JSON has made it a list, which cannot be hashed
        verdicts[card._replace(capability=(major, minor))] = SelfTestVerdict(failure or None)
    return verdicts


def passed_cards(subject: str) -> list[CardIdentity]:
    """The cards that have passed the self-test of a subject."""
    return [card for card, verdict in read_verdicts(subject).items() if verdict.failure is None]


def write_verdict(subject: str, card: CardIdentity, verdict: SelfTestVerdict) -> None:
    """Remember a card's verdict in place of any earlier one, and keep those of other cards."""
    verdicts = read_verdicts(subject) | {card: verdict}
    pairs = [(identity, outcome.failure or "") for identity, outcome in verdicts.items()]
    write_cached(Path(__file__), _cache_name(subject), json.dumps(pairs).encode())
