"""`edgepad capture --sensor` and `--watch`."""

import argparse
from collections.abc import Generator
from math import inf
from time import monotonic

from edgepad.cameras import FaultKind, Feed
from edgepad.cameras.checking import Step
from edgepad.cameras.loop import CameraLoop
from edgepad.cli.capture.lines import note
from edgepad.cli.capture.options import mounting_flags
from edgepad.cli.options import sensor_options
from edgepad.detector import Detector
from edgepad.errors import EdgepadError
from edgepad.presentations import Policy, Presentations, Withheld

_HINT_GAP_S = 1.0


def watch(args: argparse.Namespace, detector: Detector) -> Generator[list[Step]]:
    """Says on stderr what is wrong with the camera, and what the person at it should do."""
    flags = {"path": args.watch, "bit_depth": args.bit_depth}
    if args.fallback_replay is not None:
        flags["fallback_replay"] = args.fallback_replay
        flags |= {"fallback_fps": args.fps or 0, "fallback_loop": args.loop}
    options = {key: value for key, value in flags.items() if value is not None}
    options |= mounting_flags(args) | sensor_options(args)
    told, quiet_until = None, -inf
    with Feed.open("watch" if args.sensor is None else args.sensor, options) as feed:
        policy = Policy(second_factor=tuple(args.second_factor))
        loop = CameraLoop(feed, detector, Presentations(policy))
        while not loop.ended:
            step = loop.step()
            if (fault := step.fault) and fault.is_lasting:
                falls_back = "fallback_replay" in options and fault.kind is not FaultKind.DARK
                if not (feed.has_connected or args.wait or falls_back):
                    raise EdgepadError(f"{feed.name}: {fault.message}")
                note(f"{feed.name}: {fault.message}" + (" (replaying meanwhile)" * falls_back))
                step = step if feed.has_connected else step._replace(decisions=[])
            obstacle = loop.waiting_for if args.presentations else None
            if obstacle is None:
                told = None
            elif obstacle not in (told, Withheld.TOO_BRIEF) and monotonic() >= quiet_until:
                told, quiet_until = obstacle, monotonic() + _HINT_GAP_S
                note(obstacle.hint)
            yield [step]
        yield [Step([], monotonic(), settled=loop.finish())]
