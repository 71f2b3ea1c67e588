"""A progress bar for a replay of files, on a terminal only."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from time import monotonic
from typing import Any

# A shorter run shows no bar, and does not pay for importing one.
_DELAY_S = 0.3


class Progress:
    def __init__(self, paths: Iterator[str] | None) -> None:
        """`paths` is a second walk of the files, counted in the background; None shows no bar."""
        self._paths = paths if sys.stderr.isatty() else None
        self._show_at = monotonic() + _DELAY_S
        self._bar: Any = None

    def follow(self, paths: Iterator[str]) -> Iterator[str]:
        for done, path in enumerate(paths, 1):
            if self._bar is not None:
                self._bar.update()
            elif self._paths and monotonic() >= self._show_at:
                from tqdm import tqdm

                self._bar = tqdm(initial=done, unit=" files", leave=False)
                threading.Thread(target=self._count, args=[self._paths], daemon=True).start()
            yield path

    def hidden(self) -> AbstractContextManager[object]:
        """Makes way for lines that go to the same terminal."""
        if self._bar is None or not sys.stdout.isatty():
            return nullcontext()
        return self._bar.external_write_mode()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _count(self, paths: Iterator[str]) -> None:
        self._bar.total = sum(1 for _ in paths)
