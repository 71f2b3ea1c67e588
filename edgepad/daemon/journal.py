"""The daemon's own messages: plain text, and so few that no fault can fill a disk with them."""

import logging
from dataclasses import dataclass
from time import monotonic

from edgepad.text import for_terminal

_BURST = 10
_SECONDS_A_LINE = 300.0


@dataclass
class _Allowance:
    updated: float
    lines: float = _BURST
    left_out: int = 0


class Journal(logging.StreamHandler):  # type: ignore[type-arg]
    """Each place that complains gets a burst of lines, then one now and then, with a count."""

    def __init__(self) -> None:
        super().__init__()
        self._allowances: dict[tuple[str, str, int], _Allowance] = {}

    def emit(self, record: logging.LogRecord) -> None:
        # These answer the operator's own commands.
        if record.name != "edgepad":
            now = monotonic()
            place = record.name, record.pathname, record.lineno
            allowance = self._allowances.setdefault(place, _Allowance(now))
            earned = (now - allowance.updated) / _SECONDS_A_LINE
            allowance.lines, allowance.updated = min(_BURST, allowance.lines + earned), now
            if allowance.lines < 1:
                allowance.left_out += 1
                return
            allowance.lines -= 1
            record.left_out, allowance.left_out = allowance.left_out, 0
        super().emit(record)

    def format(self, record: logging.LogRecord) -> str:
        line = f"{record.name}: {record.getMessage()}"
        if left_out := getattr(record, "left_out", 0):
            line += f" ({left_out:,} like it were left out)"
        trace = logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
        return "\n".join(map(for_terminal, [line, *trace.splitlines()]))
