"""Writes scores in the forms that LivDet-Iris, D-NetPAD and bob.pad read."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from edgepad.files import write_atomically
from edgepad.text import for_spreadsheet
from edgepad_tools.evaluate.scores import FIELD_THRESHOLD, Scores, on_field_scale
from edgepad_tools.metrics import UNSPECIFIED
from edgepad_tools.tables import csv_bytes

_BOB_HEADER = ("claimed_id", "test_label", "is_bonafide", "attack_type", "score")
_JUST_REJECTED = FIELD_THRESHOLD - 1e-12


class _Row(NamedTuple):
    name: str
    subject: str
    is_attack: bool
    kind: str
    score: float

    def score_or(self, non_response: float) -> float:
        return non_response if math.isnan(self.score) else self.score

    def bob_score(self) -> float:
        # bob accepts a tie, which LivDet rejects.
        turned = 1 - self.score
        return min(turned, _JUST_REJECTED) if self.score >= FIELD_THRESHOLD else turned


# D-NetPAD's files cannot mark a non-response, so it is written as the attack that it counts as.
FORMS: dict[str, Callable[[_Row], Sequence[object]]] = {
    "livdet": lambda row: (int(row.is_attack), row.score_or(-1), row.kind or "live"),
    "dnetpad": lambda row: (row.name, row.score_or(1.0)),
    "dnetpad-match": lambda row: (row.name, int(row.is_attack), row.score_or(1.0)),
    "bob": lambda row: (row.subject, row.name, not row.is_attack, row.kind, row.bob_score()),
}


def write_scores(path: Path, scores: Scores, form: str) -> None:
    header = csv_bytes([_BOB_HEADER] if form == "bob" else [])
    write_atomically(path, header + csv_bytes(map(FORMS[form], _rows(scores))))


def _rows(scores: Scores) -> Iterator[_Row]:
    values = on_field_scale(scores.values, scores.threshold).tolist()
    for at, is_attack in enumerate(scores.is_attack.tolist()):
        subject = (scores.samples[at].subject if scores.samples else None) or UNSPECIFIED
        kind = ((scores.kinds[at] if scores.kinds else None) or UNSPECIFIED) if is_attack else ""
        name, subject, kind = map(for_spreadsheet, (scores.name(at), subject, kind))
        yield _Row(name, subject, is_attack, kind, values[at])
