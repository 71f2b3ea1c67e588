"""Spreads work over processes: threads would queue for the interpreter between short calls."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from itertools import islice

import cv2

from edgepad.errors import EdgepadError


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def can_fork(accelerators: Sequence[str]) -> bool:
    """A fork starts at once and shares the loaded models. An accelerator's driver breaks in one."""
    return sys.platform == "linux" and not accelerators


def process_pool(jobs: int, fork: bool) -> Executor:
    if fork:
        cv2.setNumThreads(1)  # Its threads would not survive; a `Detector` starts none by default.
    context = multiprocessing.get_context("fork" if fork else "spawn")
    return ProcessPoolExecutor(jobs, context, _start_worker)


def map_batches[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], executor: Executor, size: int, ahead: int
) -> Generator[list[Result]]:
    """Like `executor.map`, but `size` items a task, and at most `ahead` tasks submitted."""
    pending: deque[Future[list[Result]]] = deque()
    remaining = iter(items)
    try:
        while True:
            while len(pending) < ahead and (batch := list(islice(remaining, size))):
                pending.append(executor.submit(_each, work, batch))
            if not pending:
                return
            yield pending.popleft().result()
    except BrokenExecutor as error:
        raise EdgepadError(
            "a worker process died, perhaps for lack of memory; run again with fewer --jobs"
        ) from error
    finally:
        for future in pending:
            future.cancel()


def _each[Item, Result](work: Callable[[Item], Result], batch: list[Item]) -> list[Result]:
    return [work(item) for item in batch]


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would wait for ever for a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
