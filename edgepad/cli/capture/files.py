"""`edgepad capture --replay`: decides on files in their order, on several cores."""

import argparse
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain, count, groupby

from edgepad.cameras.camera import Capture, Fault
from edgepad.cameras.checking import Checker, Step
from edgepad.cameras.playback import Pace
from edgepad.cameras.recordings import Reader
from edgepad.cli.capture.options import mounting_flags
from edgepad.detector import Detector
from edgepad.formats.containers import is_video
from edgepad.mounting import Mounting

_STREAM_FPS = 30.0
# Each adds memory, so more must be asked for.
_MOST_JOBS = 4
# Files in one task: enough that handing tasks over costs next to nothing.
_BATCH = 16
_TASKS_A_JOB = 3
# The first line comes at once, and a few files are not worth a process.
_FIRST_FEW = 16


@dataclass(frozen=True)
class _MountedReader(Reader):
    mounting: Mounting = Mounting()  # noqa: RUF009

    def captures(self, path: str) -> Iterator[Capture | Fault]:
        for item in super().captures(path):
            yield item.mounted(self.mounting) if isinstance(item, Capture) else item


# Workers inherit this, with its loaded model, when they are forked.
_inherited: tuple[Reader, Checker]


def replay(
    paths: Iterator[str], args: argparse.Namespace, detector: Detector
) -> Generator[list[Step]]:
    reader = _MountedReader(args.bit_depth, args.stream, Mounting(**mounting_flags(args)))
    checker = Checker(detector, args.presentations)
    pace = Pace(args.fps or 0)
    # The times at which a camera would have given a stream's frames.
    times = count(time.monotonic(), 1 / (args.fps or _STREAM_FPS))
    for videos, run in groupby(paths, is_video):
        for number, path in enumerate(run):
            if not videos and number == _FIRST_FEW and (jobs := _jobs(args)) > 1:
                yield from _in_parallel(chain([path], run), reader, checker, jobs)  # noqa: B031
                break
            checker = Checker(detector, args.presentations) if videos else checker
            for step in map(checker.check, reader.captures(path)):
                if args.fps:
                    time.sleep(max(0, pace.due - time.monotonic()))
                    pace.advance()
                if args.stream:
                    step = step._replace(at=next(times), still=False)
                yield [step]


def _jobs(args: argparse.Namespace) -> int:
    from edgepad.workers import can_fork, usable_cores

    if args.fps or args.save or args.stream or not can_fork(args.accelerator):
        return 1
    return args.jobs or min(usable_cores(), _MOST_JOBS)


def _in_parallel(
    paths: Iterator[str], reader: Reader, checker: Checker, jobs: int
) -> Iterator[list[Step]]:
    from edgepad.workers import map_batches, process_pool

    global _inherited
    _inherited = reader, checker
    with process_pool(jobs, fork=True) as pool:
        for files in map_batches(_check_file, paths, pool, _BATCH, _TASKS_A_JOB * jobs):
            yield list(chain.from_iterable(files))


def _check_file(path: str) -> list[Step]:
    reader, checker = _inherited
    return [checker.check(item)._replace(frames=()) for item in reader.captures(path)]
