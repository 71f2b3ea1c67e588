"""Reads the score files of LivDet-Iris, D-NetPAD and bob.pad."""

import math
from array import array
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from edgepad.errors import EdgepadError
from edgepad_tools.evaluate.scores import FIELD_THRESHOLD, Scores
from edgepad_tools.labelled import Sample, is_live_label
from edgepad_tools.listed_paths import match_names
from edgepad_tools.metrics import UNSPECIFIED
from edgepad_tools.names import first_spellings, fold, slug
from edgepad_tools.tables import BLANKS, Table, number

COLUMNS = {
    **{name: name for name in ("score", "sensor", "reason")},
    **dict.fromkeys(("subject", "subject-id"), "subject"),
    **dict.fromkeys(("truth", "ground-truth", "label", "class"), "truth"),
    **dict.fromkeys(("type", "kind", "attack", "attack-type", "attack-kind"), "kind"),
    **dict.fromkeys(("name", "path", "file", "filename", "image"), "name"),
}
_BOB_COLUMNS = {name: name for name in ("score", "sensor", "is-bonafide")}
_BOB_COLUMNS |= {"attack-type": "kind", "test-label": "name", "claimed-id": "subject"}
_LIVDET = ("truth", "score", "kind")
_DNETPAD_MATCH = ("name", "truth", "score")
_DNETPAD = ("name", "score")
_IS_BONAFIDE = {"true": True, "false": False}


def read_scores(
    path: Path,
    samples: Sequence[Sample] | None = None,
    threshold: float | None = None,
    by: Collection[str] = (),
) -> Scores:
    """`samples` label a file that names its frames. `threshold` is on the file's own scale.

    The columns in `by` are kept, unless the samples stand in for them.
    """
    table = Table(path)
    header_line, columns = _layout(table)
    is_bob, is_joined = "is-bonafide" in columns, samples is not None and "name" in columns
    score_at, truth_at = columns["score"], columns.get("is-bonafide", columns.get("truth"))
    is_attack = cache(_is_bob_attack if is_bob else _is_attack)
    values, truths, lines = [], [], array("L")
    tidiers: dict[str, Callable[[str], str]] = {
        "name": str,
        "reason": str,
        "subject": _subject_namer(),
    }
    tidiers |= {"kind": _group_namer(), "sensor": _group_namer()}
    texts: dict[str, list[str]] = {key: [] for key in tidiers if key in columns}
    copied = [(columns[key], texts[key], tidiers[key]) for key in texts]
    groups: dict[str, list[str]] = {} if is_joined else {name: [] for name in by}
    known = {name: columns[COLUMNS[name]] for name in groups if COLUMNS.get(name) in columns}
    places = known | table.named(header_line, groups.keys() - known.keys())
    copied += [(places[name], groups[name], first_spellings()) for name in groups]
    for line, cells in table.rows(header_line, max(columns.values()) + 1, score_at + 1):
        try:
            values.append(_bob_score(cells[score_at]) if is_bob else read_score(cells[score_at]))
            if truth_at is not None:
                truths.append(is_attack(cells[truth_at]))
        except ValueError as error:
            raise table.error(line, error) from None
        lines.append(line)
        for at, column, tidy in copied:
            column.append(tidy(cells[at]))
    if not values:
        raise EdgepadError(f"{path} has a header but no scores")

    scores = Scores(
        str(path),
        np.array(truths, bool),
        np.array(values),
        FIELD_THRESHOLD if threshold is None else threshold,
        texts.get("kind"),
        texts.get("sensor"),
        texts.get("name"),
        texts.get("subject"),
        source="a score file",
        lines=lines,
        columns={**groups},
    )
    if is_bob:
        _turn_bob_around(scores, threshold is not None)
    rows: Sequence[int] = range(len(values))
    if samples is not None and is_joined:
        scores, rows = _labelled_by(samples, scores)
    elif truth_at is None:
        raise EdgepadError(f"{path} has no labels; give the set too: evaluate SET --scores FILE")
    elif samples is not None:
        scores.notes.append("It names no frames, so the set's splits and pictures do not apply.")
    if why := texts.get("reason"):
        silent = np.flatnonzero(np.isnan(scores.values)).tolist()
        scores.explain({at: why[rows[at]] for at in silent if why[rows[at]]})
    is_match = tuple(columns) == _DNETPAD_MATCH and not header_line
    if is_match and (min(values), max(values)) == (0, 1):
        scores.notes.append(
            "D-NetPAD stretches these scores to span 0 to 1, so figures at a threshold "
            "hold for this set alone."
        )
    return scores


def is_score_file(path: Path) -> bool:
    try:
        _layout(Table(path))
    except EdgepadError:
        return False
    return True


def read_score(cell: str) -> float:
    """A score from 0 to 1, or NaN for any way of writing a non-response."""
    score = _number_or_nan(cell)
    if score == -1:
        return math.nan
    if score < 0 or score > 1:
        raise ValueError(f"the score is {cell!r}; scale scores to run from 0 (live) to 1 (attack)")
    return score


def _layout(table: Table) -> tuple[int, Mapping[str, int]]:
    """The header's line, or 0, and the place of each known column."""
    header = table.header(_BOB_COLUMNS, lambda names: {"score", "is-bonafide"} <= names)
    header = header or table.header(COLUMNS, lambda names: "score" in names and len(names) > 1)
    return header or (0, _columns_by_content(table))


def _subject_namer() -> Callable[[str], str]:
    spell = first_spellings()
    return lambda name: "" if name == UNSPECIFIED or name.casefold() in BLANKS else spell(name)


def _group_namer() -> Callable[[str], str]:
    spell = first_spellings()
    return cache(lambda name: spell(fold(name).rstrip(".")))


def _number_or_nan(cell: str) -> float:
    try:
        return number(cell)
    except ValueError:
        if cell.casefold() in BLANKS:
            return math.nan
        raise


def _bob_score(cell: str) -> float:
    if abs(score := _number_or_nan(cell)) > 1e100:
        raise ValueError(f"the score is {cell!r}; write nan for a failure")
    return score


def _is_attack(cell: str) -> bool:
    try:
        return {0.0: False, 1.0: True}[number(cell)]
    except KeyError, ValueError:
        return not is_live_label(cell)


def _is_bob_attack(cell: str) -> bool:
    # bob takes any other word for an attack, which would silently turn `1` or `yes` into one.
    if slug(cell) not in _IS_BONAFIDE:
        raise ValueError(f"is_bonafide is {cell!r}; write True or False")
    return not _IS_BONAFIDE[slug(cell)]


def _turn_bob_around(scores: Scores, has_threshold: bool) -> None:
    """bob accepts a score at or above its threshold."""
    if not has_threshold and (abs(scores.values - 0.5) > 0.5).any():
        raise EdgepadError(
            f"{scores.system} has scores outside 0 to 1; give its threshold with --threshold"
        )
    scores.notes.append(
        f"Read as bob.pad scores, bona fide at {scores.threshold:g} and above. "
        "Scores and thresholds are shown as 1 - score, but --threshold takes the file's own."
    )
    accepted = scores.values >= scores.threshold
    scores.threshold = math.nextafter(1 - scores.threshold, math.inf)
    # The floor keeps a near tie rejected where the subtraction would round it into a tie.
    turned = 1 - scores.values
    scores.values = np.where(accepted, turned, turned.clip(min=scores.threshold))


def _columns_by_content(table: Table) -> Mapping[str, int]:
    rows = [cells for _, cells in table.opening]
    # By majority, so that a bad row is reported by its line, not as an unknown format.
    fits = {
        layout: sum(_fits(layout, cells) for cells in rows)
        for layout in (_LIVDET, _DNETPAD_MATCH, _DNETPAD)
    }
    best = max(fits, key=fits.__getitem__)
    if not fits[best]:
        raise EdgepadError(
            f"{table.path} is not a score file of LivDet (truth,score,type), D-NetPAD (path,score "
            "or name,label,score) or bob.pad; add a header that names its label and score columns"
        )
    if best == _LIVDET and fits[_DNETPAD_MATCH] == fits[best]:
        raise EdgepadError(
            f"{table.path} could be truth,score,type or name,label,score; add one as its header"
        )
    return {name: at for at, name in enumerate(best)}


def _fits(layout: tuple[str, ...], cells: list[str]) -> bool:
    row = dict(zip(layout, cells, strict=False))
    try:
        number(row["score"])
        _is_attack(row.get("truth", "0"))
    except KeyError, ValueError:
        return False
    return not any(cells[len(layout) :])


def _labelled_by(samples: Sequence[Sample], scores: Scores) -> tuple[Scores, list[int]]:
    """The scores in the samples' order, and the row that each came from."""
    try:
        rows = match_names([sample.path for sample in samples], scores.names or ())
    except ValueError as error:
        raise EdgepadError(f"{scores.system}: {error}") from None
    joined = Scores.of(scores.system, scores.source, samples, scores.values[rows], scores.threshold)
    joined.notes = scores.notes
    if scores.subjects and not joined.names_people:
        joined.subjects = [scores.subjects[row] for row in rows]
    if len(scores.is_attack) and (clash := scores.is_attack[rows] != joined.is_attack).any():
        raise EdgepadError(
            f"{scores.system} and the set label {joined.name(int(clash.argmax()))} differently; "
            "mend one, or leave the set out"
        )
    if extra := len(scores.values) - len(set(rows)):
        joined.notes.append(f"Left out {extra:,} scores of frames that are not in the set.")
    return joined, rows
