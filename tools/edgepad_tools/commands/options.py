"""Options that the tools' commands share."""

import argparse
import math
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad.files import refuse_existing
from edgepad.model import BACKENDS
from edgepad_tools.labelled import Sample, read_labelled
from edgepad_tools.splits import split_by_person

BUNDLED = "bundled"
_SEEN_IN_TRAINING = ("train", "val")


def add_set_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--split",
        action="append",
        metavar="NAME",
        help="use this split, or `all`; may be repeated (every split but train and val)",
    )
    add_root_option(parser)


def add_root_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--root", type=Path, metavar="DIR", help="where a list's paths start (its own folder)"
    )


def add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new model folder")


def add_seed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=seed, default=0)


def add_source_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, metavar="DIR", help="the model folder to start from (the bundled one)"
    )


def add_build_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("set", type=Path, help="class folders, a manifest or a D-NetPAD list")
    add_root_option(parser)
    add_out_option(parser)
    parser.add_argument(
        "--backend", action="append", choices=BACKENDS, type=str.lower, help="this one only (both)"
    )


def read_splits(args: argparse.Namespace) -> tuple[list[Sample], list[Sample]]:
    refuse_existing(args.out)
    splits = split_by_person(read_labelled(args.set, None, args.root), needs=["val"])
    return splits["train"], splits["val"]


def add_models_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        type=lambda text: None if text == BUNDLED else Path(text),
        metavar="DIR",
        help=f"a model folder, or `{BUNDLED}` (the default); may be repeated",
    )


def read_set(path: Path, args: argparse.Namespace, columns: Collection[str] = ()) -> list[Sample]:
    """Unless splits are named, frames that a model may have learnt from stay out of its figures."""
    if args.split:
        return read_labelled(path, None if "all" in args.split else args.split, args.root, columns)
    samples = read_labelled(path, None, args.root, columns)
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


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 0 to {2**32 - 1}")
    return int(text)


def count(text: str) -> int:
    positive(text)
    return int(text)
