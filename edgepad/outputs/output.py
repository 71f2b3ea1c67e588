"""What the outputs share: a thread, a bounded queue, and a problem to report."""

import logging
import os
import threading
from collections import deque
from pathlib import Path
from typing import Self

from edgepad.outputs.events import CameraStatus, Event

MAX_WAITING = 1024


class Output[Item](threading.Thread):
    """Making one checks its settings, and raises `EdgepadError`; `start` connects."""

    _most_waiting = MAX_WAITING

    def __init__(self, name: str, identity: object) -> None:
        super().__init__(name=name, daemon=True)
        # A reload leaves an output running if this is unchanged.
        self.identity = identity
        self.problem: str | None = None
        self.dropped = 0
        self._stopping = threading.Event()
        self._changed = threading.Condition()
        self._waiting: deque[Item] = deque()
        # Taken from the queue, and not yet known to have arrived.
        self._under_way: list[Item] = []

    def send(self, event: Event) -> None:
        """Never blocks."""
        raise NotImplementedError

    def stop(self) -> None:
        with self._changed:
            self._stopping.set()
            self._changed.notify()

    def take_over(self, stopped: Self) -> None:
        """Before `start`: inherit what the output that this one replaces did not deliver."""
        inherited = stopped._give_up()
        self._drop(stopped.dropped)
        with self._changed:
            newer, self._waiting = self._waiting, deque()
            for item in (*inherited, *newer):
                self._put(item)

    def abandon(self) -> None:
        """After `stop`, with no successor: say what is lost, since no metric will."""
        self._drop(len(self._give_up()))
        if self.dropped:
            logging.getLogger("edgepad").warning(
                "%s: stopped; records never delivered: %d", self.name, self.dropped
            )

    def _give_up(self) -> list[Item]:
        with self._changed:
            items = list(filter(_is_record, (*self._under_way, *self._waiting)))
            self._under_way.clear()
            self._waiting.clear()
        return items

    def _drop(self, count: int = 1) -> None:
        with self._changed:
            self.dropped += count

    def _put(self, item: Item) -> None:
        with self._changed:
            if len(self._waiting) < self._most_waiting:
                self._waiting.append(item)
                self._changed.notify()
            else:
                self._drop(_is_record(item))

    def _take(self, timeout: float | None) -> Item | None:
        """None after `timeout`, or once it is stopped and nothing waits. Call `_settle` with it."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping.is_set(), timeout)
            if not self._waiting:
                return None
            self._under_way.append(self._waiting.popleft())
            return self._under_way[-1]

    def _settle(self, item: Item, lost: bool = False) -> bool:
        """False if it has been given up already, because this thread was slow to stop."""
        with self._changed:
            if item not in self._under_way:
                return False
            self._under_way.remove(item)
            self._drop(lost)
            return True

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            self.problem = problem
            level = logging.WARNING if problem else logging.INFO
            logging.getLogger(self.name).log(level, "%s", problem or "working")


def could_write(path: Path, is_folder: bool = False) -> bool:
    """Whether it could be written to, or made. The path is absolute."""
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    right_kind = nearest.is_file() if nearest == path and not is_folder else nearest.is_dir()
    return "\0" not in str(path) and right_kind and os.access(nearest, os.W_OK)


def _is_record(item: object) -> bool:
    """A camera's state is not one: each new output is told it afresh."""
    return not isinstance(item, CameraStatus)
