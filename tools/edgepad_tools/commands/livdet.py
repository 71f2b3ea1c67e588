"""`edgepad livdet input.csv output.csv`: edgepad as a LivDet-Iris submission."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np

from edgepad.cli.options import add_detector_options
from edgepad.decision import Reason
from edgepad.errors import EdgepadError
from edgepad.files import write_atomically
from edgepad.text import for_spreadsheet, for_terminal
from edgepad_tools.commands.options import check_output
from edgepad_tools.evaluate.overwriting import check_scores_path
from edgepad_tools.evaluate.scores import on_field_scale
from edgepad_tools.evaluate.scoring import Recipe, answer, in_order, local_executor
from edgepad_tools.evaluate.submission import OUTPUT_HEADER, read_input
from edgepad_tools.listed_paths import ListedPaths
from edgepad_tools.tables import csv_bytes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a CSV file of index,filename")
    parser.add_argument("output", type=Path, help="the CSV file of index,filename,score to write")
    add_detector_options(parser)
    parser.add_argument(
        "--non-response",
        choices=("1.0", "-1", ""),
        default="1.0",
        help="the score of an undecided frame (1.0, since LivDet's validator takes only 0 to 1)",
    )


def run(args: argparse.Namespace) -> int:
    check_output(args.output, [args.input])
    check_scores_path(args.output)
    rows = read_input(args.input)
    recipe = Recipe.of(args.model, args.backend, args.threshold, args.accelerator)
    beside_input = ListedPaths(args.input.parent)
    paths = [_find(name, beside_input) for _, name in rows]
    with local_executor(len(rows), None, args.accelerator) as executor:
        answers = list(in_order(partial(answer, recipe), paths, len(rows), executor))
    unread = [(p, a) for p, a in zip(paths, answers, strict=True) if a.reason is Reason.UNREADABLE]
    if unread:
        problem = f"{len(unread):,} of {len(rows):,} frames are unreadable"
        problem += f"; the first is {unread[0][0]}: {unread[0][1].detail}"
        if len(unread) == len(rows):
            raise EdgepadError(problem)
        print(for_terminal(problem), file=sys.stderr)
    values = on_field_scale(np.array([a.score for a in answers], float), recipe.threshold)
    scores = [args.non_response if np.isnan(value) else value for value in values.tolist()]
    scored = ((*map(for_spreadsheet, row), score) for row, score in zip(rows, scores, strict=True))
    write_atomically(args.output, csv_bytes([OUTPUT_HEADER, *scored]))
    return 0


def _find(name: str, beside_input: ListedPaths) -> str:
    """LivDet's scripts open a name from the working folder; other lists start from their own."""
    try:
        return name if os.path.isfile(name) else str(beside_input.find(name))
    except ValueError:
        return name
