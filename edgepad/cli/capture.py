"""`edgepad capture`: decisions on the frames of a camera, a watched folder or files."""

import argparse
import os
import signal
import sys
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from pathlib import Path

from edgepad.cameras.camera import Capture, Fault, FaultKind
from edgepad.cameras.checking import Checked, Checker, check_files
from edgepad.cameras.playback import Pace, playlist
from edgepad.cameras.recordings import Reader
from edgepad.cli.lines import FORMATS, Lines, Record
from edgepad.cli.options import add_detector_options, open_detector
from edgepad.cli.progress import Progress
from edgepad.cli.sensors import add_sensor_option, sensor_options
from edgepad.decision import Reason
from edgepad.detector import Detector
from edgepad.errors import EdgepadError
from edgepad.profiler import Profiler
from edgepad.text import for_terminal

EXIT_NOTHING_READ = 1
EXIT_TERMINATED = 143

_TICK_S = 0.25
_STREAM_FPS = 30.0
# Each adds memory, so more must be asked for.
_MOST_JOBS = 4

# An empty batch says that time has passed.
_Batches = Generator[list[Checked], None, None]


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--replay", metavar="PATH", help="a folder or file of frames to examine")
    source.add_argument("--sensor", metavar="NAME", help="a camera; edgepad doctor lists the names")
    source.add_argument("--watch", metavar="DIR", help="a folder that a capture program writes to")
    add = parser.add_argument
    add("--format", choices=FORMATS, type=str.lower, help="table on a terminal, else jsonl")
    add(
        "--presentations",
        action=argparse.BooleanOptionalAction,
        help="one line for each look at the camera, not each frame (the default with --sensor)",
    )
    add("--count", type=_within(int, 1, 10**12), metavar="N", help="stop after N lines")
    add("--profile", action="store_true", help="print each stage's times on stderr at the end")
    add("--bit-depth", type=_within(int, 8, 16), metavar="N", help="bits used in 16-bit pixels")
    add("--save", type=Path, metavar="DIR", help="keep the frames that get a score, mode 0600")
    add("--save-limit", type=_within(int, 1, 10**9), metavar="N", help="most files in DIR (1000)")
    add_detector_options(parser)
    add_sensor_option(parser)
    add("--wait", action="store_true", help="wait for a camera that is not there yet")
    add("--fallback-replay", metavar="PATH", help="replay this while the camera is absent")
    add("--fps", type=_within(float, 0.001, 10_000), help="replay at this rate, not at full speed")
    add("--loop", action="store_true", help="replay for ever")
    add("--stream", action="store_true", help="replay image files as the frames of one video")
    add(
        "--jobs",
        type=_within(int, 1, 64),
        metavar="N",
        help="processes for --replay (a core each, up to 4)",
    )
    parser.epilog = (
        "Exit status: 0 finished, whatever the verdicts; 1 no frame could be read; "
        "2 bad arguments, model or camera; 130 Ctrl-C; 141 closed pipe; 143 SIGTERM."
    )


def run(args: argparse.Namespace) -> int:
    _refuse_idle_flags(args)
    detector = open_detector(args)
    with ExitStack() as stack:
        previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(EXIT_TERMINATED))
        stack.callback(signal.signal, signal.SIGTERM, previous)
        profiler = Profiler()
        if args.profile:
            stack.callback(lambda: profiler.frames and print(profiler.report(), file=sys.stderr))
        ends = args.replay is not None and not args.loop
        progress = stack.enter_context(closing(Progress(playlist(args.replay) if ends else None)))
        batches = (
            _watch(args, detector) if args.replay is None else _replay(args, detector, progress)
        )
        return _print(stack.enter_context(closing(batches)), args, profiler, progress)


def _print(
    batches: _Batches, args: argparse.Namespace, profiler: Profiler, progress: Progress
) -> int:
    lines, save = Lines(args.format), _saver(args)
    presenter = None
    if bool(args.sensor) if args.presentations is None else args.presentations:
        from edgepad.cli.presenting import Presenter

        presenter = Presenter(for_door=args.replay is None, tell=_note)

    def write(records: list[Record]) -> bool:
        with progress.hidden():
            lines.write(records[: args.count and args.count - lines.count])
        return lines.count == args.count

    read = False
    for batch in batches:
        records = presenter.add(None) if presenter and not batch else []
        for checked in batch:
            for decision in checked.decisions:
                if decision.reason not in (Reason.UNREADABLE, Reason.CAMERA_FAULT):
                    read = True
                    if args.profile:
                        profiler.add(decision.latency_ms)
            if save:
                save(checked)
            if presenter:
                records += presenter.add(checked, _origin(checked, args))
            else:
                records += (decision.to_dict() for decision in checked.decisions)
            if args.count and lines.count + len(records) >= args.count:
                break
        if write(records):
            break
    else:
        write(presenter.finish() if presenter else [])
    return 0 if read else EXIT_NOTHING_READ


def _origin(checked: Checked, args: argparse.Namespace) -> object:
    """What a capture must share with the one before to be fused with it."""
    if args.replay is None:
        return None
    if args.stream:
        return args.replay
    return object() if checked.still else checked.decisions[0].source.rpartition("#")[0]


def _replay(args: argparse.Namespace, detector: Detector, progress: Progress) -> _Batches:
    jobs = 1
    # Forking is safe only on Linux, and not with an accelerator's driver loaded.
    if sys.platform == "linux" and not (args.fps or args.save or args.accelerator):
        jobs = args.jobs or min(len(os.sched_getaffinity(0)), _MOST_JOBS)
    paths = progress.follow(playlist(args.replay, args.loop))
    pace, began = Pace(args.fps or 0), time.monotonic()
    with closing(
        check_files(paths, Reader(args.bit_depth, args.stream), detector, jobs)
    ) as batches:
        for number, batch in enumerate(batches):
            if args.fps:
                time.sleep(max(0, pace.due - time.monotonic()))
                pace.advance()
            if args.stream:  # The time at which a camera would have given it.
                at = began + number / (args.fps or _STREAM_FPS)
                batch = [checked._replace(at=at, still=False) for checked in batch]
            yield batch


def _watch(args: argparse.Namespace, detector: Detector) -> _Batches:
    from edgepad.cameras.feed import Feed

    flags = {"path": args.watch, "bit_depth": args.bit_depth}
    if args.fallback_replay is not None:
        flags["fallback_replay"] = args.fallback_replay
        flags |= {"fallback_fps": args.fps or 0, "fallback_loop": args.loop}
    options = {key: value for key, value in flags.items() if value is not None}
    options |= sensor_options(args)
    checker = Checker(detector)
    with Feed.open("watch" if args.sensor is None else args.sensor, options) as feed:
        while True:
            item = feed.next(_TICK_S)
            if isinstance(item, Capture) and item.end:
                return
            if isinstance(item, Fault) and item.kind is not FaultKind.UNREADABLE:
                falls_back = "fallback_replay" in options and item.kind is not FaultKind.DARK
                if not (feed.has_connected or args.wait or falls_back):
                    raise EdgepadError(f"{feed.name}: {item.message}")
                _note(f"{feed.name}: {item.message}" + (" (replaying meanwhile)" * falls_back))
                if not feed.has_connected:
                    continue
            yield [] if item is None else [checker.check(item)]


def _saver(args: argparse.Namespace) -> Callable[[Checked], None] | None:
    if args.save is None:
        return None
    from edgepad.cameras.saving import Saver

    for folder in (args.replay, args.watch, sensor_options(args).get("path")):
        if folder and args.save.resolve().is_relative_to(Path(str(folder)).resolve()):
            raise EdgepadError(f"{args.save} would be read back from {folder}; save elsewhere")
    saver = Saver(args.save, args.save_limit or 1000)
    told = False

    def save(checked: Checked) -> None:
        nonlocal told
        saver.add(checked)
        if saver.is_full and not told:
            _note(f"{args.save} is full, so no more is saved; empty it or raise --save-limit")
            told = True

    return save


def _refuse_idle_flags(args: argparse.Namespace) -> None:
    files, camera = args.replay is not None, "--sensor or --watch"
    replays = files or args.fallback_replay is not None, "--replay or --fallback-replay"
    needs = {
        "option": (not files, camera),
        "wait": (not files, camera),
        "fallback_replay": (not files, camera),
        "fps": replays,
        "loop": replays,
        "stream": (files, "--replay"),
        "jobs": (files, "--replay"),
        "save_limit": (args.save, "--save"),
    }
    for flag, (applies, other) in needs.items():
        if getattr(args, flag) and not applies:
            raise EdgepadError(f"--{flag.replace('_', '-')} goes only with {other}; leave it out")


def _within(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"give a number from {low:,} to {high:,}")
        return value

    return number


def _note(text: str) -> None:
    print(f"edgepad: {for_terminal(text)}", file=sys.stderr)
