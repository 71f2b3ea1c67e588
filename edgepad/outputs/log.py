"""The decision log: JSON lines that rotate, and that no crash or full disk leaves torn."""

import errno
import json
import os
from contextlib import suppress
from io import FileIO
from time import monotonic, time
from typing import Any

from edgepad.errors import EdgepadError
from edgepad.outputs.events import Event, Presented
from edgepad.outputs.output import Output, could_write
from edgepad.outputs.settings import LogSettings

FORMAT_VERSION = 2
_RETRY_S = 0.5
# Each sync wears an SD card, so a busy log shares one among a second's lines.
_SYNC_S = 1.0


class DecisionLog(Output[dict[str, Any]]):
    def __init__(self, settings: LogSettings) -> None:
        super().__init__("log", settings)
        self._settings = settings
        self._file: FileIO | None = None
        self._sync_due: float | None = None
        # Nothing is created yet: `--check` run as root would leave a file that only root opens.
        if not could_write(path := settings.path.absolute()):
            raise EdgepadError(
                f"cannot write the log {path}; name a plain file, "
                "in a folder that the daemon's user may write to"
            )

    def send(self, event: Event) -> None:
        # Fixed now: the log says what the door was told, however late the line is written.
        if isinstance(event, Presented):
            self._put({"kind": event.kind, **event.to_dict()})

    def send_check(self, answer: dict[str, Any]) -> None:
        if self._settings.checks:
            self._put({"kind": "check", **answer})

    def send_note(self, kind: str, fields: dict[str, Any]) -> None:
        """Of a start, a reload or an operator's action."""
        self._put({"kind": kind, "time": round(time(), 3), **fields})

    def run(self) -> None:
        record = None
        while True:
            if record is None:
                record = self._take(None if self._sync_due is None else _SYNC_S)
            if record is None and self._stopping.is_set() and not self._waiting:
                break
            try:
                if record is not None:
                    self._append(json.dumps({"format": FORMAT_VERSION, **record}).encode() + b"\n")
                    self._settle(record)
                    record = None
                if self._sync_due is not None and monotonic() >= self._sync_due:
                    self._close()
                self._report(None)
            except OSError as error:
                self._report(
                    f"cannot write {self._settings.path} ({error.strerror}); check the disk"
                )
                with suppress(OSError):
                    self._close()
                if self._stopping.is_set():
                    break
                self._stopping.wait(_RETRY_S)
        with suppress(OSError):
            self._close()

    def _open(self) -> FileIO:
        path = self._settings.path
        path.parent.mkdir(parents=True, exist_ok=True)
        return FileIO(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o640))

    def _close(self) -> None:
        """Sync. The next line opens the path again, so a log that was moved away is made anew."""
        file, self._file, self._sync_due = self._file, None, None
        if file is not None:
            with file:
                os.fsync(file.fileno())

    def _append(self, line: bytes) -> None:
        if self._file is None:
            self._file, self._sync_due = self._open(), monotonic() + _SYNC_S
        size = self._file.seek(0, os.SEEK_END)
        if size and size + len(line) > self._settings.max_bytes:
            self._rotate()
            return self._append(line)
        # A power cut can tear the last line; the next one must not be glued to it.
        if size and os.pread(self._file.fileno(), 1, size - 1) != b"\n":
            line = b"\n" + line
        if self._file.write(line) != len(line):
            self._file.truncate(size)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return None

    def _rotate(self) -> None:
        self._close()
        path = self._settings.path
        names = [str(path), *(f"{path}.{age + 1}" for age in range(self._settings.keep))]
        # Only up to the first gap, so that trying again after a failure loses no older file.
        gap = next((age for age, name in enumerate(names) if not os.path.exists(name)), None)
        for age in range(self._settings.keep if gap is None else gap, 0, -1):
            os.replace(names[age - 1], names[age])
