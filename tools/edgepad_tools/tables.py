"""Reads lists and score files as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from edgepad.errors import EdgepadError

MAX_BYTES = 1 << 30
MAX_LINE = 100_000
_OPENING_ROWS = 50
_SEPARATORS = "\t;|,"


class Table:
    """The cells of a delimited UTF-8 file, less blank rows, comments and titles at the top."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = _read_text(path)
        self._separator = max(_SEPARATORS, key=self._evenness)
        self.opening = list(islice(self._numbered_rows(self._separator), _OPENING_ROWS))

    def error(self, line: int, problem: object) -> EdgepadError:
        return EdgepadError(f"{self.path}, line {line}: {problem}")

    def header(
        self, aliases: Mapping[str, str], is_enough: Callable[[set[str]], bool]
    ) -> tuple[int, dict[str, int]] | None:
        """The header's line, and where it puts each column that `aliases` knows."""
        for line, cells in self.opening:
            names = [aliases.get(slug(cell)) for cell in cells]
            columns = {name: index for index, name in enumerate(names) if name}
            if is_enough(set(columns)):
                for name, index in columns.items():
                    if (first := names.index(name)) != index:
                        pair = f"{cells[first]!r} and {cells[index]!r}"
                        raise self.error(line, f"{pair} could each be the {name}; rename one")
                return line, columns
        return None

    def rows(self, after: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Rows below line `after`. One that spills past the first has a stray separator."""
        width = 0
        for line, cells in self._numbered_rows(self._separator):
            if line < after:
                continue
            width = width or len(cells)
            if len(cells) != width:
                if after and any(cells[width:]):
                    raise self.error(
                        line,
                        f"{len(cells)} cells stand under {width} headings; "
                        f"put quotes around a value that holds {self._separator!r}",
                    )
                cells += [""] * (width - len(cells))
            if line > after:
                yield line, cells

    def _evenness(self, separator: str) -> int:
        """How many of the first rows this separator cuts into one same number of cells."""
        try:
            rows = islice(self._numbered_rows(separator, titles=True), _OPENING_ROWS)
            widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        except EdgepadError:
            return 0
        return max(widths.values(), default=0)

    def _numbered_rows(
        self, separator: str, titles: bool = False
    ) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(self._lines(), delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                if not titles:
                    titles = sum(bool(cell.strip()) for cell in cells) > 1
                    titles &= not "".join(cells).startswith("#")
                    if not titles:
                        continue
                cells = list(map(str.strip, cells))
                if any(cells):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise self.error(reader.line_num, f"{error}; look for an unclosed quote") from None

    def _lines(self) -> Iterator[str]:
        for line, match in enumerate(re.finditer(".*\n", self._text), 1):
            if len(text := match[0]) > MAX_LINE + 1:
                raise self.error(line, f"over {MAX_LINE:,} characters; give one row a line")
            yield text


def slug(text: str) -> str:
    """One spelling for `Textured Lens`, `textured_lens` and `textured-lens`."""
    return "-".join(text.casefold().replace("_", " ").replace("-", " ").split())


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
    too_large = EdgepadError(f"{path} is over {MAX_BYTES >> 20:,} MiB; split it")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise EdgepadError(f"cannot read {path} ({error.strerror}); check the path") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise EdgepadError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'")
    if len(text) > MAX_BYTES:
        raise too_large
    return text + "\n"
