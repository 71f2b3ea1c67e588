"""The `live` presentations whose frames a matcher may still fetch."""

import asyncio
from contextlib import suppress

from edgepad.outputs.events import Event, Presented
from edgepad.presentations import Presentation

# Past either, the oldest goes. The newest is held whatever its size.
MAX_HELD = 64
MAX_HELD_BYTES = 64 << 20


class Held:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._presentations: dict[str, Presentation] = {}

    def send(self, event: Event) -> None:
        """For any thread. Call it before any output, so that no matcher can ask too early."""
        if isinstance(event, Presented) and event.presentation.handover:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._hold, event.presentation)

    def get(self, id: str) -> Presentation | None:
        return self._presentations.get(id)

    def _hold(self, presentation: Presentation) -> None:
        held = self._presentations
        held[presentation.id] = presentation
        self._loop.call_later(presentation.seconds_left, self._discard, presentation.id)
        while len(held) > MAX_HELD or (len(held) > 1 and self._size() > MAX_HELD_BYTES):
            self._discard(next(iter(held)))

    def _size(self) -> int:
        return sum(p.handover.size for p in self._presentations.values() if p.handover)

    def _discard(self, id: str) -> None:
        # An output's queue may keep the presentation for long; it must not keep the pixels.
        if (
            presentation := self._presentations.pop(id, None)
        ) is not None and presentation.handover:
            presentation.handover.discard()
