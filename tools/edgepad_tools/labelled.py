"""Reads a labelled set: class folders, a CSV with a header, or a D-NetPAD list."""

import logging
import math
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edgepad.cameras.recordings import walk
from edgepad.decision import ATTACK_KINDS, Iris
from edgepad.errors import EdgepadError
from edgepad.formats.containers import holds_frames
from edgepad.text import natural_key
from edgepad_tools.listed_paths import ListedPaths
from edgepad_tools.names import first_spellings, slug
from edgepad_tools.tables import BLANKS, Table, number

MANIFEST = "manifest.csv"

_IS_LIVE = dict.fromkeys(("live", "bona-fide", "bonafide", "genuine", "real"), True)
_IS_LIVE |= dict.fromkeys(("spoof", "attack", "fake"), False)
_SPLITS = {"training": "train", "validation": "val", "valid": "val", "testing": "test"}
_SPLITS |= {split: split for split in ("train", "val", "test")}
_IRIS = ("iris-x", "iris-y", "iris-r")
_PUPIL = ("pupil-x", "pupil-y", "pupil-r")
_COLUMNS = {
    **{name: name for name in ("label", "sensor", "subject", "split", "mask", *_IRIS, *_PUPIL)},
    **dict.fromkeys(("path", "file", "filename", "file-name", "file-path", "image"), "path"),
    **dict.fromkeys(("attack", "attack-type", "attack-kind"), "attack"),
    "class": "label",
    "camera": "sensor",
    "subject-id": "subject",
}
_DNETPAD_COLUMNS = ("split", "label", "path", *_IRIS)


@dataclass(frozen=True, slots=True)
class Sample:
    path: Path
    is_live: bool
    attack: str | None = None
    sensor: str | None = None
    subject: str | None = None
    split: str | None = None
    iris: Iris | None = None
    pupil: Iris | None = None
    mask: Path | None = None
    # Its cells in the further columns that the reader was asked for.
    cells: Mapping[str, str] | None = field(default=None, hash=False)


def read_labelled(
    path: Path,
    splits: Collection[str] | None = None,
    root: Path | None = None,
    columns: Collection[str] = (),
) -> list[Sample]:
    """The set's samples, or those in `splits`; never none.

    A list's paths start from `root`, which is the list's own folder unless given. Each sample
    keeps its cells in `columns`.
    """
    if (path / MANIFEST).is_file():
        path /= MANIFEST
    wanted = {_split_name(split) for split in splits} if splits else None
    if not path.is_dir():
        found = _from_list(path, root or path.parent, wanted, columns)
    elif columns:
        raise EdgepadError(
            f"{path} is a folder, and has no column {next(iter(columns))!r}; "
            "list its frames in a CSV file with that column"
        )
    else:
        found = _from_folder(path, {})
    samples = [sample for sample in found if wanted is None or sample.split in wanted]
    if not samples and wanted:
        raise EdgepadError(
            f"{path} has no frames in split {' or '.join(sorted(map(str, wanted)))}; "
            "name a split that it has, or none"
        )
    if not samples:
        raise EdgepadError(
            f"{path} has no labelled frames; give a folder with live/ and spoof/KIND/ in it, "
            "or a CSV file with the columns path and label"
        )
    return samples


def is_live_label(label: str) -> bool:
    try:
        return _IS_LIVE[slug(label)]
    except KeyError:
        # 0 and 1 are refused too: data sets disagree on which is the attack.
        raise ValueError(f"the label is {label!r}; write live or spoof") from None


def _split_name(text: str) -> str | None:
    return _SPLITS.get(slug(text), slug(text)) or None


def _from_folder(
    folder: Path, labels: dict[str, bool], split: str | None = None
) -> Iterator[Sample]:
    """`labels` gathers the files seen, by their real paths, so that no link adds one again."""
    for child in sorted(folder.iterdir(), key=lambda child: natural_key(child.name)):
        name = slug(child.name)
        if child.name.startswith("."):
            continue
        if child.is_dir() and name in _IS_LIVE:
            for file in map(Path, walk(child)):
                first, *deeper = file.relative_to(child).parts
                if (real := os.path.realpath(file)) not in labels:
                    labels[real] = is_live = _IS_LIVE[name]
                    attack = slug(first) if deeper and not is_live else None
                    yield Sample(file, is_live, attack, split=split)
                elif labels[real] != _IS_LIVE[name]:
                    raise EdgepadError(f"{real} is linked as both live and spoof; keep one")
        elif child.is_dir() and name in _SPLITS and split is None:
            yield from _from_folder(child, labels, _SPLITS[name])
        elif any(walk(child)) if child.is_dir() else child.is_file() and holds_frames(str(child)):
            logging.getLogger(__name__).warning(
                "left out %r: it is not under live/ or spoof/", str(child)
            )


def _from_list(
    path: Path, root: Path, wanted: Collection[str | None] | None, kept: Collection[str]
) -> Iterator[Sample]:
    table = Table(path)
    header = table.header(_COLUMNS, lambda names: {"path", "label"} <= names)
    header_line, columns = header or (0, _dnetpad_columns(table))
    further = table.named(header_line, kept)
    files = ListedPaths(root)
    sensors, subjects = first_spellings(), first_spellings()
    labels: dict[str, bool] = {}
    for line, cells in table.rows(header_line, 0 if header else len(_DNETPAD_COLUMNS)):
        row = {name: cells[at] for name, at in columns.items() if cells[at]}
        try:
            is_live = is_live_label(row.get("label", ""))
            split = _split_name(row.get("split", ""))
            if wanted is not None and split not in wanted:
                continue
            attack = slug(row.get("attack", ""))
            if is_live and attack in ATTACK_KINDS:
                raise ValueError(f"a live frame has the attack {attack!r}; mend one of them")
            sample = Sample(
                files.find(row.get("path", "")),
                is_live,
                None if is_live else attack or None,
                sensors(row.get("sensor", "")) or None,
                subjects(row.get("subject", "")) or None,
                split,
                _circle(row, _IRIS),
                _circle(row, _PUPIL),
                files.find(row["mask"]) if "mask" in row else None,
                {name: cells[at] for name, at in further.items()} or None,
            )
            if labels.setdefault(os.path.realpath(sample.path), is_live) != is_live:
                raise ValueError(f"{row['path']!r} is listed as both live and spoof; keep one")
        except ValueError as error:
            raise table.error(line, error) from None
        yield sample


def _dnetpad_columns(table: Table) -> dict[str, int]:
    rows = [cells for _, cells in table.opening if cells[2:] and slug(cells[1]) in _IS_LIVE]
    if not rows or slug(table.opening[0][1][0]) in _COLUMNS:
        raise EdgepadError(
            f"{table.path} has neither a header with the columns path and label, "
            "nor D-NetPAD's rows of split,label,file; add the header"
        )
    # Other extra columns are ignored, as D-NetPAD ignores them.
    has_circles = any(
        cells[5:] and all(cell[:1].isdigit() for cell in cells[3:6]) for cells in rows
    )
    names = _DNETPAD_COLUMNS if has_circles else _DNETPAD_COLUMNS[:3]
    return {name: at for at, name in enumerate(names)}


def _circle(row: Mapping[str, str], names: tuple[str, str, str]) -> Iris | None:
    cells = [row.get(name, "") for name in names]
    if all(cell.casefold() in BLANKS for cell in cells):
        return None
    circle = Iris(*map(number, cells))
    if not (all(map(math.isfinite, circle)) and circle.r > 0):
        raise ValueError(f"{', '.join(cells)} is not a circle; give x, y and radius in pixels")
    return circle
