"""The camera options that `capture` and `doctor` share."""

import argparse

from edgepad.errors import EdgepadError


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
