"""Delimited text, as people and spreadsheets save it."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad_tools.names import slug

MAX_BYTES = 1 << 30
MAX_ROWS = 10_000_000
MAX_COLUMNS = 1000
MAX_LINE = 100_000
BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})
_OPENING_ROWS = 50
_SEPARATORS = "\t;|,"


class Table:
    """The cells of a delimited UTF-8 file, less blank rows, comments and titles at the top."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines = _read_text(path).split("\n")
        if len(longest := max(self._lines, key=len)) > MAX_LINE:
            line = self._lines.index(longest) + 1
            raise self.error(line, f"over {MAX_LINE:,} characters; give one row a line")
        self._separator = max(_SEPARATORS, key=self._evenness)
        self.opening = list(islice(self._numbered_rows(), _OPENING_ROWS))

    def error(self, line: int, problem: object) -> EdgepadError:
        return EdgepadError(f"{self.path}, line {line}: {problem}")

    def header(
        self, aliases: Mapping[str, str], is_enough: Callable[[set[str]], bool]
    ) -> tuple[int, dict[str, int]] | None:
        """The header's line, and where it puts each column that `aliases` knows."""
        for line, cells in self.opening:
            places: dict[str, list[int]] = {}
            for at, cell in enumerate(cells):
                if name := aliases.get(slug(cell)):
                    places.setdefault(name, []).append(at)
            if is_enough(set(places)):
                return line, {name: self._pick(line, cells, name, places[name]) for name in places}
        return None

    def named(self, header_line: int, names: Iterable[str]) -> dict[str, int]:
        """Where the header has each of the columns that a user named."""
        cells = next((cells for line, cells in self.opening if line == header_line), [])
        found = {}
        for name in names:
            if not (places := [at for at, cell in enumerate(cells) if slug(cell) == slug(name)]):
                known = ", ".join(filter(None, cells))
                fix = f"name one of {known}" if cells else "give it a header that does"
                raise EdgepadError(f"{self.path} has no column {name!r}; {fix}")
            found[name] = self._pick(header_line, cells, name, places)
        return found

    def rows(self, after: int, width: int = 0, needed: int = 0) -> Iterator[tuple[int, list[str]]]:
        """The rows below the header on line `after`, if any, padded to at least `width` cells.

        A row that ends before its `needed` cells is an error.
        """
        rows = dropwhile(lambda row: row[0] < after, self._numbered_rows())
        first = next(cells for line, cells in self.opening if line >= after)
        if len(first) > MAX_COLUMNS:
            raise EdgepadError(f"{self.path} has over {MAX_COLUMNS:,} columns; drop unused ones")
        width, header = max(width, len(first)), first if after else None
        for line, cells in rows:
            if len(cells) < needed:
                raise self.error(line, "the row is cut short; complete it, or remove it")
            if len(cells) != width:
                if any(cells[width:]):
                    raise self.error(
                        line,
                        f"{len(cells)} cells stand in {width} columns; "
                        f"put quotes around a value that holds {self._separator!r}",
                    )
                cells += [""] * (width - len(cells))
            if cells != header:  # Files joined end to end repeat it.
                yield line, cells

    def _pick(self, line: int, cells: list[str], name: str, places: list[int]) -> int:
        first, *others = [at for at in places if slug(cells[at]) == name] or places
        if others:
            pair = f"{cells[first]!r} and {cells[others[0]]!r}"
            raise self.error(line, f"{pair} could each be the {name}; rename one")
        return first

    def _evenness(self, separator: str) -> int:
        """How many of the first rows this separator cuts into one same number of cells."""
        rows = csv.reader(islice(filter(None, self._lines), _OPENING_ROWS), delimiter=separator)
        try:
            return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        except csv.Error:
            return 0

    def _numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(
            self._lines, delimiter=self._separator, skipinitialspace=True, strict=True
        )
        line, started = 0, False
        try:
            for row in reader:
                line = reader.line_num
                cells = list(map(str.strip, row))
                if started and any(cells):
                    yield line, cells
                elif sum(map(bool, cells)) > 1 and not cells[0].startswith("# "):
                    started = True
                    yield line, cells
        except csv.Error as error:
            raise self.error(line + 1, f"{error}; mend the quotes in this row") from None


def number(cell: str) -> float:
    """Takes a decimal comma too: no score or pixel position has a thousands separator."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise ValueError(f"{cell!r} is not a number; write one such as 0.25") from None


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="surrogateescape")


def _read_text(path: Path) -> str:
    too_large = EdgepadError(
        f"{path} is over {MAX_BYTES >> 20:,} MiB or {MAX_ROWS:,} lines; split it"
    )
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with open(path, encoding="utf-8-sig") as file:
            text = "".join(islice(iter(partial(file.read, 1 << 20), ""), (MAX_BYTES >> 20) + 1))
    except OSError as error:
        raise EdgepadError(f"cannot read {path} ({error.strerror}); check the path") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise EdgepadError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'")
    if len(text) > MAX_BYTES or text.count("\n") > MAX_ROWS:
        raise too_large
    return text
