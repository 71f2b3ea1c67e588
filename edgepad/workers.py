"""Spreads work over forked processes, and keeps its order.

Threads would queue for the interpreter between a frame's many short calls. A fork shares the
loaded models, so it starts at once and adds little memory. Unlike a pool's, these workers end
with their parent even when that is killed.
"""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import cycle
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from edgepad.errors import EdgepadError

Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_AHEAD = 3


def map_in_order(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int
) -> Iterator[Result]:
    """Takes tasks only as results are used. A task must be small enough to wait in a pipe."""
    context = multiprocessing.get_context("fork")
    pipes: list[Connection] = []
    with ExitStack() as stack:
        for _ in range(jobs):
            ours, theirs = context.Pipe()
            pipes.append(stack.enter_context(ours))
            worker = context.Process(target=_serve, args=(work, theirs, pipes), daemon=True)
            with theirs:
                worker.start()
            stack.callback(worker.join)
            stack.callback(worker.kill)
        waiting: deque[Connection] = deque()
        try:
            for pipe, task in zip(cycle(pipes), tasks):
                pipe.send(task)
                waiting.append(pipe)
                if len(waiting) == jobs * _TASKS_AHEAD:
                    yield waiting.popleft().recv()
            yield from (pipe.recv() for pipe in waiting)
        except (EOFError, ConnectionError):
            raise EdgepadError(
                "a worker process died, perhaps for lack of memory; run again with --jobs 1"
            ) from None


def _serve(work: Callable[[Any], object], pipe: Connection, parents_ends: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Held open here, they would hide the parent's death.
    for end in parents_ends:
        end.close()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(work(pipe.recv()))
