"""Keeps the picture that decided each `spoof`: privately, and within limits of age and size."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2

from edgepad.errors import EdgepadError
from edgepad.files import write_atomically
from edgepad.frame import Frame
from edgepad.images import read_pictures
from edgepad.outputs.events import Event
from edgepad.outputs.output import Output, could_write
from edgepad.outputs.settings import AlarmSettings

_SWEEP_S = 60.0
# Nothing else in the folder is ever read or deleted.
_OURS = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.png")


@dataclass(frozen=True, eq=False)
class _Alarm:
    id: str
    frame: Frame


class AlarmPictures(Output[_Alarm]):
    _most_waiting = 32

    def __init__(self, settings: AlarmSettings) -> None:
        super().__init__("alarms", settings)
        self._settings = settings
        if not could_write(path := settings.path.absolute(), is_folder=True):
            raise EdgepadError(
                f"cannot keep pictures in {path}; name a folder that the daemon's user may write to"
            )

    def send(self, event: Event) -> None:
        """No event holds a picture; they come by `keep`."""

    def keep(self, id: str, frame: Frame) -> None:
        self._put(_Alarm(id, frame))

    def find(self, id: str) -> Path | None:
        path = self._settings.path / f"{id}.png"
        with suppress(OSError):
            if _OURS.fullmatch(f"{id}.png") and not self._is_old(path.stat()):
                return path
        return None

    def run(self) -> None:
        alarm = None
        while True:
            try:
                self._make_room(0)
                if alarm is not None:
                    self._write(alarm)
                    self._settle(alarm)
                # Also with no alarm, or one full disk would be a problem until the next spoof.
                if not could_write(self._settings.path.absolute(), is_folder=True):
                    raise EdgepadError("let the daemon's user write to that folder")
                self._report(None)
            except (OSError, EdgepadError) as error:
                self._report(f"cannot keep pictures in {self._settings.path}: {error}")
                if alarm is not None:
                    self._settle(alarm, lost=True)
            del alarm  # Its pixels must not wait in memory for the next.
            alarm = self._take(min(_SWEEP_S, self._settings.max_age))
            if alarm is None and self._stopping.is_set():
                return

    def _write(self, alarm: _Alarm) -> None:
        pixels = next(read_pictures(alarm.frame.image, alarm.frame.bit_depth)).pixels
        png = cv2.imencode(".png", pixels)[1].tobytes()
        if len(png) > self._settings.max_bytes:
            raise EdgepadError(f"one takes {len(png):,} bytes; raise max_bytes in [alarms]")
        self._settings.path.mkdir(0o700, parents=True, exist_ok=True)
        self._make_room(len(png))
        write_atomically(self._settings.path / f"{alarm.id}.png", png, 0o600)

    def _make_room(self, size: int) -> None:
        """Delete the old pictures, and then the oldest until `size` more bytes fit."""
        files = []
        for path in self._settings.path.glob("*.png"):
            with suppress(FileNotFoundError):
                files += [(path.stat(), path)] if _OURS.fullmatch(path.name) else []
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
            size += status.st_size
            if size > self._settings.max_bytes or self._is_old(status):
                path.unlink(missing_ok=True)

    def _is_old(self, status: os.stat_result) -> bool:
        return time.time() - status.st_mtime > self._settings.max_age
