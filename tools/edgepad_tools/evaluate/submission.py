"""Both sides of LivDet-Iris's interface: `COMMAND input.csv output.csv`."""

import contextlib
import os
import random
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import cv2
import numpy as np

from edgepad.errors import EdgepadError, ImageError
from edgepad.images import read_picture
from edgepad_tools.evaluate.score_files import read_score
from edgepad_tools.evaluate.scores import FIELD_THRESHOLD, Scores
from edgepad_tools.evaluate.scoring import in_order
from edgepad_tools.labelled import Sample
from edgepad_tools.metrics import Floats
from edgepad_tools.tables import Table, csv_bytes

INPUT_HEADER = ("index", "filename")
OUTPUT_HEADER = (*INPUT_HEADER, "score")
_START_SECONDS, _FRAME_SECONDS = 600, 10
_STDERR = 2


def read_input(path: Path) -> list[tuple[str, str]]:
    """The index and file name of each row."""
    table = Table(path)
    line, columns = _find_header(table, INPUT_HEADER)
    rows = table.rows(line, needed=max(columns.values()) + 1)
    return [(cells[columns["index"]], cells[columns["filename"]]) for _, cells in rows]


def run_submission(
    command: str,
    samples: Sequence[Sample],
    executor: Executor,
    threshold: float | None = None,
    timeout: float | None = None,
) -> Scores:
    """It gets shuffled, numbered copies: a path, order or file format could give labels away."""
    order = random.SystemRandom().sample(range(len(samples)), len(samples))
    with tempfile.TemporaryDirectory(prefix="edgepad-") as name:
        folder = Path(name)
        copies = [folder / f"{index}.png" for index in range(len(order))]
        jobs = ((samples[row].path, copies[index]) for index, row in enumerate(order))
        copied = list(in_order(_copy_as_png, jobs, len(order), executor))
        rows = [(index, copy) for index, copy in enumerate(copies) if copied[index]]
        given, returned = folder / "input.csv", folder / "output.csv"
        given.write_bytes(csv_bytes([INPUT_HEADER, *rows]))
        _run(command, given, returned, timeout or _START_SECONDS + _FRAME_SECONDS * len(rows))
        try:
            answers = _read_output(returned, {str(index) for index, _ in rows})
        except EdgepadError as error:
            raise EdgepadError(f"{command!r} gave no usable scores: {error}") from None
    values: Floats = np.full(len(order), np.nan)
    values[[order[int(index)] for index in answers]] = list(answers.values())
    threshold = FIELD_THRESHOLD if threshold is None else threshold
    scores = Scores.of(command, "a LivDet-Iris submission", samples, values, threshold)
    scores.explain(
        {
            row: "missing from its output" if copied[index] else "unreadable"
            for index, row in enumerate(order)
            if str(index) not in answers
        }
    )
    return scores


def _copy_as_png(job: tuple[Path, Path]) -> bool:
    try:
        job[1].write_bytes(cv2.imencode(".png", read_picture(job[0]).pixels)[1].tobytes())
    except ImageError:
        return False
    return True


def _run(command: str, given: Path, returned: Path, timeout: float) -> None:
    try:
        # Its chatter goes to stderr, so that stdout holds our figures alone.
        process = subprocess.Popen(
            [*shlex.split(command), given, returned],
            stdin=subprocess.DEVNULL,
            stdout=_STDERR,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise EdgepadError(
            f"cannot run {command!r} ({error}); give a command such as 'python submission.py'"
        ) from None
    try:
        status = process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise EdgepadError(f"{command!r} ran for over {timeout:g} s; raise --timeout") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if status:
        raise EdgepadError(f"{command!r} ended with status {status}; see its output above")


def _read_output(path: Path, indices: set[str]) -> dict[str, float]:
    table = Table(path)
    header_line, columns = _find_header(table, OUTPUT_HEADER)
    answers: dict[str, float] = {}
    for line, cells in table.rows(header_line):
        index = cells[columns["index"]]
        if index == "index":  # LivDet's DenseNet baseline takes the input's header for a frame.
            continue
        try:
            if index in answers or index not in indices:
                raise ValueError(f"index {index!r} is repeated, or was not in input.csv")
            answers[index] = read_score(cells[columns["score"]])
        except ValueError as error:
            raise table.error(line, error) from None
    if not answers:
        raise EdgepadError(f"{path} has no rows")
    return answers


def _find_header(table: Table, names: Sequence[str]) -> tuple[int, dict[str, int]]:
    aliases = {name: name for name in names} | {"file-name": "filename"}
    header = table.header(aliases, lambda found: found >= set(names))
    if header is None:
        raise EdgepadError(f"{table.path} must start with the header {','.join(names)}")
    return header
