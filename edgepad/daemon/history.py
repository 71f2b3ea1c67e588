"""The latest presentations, for an operator to look back on. It starts from the decision log."""

import os
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import msgspec

from edgepad.decision import Verdict
from edgepad.outputs.events import Presented

MAX_REMEMBERED = 1000
_TAIL_BYTES = 2 << 20


@dataclass(frozen=True)
class Entry:
    """It has no `expires_at` and no `judged`, so that no door can act on it."""

    id: str
    time: float
    camera: str
    verdict: Verdict
    score: float | None
    attack: str | None
    reason: str | None
    frames: int
    model: str
    replayed: bool
    # Logs of format 1 may lack these.
    ref: str | None = None
    threshold: float | None = None


@dataclass(frozen=True)
class _Heading:
    format: Literal[1, 2]
    kind: Literal["presentation"]


class History:
    """For any thread."""

    def __init__(self, log: Path | None) -> None:
        self._entries: deque[Entry] = deque(maxlen=MAX_REMEMBERED)
        for path in (f"{log}.1", str(log)) if log else ():
            for line in _tail(path):
                # Lines of other kinds, and those torn by a power cut, are passed over.
                with suppress(ValueError, msgspec.DecodeError):
                    msgspec.json.decode(line, type=_Heading)
                    self._entries.append(msgspec.json.decode(line, type=Entry))

    def add(self, event: Presented) -> None:
        fields = event.to_dict()
        self._entries.append(Entry(**{name: fields[name] for name in Entry.__annotations__}))

    @property
    def latest_id(self) -> str | None:
        return self._entries[-1].id if self._entries else None

    def newest(self, limit: int, camera: str | None, verdict: str | None) -> list[Entry]:
        entries = reversed(self._entries.copy())
        wanted = (e for e in entries if camera in (None, e.camera) and verdict in (None, e.verdict))
        return list(islice(wanted, limit))


def _tail(path: str) -> list[bytes]:
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return file.read(_TAIL_BYTES).splitlines()
    return []
