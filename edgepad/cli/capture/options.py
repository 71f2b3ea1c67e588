"""The flags of `edgepad capture`, and which of them go together."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from edgepad.cli.capture.lines import FORMATS
from edgepad.cli.options import add_detector_options, add_sensor_option, sensor_options
from edgepad.decision import ATTACK_KINDS
from edgepad.errors import EdgepadError
from edgepad.mounting import FLIPS, ROTATIONS, Mounting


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
    add("--region", type=_region, metavar="X,Y,W,H", help="look only here, in the camera's pixels")
    add("--rotate", type=int, choices=ROTATIONS, help="turn each frame clockwise, in degrees")
    add("--flip", choices=FLIPS, type=str.lower, help="mirror each frame, after turning it")
    add("--tinted", action="store_true", help="the near-infrared sensor gives a tinted picture")
    add(
        "--second-factor",
        action="append",
        default=[],
        choices=ATTACK_KINDS,
        metavar="KIND",
        help="this kind of attack is undecided, not spoof; may be repeated",
    )
    add("--save", type=Path, metavar="DIR", help="keep the frames that get a score, mode 0600")
    add("--save-limit", type=_within(int, 1, 10**9), metavar="N", help="most files in DIR (1000)")
    add_detector_options(parser)
    add_sensor_option(parser)
    add("--wait", action="store_true", help="wait for a camera that is not there yet")
    add("--fallback-replay", metavar="PATH", help="replay this while the camera is absent")
    add("--fps", type=_within(float, 0.001, 10_000), help="replay at this rate, not at full speed")
    add("--loop", action="store_true", help="replay for ever")
    add("--stream", action="store_true", help="replay image files as the frames of one video")
    add("--jobs", type=_within(int, 1, 64), metavar="N", help="processes (a core each, up to 4)")
    parser.epilog = (
        "Exit status: 0 finished, whatever the verdicts; 1 no frame could be read; "
        "2 bad arguments, model or camera; 130 Ctrl-C; 141 closed pipe; 143 SIGTERM."
    )


def check_flags(args: argparse.Namespace) -> None:
    files, fallback = args.replay is not None, args.fallback_replay is not None
    for flags, applies, other in (
        (("option", "wait", "fallback_replay"), not files, "--sensor or --watch"),
        (("fps", "loop"), files or fallback, "--replay or --fallback-replay"),
        (("stream", "jobs"), files, "--replay"),
        (("save_limit",), args.save, "--save"),
    ):
        if not applies and (flag := next(filter(vars(args).get, flags), None)):
            raise EdgepadError(f"--{flag.replace('_', '-')} goes only with {other}; leave it out")
    for folder in filter(None, (args.replay, args.watch, sensor_options(args).get("path"))):
        if args.save and args.save.resolve().is_relative_to(Path(str(folder)).resolve()):
            raise EdgepadError(f"{args.save} would be read back from {folder}; save elsewhere")


def mounting_flags(args: argparse.Namespace) -> dict[str, Any]:
    """Those that were given."""
    return {key.name: value for key in fields(Mounting) if (value := getattr(args, key.name))}


def _region(text: str) -> tuple[int, int, int, int] | None:
    try:
        left, top, width, height = map(int, text.split(","))
        return Mounting(region=(left, top, width, height)).region
    except ValueError:
        raise argparse.ArgumentTypeError(
            "give left, top, width and height in pixels, such as 0,0,640,480"
        ) from None


def _within(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"give a number from {low:,} to {high:,}")
        return value

    return number
