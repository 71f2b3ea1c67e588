"""The `edgepad` command. Each subcommand is a module with `configure(parser)` and `run(args)`."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

from edgepad import __version__
from edgepad.errors import EdgepadError, missing_extra
from edgepad.text import for_terminal

EXIT_ERROR = 2
EXIT_INTERRUPTED = 130
EXIT_CLOSED_PIPE = 141


class _Command(NamedTuple):
    module: str
    extra: str | None
    summary: str


# Named, not imported: a command loads only what it needs, and runs without the others' extras.
_TOOLS = "edgepad_tools.commands"
COMMANDS = {
    "capture": _Command("edgepad.cli.capture", "cameras", "decide on frames of a camera or folder"),
    "serve": _Command("edgepad.cli.serve", "serve", "run the daemon"),
    "health": _Command("edgepad.cli.health", None, "ask the daemon whether all is well"),
    "commission": _Command("edgepad.cli.commission", None, "pass or fail a daemon's camera"),
    "shadow": _Command("edgepad.cli.shadow", None, "show where the shadow model differs"),
    "doctor": _Command("edgepad.cli.doctor", None, "diagnose this machine and its cameras"),
    "evaluate": _Command(f"{_TOOLS}.evaluate", "evaluate", "ISO 30107-3 figures for labelled data"),
    "livdet": _Command(f"{_TOOLS}.livdet", None, "act as a LivDet-Iris submission"),
    "explain": _Command(f"{_TOOLS}.explain", "train", "Grad-CAM, t-SNE and frequency analyses"),
    "adapt": _Command(f"{_TOOLS}.adapt", "adapt", "refit a model to your camera"),
    "train": _Command(f"{_TOOLS}.train", "train", "train a model on a labelled set"),
    "export": _Command(f"{_TOOLS}.export", "train", "quantize a model's float weights again"),
    "import": _Command(f"{_TOOLS}.import_model", "train", "make a model folder from a network"),
    "compare": _Command(f"{_TOOLS}.compare", "train", "train and rank published methods"),
    "bench": _Command(f"{_TOOLS}.bench", "train", "time edgepad beside its rivals"),
}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the locale lacks is spelt out.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout once more on exit; give that somewhere to go.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_CLOSED_PIPE
    except (EdgepadError, OSError) as error:
        lines = map(for_terminal, str(error).split("\n"))
        print("edgepad:", "\n".join(lines), file=sys.stderr)
        return EXIT_ERROR


def _run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="edgepad", description="Iris presentation attack detection."
    )
    parser.add_argument("--version", action="version", version=f"edgepad {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    chosen = argv[0] if argv and argv[0] in COMMANDS else None
    if chosen is None:
        for name, command in COMMANDS.items():
            subparsers.add_parser(name, help=command.summary)
        parser.parse_args(argv)
        parser.error("give the command first")

    command = COMMANDS[chosen]
    try:
        module = _import(command.module)
        module.configure(subparsers.add_parser(chosen, description=command.summary))
        return int(module.run(parser.parse_args(argv)))
    except ModuleNotFoundError as error:
        if command.extra is None:
            raise
        raise missing_extra(error.name or "a package", command.extra) from error


def _import(name: str) -> ModuleType:
    """Imports make many objects and no garbage, so looking for any only slows the start."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
