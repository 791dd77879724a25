"""Remembers how each card did in the self-test, for this driver, these kernels and these compilers."""

import json
from pathlib import Path

from gpubake.kernels.cache import read_cached, write_cached
from gpubake.kernels.cuda.cubins import code_digest
from gpubake.kernels.cuda.gpu import CardIdentity

PASSED = ""
"""Any other verdict says what failed."""


def _file_name(subject: str) -> str:
    return f"{subject.replace(' ', '_')}-{code_digest()}.verdicts"


def read_verdicts(subject: str) -> dict[CardIdentity, str]:
    verdicts = {}
    for fields, verdict in json.loads(read_cached(Path(__file__), _file_name(subject)) or "[]"):
        card = CardIdentity(*fields)
        verdicts[card._replace(capability=(card.capability[0], card.capability[1]))] = verdict  # JSON has no tuples
    return verdicts


def write_verdict(subject: str, card: CardIdentity, verdict: str) -> None:
    verdicts = read_verdicts(subject) | {card: verdict}
    write_cached(Path(__file__), _file_name(subject), json.dumps([*verdicts.items()]).encode())
