"""The lines that `edgepad capture` prints: a table, JSON lines or CSV."""

import csv
import json
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from edgepad.decision import Reason
from edgepad.text import for_spreadsheet, for_terminal

FORMATS = ("table", "jsonl", "json", "csv")

Record = Mapping[str, Any]

_ROW = "{:<10} {:>5}  {:<14} {:>7}  {}\n"
_COLUMNS = (
    *("source", "verdict", "score", "attack", "reason", "iris_x", "iris_y", "iris_r"),
    *("latency_ms", "model", "detail", "eye", "replayed"),
)
_PRESENTATION_COLUMNS = ("id", "time", "expires_at", "frames", "eyes", "duration_ms")
_HINTS = {reason.value: reason.hint for reason in Reason}


class Lines:
    """The heading waits for the first line, so that a run that fails prints nothing."""

    def __init__(self, form: str | None) -> None:
        self._form = form or ("table" if sys.stdout.isatty() else "jsonl")
        self.count = 0

    def write(self, records: Sequence[Record]) -> None:
        if not records:
            return
        if self._form == "table":
            heading = _ROW.format("VERDICT", "SCORE", "WHY", "MS", "SOURCE")
            sys.stdout.write(("" if self.count else heading) + "".join(map(_table_row, records)))
        elif self._form == "csv":
            columns = _COLUMNS + (_PRESENTATION_COLUMNS if "id" in records[0] else ())
            columns += ("saved",) * ("saved" in records[0])
            rows = csv.writer(sys.stdout, lineterminator="\n")
            rows.writerows([] if self.count else [columns])
            rows.writerows(_csv_row(record, columns) for record in records)
        else:
            sys.stdout.write("".join(f"{json.dumps(record)}\n" for record in records))
        sys.stdout.flush()
        self.count += len(records)


def note(text: str) -> None:
    print(f"edgepad: {for_terminal(text)}", file=sys.stderr)


def _named_eyes(record: Record) -> list[str]:
    """A presentation's `eyes` are names; a frame's are verdicts."""
    return list(filter(None, record["eyes"] if "id" in record else [record["eye"]]))


def _table_row(record: Record) -> str:
    notes = [
        *_named_eyes(record),
        record["replayed"] and "replayed",
        record["detail"] or _HINTS.get(record["reason"]),
        *(f"saved as {file}" for file in record.get("saved", ())),
    ]
    note = ", ".join(filter(None, notes))
    return _ROW.format(
        record["verdict"],
        "-" if record["score"] is None else f"{record['score']:.3f}",
        record["attack"] or record["reason"] or "-",
        f"{record['latency_ms']['total']:.2f}",
        for_terminal(record["source"] + (f"  ({note})" if note else "")),
    )


def _csv_row(record: Record, columns: Sequence[str]) -> list[object]:
    cells = {
        **record,
        **{f"iris_{key}": value for key, value in (record["iris"] or {}).items()},
        "latency_ms": record["latency_ms"]["total"],
        "replayed": json.dumps(record["replayed"]),
        "eyes": " ".join(_named_eyes(record)),
        "saved": os.pathsep.join(record.get("saved", ())),
    }
    values = map(cells.get, columns)
    return [for_spreadsheet(value) if isinstance(value, str) else value for value in values]
