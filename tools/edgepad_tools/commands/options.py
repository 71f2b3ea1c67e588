"""Options that the tools' commands share."""

import argparse
import math
import sys
from collections.abc import Iterable
from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad_tools.labelled import Sample, read_labelled

BUNDLED = "bundled"
_SEEN_IN_TRAINING = ("train", "val")


def add_set_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--split",
        action="append",
        metavar="NAME",
        help="use this split, or `all`; may be repeated (every split but train and val)",
    )
    parser.add_argument(
        "--root", type=Path, metavar="DIR", help="where a list's paths start (its own folder)"
    )


def add_models_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        type=lambda text: None if text == BUNDLED else Path(text),
        metavar="DIR",
        help=f"a model folder, or `{BUNDLED}` (the default); may be repeated",
    )


def read_set(path: Path, args: argparse.Namespace) -> list[Sample]:
    """Unless splits are named, frames that a model may have learnt from stay out of its figures."""
    if args.split:
        return read_labelled(path, None if "all" in args.split else args.split, args.root)
    samples = read_labelled(path, None, args.root)
    held_out = [sample for sample in samples if sample.split not in _SEEN_IN_TRAINING]
    held_out = held_out or [sample for sample in samples if sample.split == "val"] or samples
    if left_out := len(samples) - len(held_out):
        print(f"Left out {left_out:,} training frames; --split all keeps them.", file=sys.stderr)
    return held_out


def check_output(path: Path, inputs: Iterable[Path | None]) -> None:
    """Say before a long job, not after it, that its result has nowhere safe to go."""
    if path.is_dir() or not path.parent.is_dir():
        raise EdgepadError(f"cannot write {path}; name a file in a folder that exists")
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise EdgepadError(f"{path} is also an input; name another file to write")


def rate(text: str) -> float:
    value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if not 1e-12 <= value < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a rate such as 0.002 or 0.2%")
    return value


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not above 0")
    return float(text)


def count(text: str) -> int:
    positive(text)
    return int(text)
