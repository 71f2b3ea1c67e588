"""`edgepad capture`: decisions on the frames of a camera, a watched folder or files."""

import argparse
import signal
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing

from edgepad.cameras.checking import Step
from edgepad.cameras.playback import playlist
from edgepad.cli.capture.files import replay
from edgepad.cli.capture.lines import Lines, Record, note
from edgepad.cli.capture.options import check_flags
from edgepad.cli.capture.options import configure as configure
from edgepad.cli.capture.progress import Progress
from edgepad.cli.options import open_detector
from edgepad.decision import Reason
from edgepad.profiler import Profiler
from edgepad.second_factor import excuse, is_excused

EXIT_NOTHING_READ = 1
EXIT_TERMINATED = 143


def run(args: argparse.Namespace) -> int:
    check_flags(args)
    if args.presentations is None:
        args.presentations = bool(args.sensor)
    detector = open_detector(args)
    with ExitStack() as stack:
        previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(EXIT_TERMINATED))
        stack.callback(signal.signal, signal.SIGTERM, previous)
        profiler = Profiler()
        if args.profile:
            stack.callback(lambda: profiler.frames and print(profiler.report(), file=sys.stderr))
        ends = args.replay is not None and not args.loop
        progress = stack.enter_context(closing(Progress(playlist(args.replay) if ends else None)))
        if args.replay is None:
            from edgepad.cli.capture.camera import watch

            batches = watch(args, detector)
        else:
            batches = replay(progress.follow(playlist(args.replay, args.loop)), args, detector)
        return _print(stack.enter_context(closing(batches)), args, profiler, progress)


def _print(
    batches: Iterable[list[Step]], args: argparse.Namespace, profiler: Profiler, progress: Progress
) -> int:
    lines, linker, present = Lines(args.format), None, None
    if args.save:
        from edgepad.cameras.saving import Saver
        from edgepad.cli.capture.linking import Linker

        linker = Linker(Saver(args.save, args.save_limit or 1000, note), args.presentations)
    if args.presentations:
        from edgepad.cli.capture.presenting import Presenter, fuse_files

        present = Presenter(for_door=args.replay is None).records
        if args.replay is not None:
            batches = fuse_files(batches, args.stream, args.second_factor)
    for batch in batches:
        records: list[Record] = []
        for step in batch:
            for decision in step.decisions:
                if decision.reason not in (Reason.UNREADABLE, Reason.CAMERA_FAULT):
                    profiler.add(decision.latency_ms)
            new = present(step) if present else _frame_records(step, args.second_factor)
            records += linker.save(step, new) if linker else new
            if args.count and lines.count + len(records) >= args.count:
                break
        with progress.hidden():
            lines.write(records[: args.count and args.count - lines.count])
        if lines.count == args.count:
            break
    return 0 if profiler.frames else EXIT_NOTHING_READ


def _frame_records(step: Step, second_factor: list[str]) -> list[Record]:
    excused = second_factor and is_excused(step.decisions, second_factor)
    return [(excuse(decision) if excused else decision).to_dict() for decision in step.decisions]
