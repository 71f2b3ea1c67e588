"""Options that several commands share."""

import argparse
from pathlib import Path

from edgepad.detector import Detector
from edgepad.errors import EdgepadError
from edgepad.model import BACKENDS


def add_runtime_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", choices=BACKENDS, type=str.lower, default="onnx")
    parser.add_argument(
        "--accelerator",
        action="append",
        default=[],
        metavar="NAME",
        help="an onnxruntime provider, or the path of a LiteRT delegate; may be repeated",
    )
    parser.add_argument("--threshold", type=float, help="spoof at this score and above (0.5)")


def add_detector_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, metavar="DIR", help="a model folder (the bundled one)"
    )
    add_runtime_options(parser)


def open_detector(args: argparse.Namespace) -> Detector:
    return Detector(
        args.model, backend=args.backend, threshold=args.threshold, accelerators=args.accelerator
    )


def add_sensor_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an option of the sensor, such as path=/dev/v4l/by-id/...; may be repeated",
    )


def sensor_options(args: argparse.Namespace) -> dict[str, object]:
    options: dict[str, object] = {}
    for text in args.option:
        key, equals, value = text.partition("=")
        key = key.strip().lower().replace("-", "_")
        if not equals or key in options:
            raise EdgepadError(f"cannot use --option {text}; write KEY=VALUE, once for each key")
        options[key] = value
    return options
