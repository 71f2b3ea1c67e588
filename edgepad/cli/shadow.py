"""`edgepad shadow`: prints where a daemon's shadow model and its doors' models differ."""

import argparse
import json
import time
from collections.abc import Iterator
from typing import Any

from edgepad.cli.client import add_socket_option, ask
from edgepad.text import for_terminal

_DIFFERENCES = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add_socket_option(parser)
    parser.add_argument("--json", action="store_true", help="print the whole report as JSON")
    parser.epilog = "Exit status: 0 the shadow works; 1 it does not; 2 an error."


def run(args: argparse.Namespace) -> int:
    report = ask(args.socket, "GET", "/v1/shadow")
    print(json.dumps(report) if args.json else "\n".join(map(for_terminal, _lines(report))))
    return 1 if report["problem"] else 0


def _lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"shadow: {report['problem'] or 'working'}; frames missed: {report['skipped']:,}"
    for entry in report["cameras"]:
        low, high = entry["interval"]
        yield ""
        yield (
            f"{entry['camera'] or '/v1/check'}: differs on {entry['differ']:,} of "
            f"{entry['frames']:,} frames (95% interval {low:.1%} to {high:.1%}) "
            f"since {_when(entry['since'])}"
        )
        for side in ("door", "shadow"):
            yield f"  {side:7}{entry[side]['model']} at {entry[side]['threshold']:g}"
        yield f"  {'DOOR':11}{'SHADOW':11}FRAMES"
        yield from (f"  {p['door']:11}{p['shadow']:11}{p['frames']:6,}" for p in entry["pairs"])
        for frame in entry["differences"][:_DIFFERENCES]:
            opinions = f"door {_says(frame['door'])}, shadow {_says(frame['shadow'])}"
            yield f"  {_when(frame['time'])}  {opinions}  {frame['source']}"


def _says(opinion: dict[str, Any]) -> str:
    why = opinion["reason"] or f"{opinion['score']:.3f}"
    return f"{opinion['verdict']} ({why})"


def _when(unix: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(unix))
