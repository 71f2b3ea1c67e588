"""What the outputs share: a thread, a bounded queue, and a problem to report."""

import logging
import queue
import threading
from contextlib import suppress
from typing import Generic, TypeVar

from edgepad.outputs.events import Event

MAX_WAITING = 1024

Item = TypeVar("Item")


class Output(threading.Thread, Generic[Item]):
    """Making one checks its settings, and raises `EdgepadError`; `start` connects."""

    def __init__(self, name: str, identity: object) -> None:
        super().__init__(name=name, daemon=True)
        # A reload leaves an output running if this is unchanged.
        self.identity = identity
        self.problem: str | None = None
        self.dropped = 0
        self._stopping = threading.Event()
        self._waiting: queue.Queue[Item | None] = queue.Queue(MAX_WAITING)

    def send(self, event: Event) -> None:
        """Never blocks."""
        raise NotImplementedError

    def stop(self) -> None:
        self._stopping.set()
        with suppress(queue.Full):
            self._waiting.put_nowait(None)

    def _put(self, item: Item) -> None:
        try:
            self._waiting.put_nowait(item)
        except queue.Full:
            self.dropped += 1

    def _take(self, timeout: float | None) -> Item | None:
        """None after `timeout`, or once it is stopped and nothing waits."""
        try:
            return self._waiting.get(not self._stopping.is_set(), timeout)
        except queue.Empty:
            return None

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            self.problem = problem
            level = logging.WARNING if problem else logging.INFO
            logging.getLogger(self.name).log(level, "%s", problem or "working")
