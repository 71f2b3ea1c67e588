"""Writes scores with their frames' names, or as LivDet-Iris, D-NetPAD and bob.pad do."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from edgepad.files import write_atomically
from edgepad.text import for_spreadsheet
from edgepad_tools.evaluate.score_files import COLUMNS
from edgepad_tools.evaluate.scores import FIELD_THRESHOLD, Scores, on_field_scale
from edgepad_tools.metrics import UNSPECIFIED, Names
from edgepad_tools.tables import csv_bytes

NAMED = "named"
_NAMED_HEADER = ("path", "label", "attack", "sensor", "subject", "score", "reason")
_BOB_HEADER = ("claimed_id", "test_label", "is_bonafide", "attack_type", "score")
_JUST_REJECTED = FIELD_THRESHOLD - 1e-12


class _Row(NamedTuple):
    name: str
    subject: str
    kind: str
    sensor: str
    reason: str
    is_attack: bool
    score: float

    def named(self) -> Sequence[object]:
        label = "spoof" if self.is_attack else "live"
        score = "" if math.isnan(self.score) else self.score
        return self.name, label, self.kind, self.sensor, self.subject, score, self.reason

    def score_or(self, non_response: float) -> float:
        return non_response if math.isnan(self.score) else self.score

    def bob_score(self) -> float:
        # bob accepts a tie, which LivDet rejects.
        turned = 1 - self.score
        return min(turned, _JUST_REJECTED) if self.score >= FIELD_THRESHOLD else turned


# D-NetPAD's files cannot mark a non-response, so it is written as the attack that it counts as.
FORMS: dict[str, Callable[[_Row], Sequence[object]]] = {
    NAMED: _Row.named,
    "livdet": lambda row: (int(row.is_attack), row.score_or(-1), row.kind or "live"),
    "dnetpad": lambda row: (row.name, row.score_or(1.0)),
    "dnetpad-match": lambda row: (row.name, int(row.is_attack), row.score_or(1.0)),
    "bob": lambda row: (
        row.subject or UNSPECIFIED,
        row.name,
        not row.is_attack,
        row.kind,
        row.bob_score(),
    ),
}


def write_scores(path: Path, scores: Scores, form: str) -> None:
    rows: Iterator[Sequence[object]] = map(FORMS[form], _rows(scores))
    header: Sequence[str] = _BOB_HEADER if form == "bob" else ()
    if form == NAMED:
        more = {name: cells for name, cells in scores.columns.items() if name not in _NAMED_HEADER}
        # A column such as `type` would be read back as a second `attack`.
        titles = (f"by-{name}" if name in COLUMNS else name for name in more)
        header = (*_NAMED_HEADER, *map(for_spreadsheet, titles))
        rows = ((*row, *(_text(c, at) for c in more.values())) for at, row in enumerate(rows))
    write_atomically(path, csv_bytes([header] if header else []) + csv_bytes(rows))


def _rows(scores: Scores) -> Iterator[_Row]:
    values = on_field_scale(scores.values, scores.threshold).tolist()
    for at, is_attack in enumerate(scores.is_attack.tolist()):
        yield _Row(
            for_spreadsheet(scores.name(at)),
            _text(scores.subjects, at),
            (_text(scores.kinds, at) or UNSPECIFIED) if is_attack else "",
            _text(scores.sensors, at),
            for_spreadsheet(scores.reasons.get(at, "")),
            is_attack,
            values[at],
        )


def _text(column: Names | None, row: int) -> str:
    return for_spreadsheet((column[row] if column else None) or "")
