"""Remembers how each card did in the self-test, for this driver, these kernels and these compilers."""

import json
from pathlib import Path
from typing import NamedTuple

from gpubake.kernels.cache import read_cached, write_cached
from gpubake.kernels.cuda.cubins import code_digest

PASSED = ""
"""Any other verdict says what failed."""


class CardIdentity(NamedTuple):
    name: str
    uuid: str
    capability: tuple[int, int]
    cuda_version: str  # the newest that the driver supports
    driver_build: str


def _file_name(subject: str) -> str:
    return f"{subject.replace(' ', '_')}-{code_digest()}.verdicts"


def read_verdicts(subject: str) -> dict[CardIdentity, str]:
    verdicts = {}
    for fields, verdict in json.loads(read_cached(Path(__file__), _file_name(subject)) or "[]"):
        card = CardIdentity(*fields)
        verdicts[card._replace(capability=(card.capability[0], card.capability[1]))] = verdict  # JSON has no tuples
    return verdicts


def sound_cards(subject: str) -> list[CardIdentity]:
    """Those that have passed."""
    return [card for card, verdict in read_verdicts(subject).items() if verdict == PASSED]


def write_verdict(subject: str, card: CardIdentity, verdict: str) -> None:
    verdicts = read_verdicts(subject) | {card: verdict}
    write_cached(Path(__file__), _file_name(subject), json.dumps([*verdicts.items()]).encode())
