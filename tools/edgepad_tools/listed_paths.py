"""Finds the files that a list names, though it was written on Windows or another machine."""

import os
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path, PureWindowsPath

from edgepad_tools.names import fold

_TELLING_PARTS = 16


class ListedPaths:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._moved_from: dict[str, tuple[str, ...]] = {}

    def find(self, name: str) -> Path:
        """Raises `ValueError` if it is missing: scored as a non-response, it would bend rates."""
        if os.path.isfile(plain := self._root / name):
            return plain
        windows = PureWindowsPath(name)
        parts = windows.parts[bool(windows.anchor) :]
        # An absolute path has lost its first folders. All rows must lose the same ones,
        # or a missing live/1.png could be taken for some other 1.png.
        dropped = self._moved_from.get(windows.anchor, None if windows.anchor else ())
        cuts = range(len(parts))[-_TELLING_PARTS:] if dropped is None else [len(dropped)]
        for cut in cuts:
            lost = tuple(fold(part) for part in parts[:cut])
            if dropped in (None, lost) and (found := self._in_any_case(parts[cut:])):
                self._moved_from[windows.anchor] = lost
                return found
        raise ValueError(
            f"there is no file {name!r} under {self._root}; mend the row, or move the list "
            "to the folder that its paths start from"
        )

    def _in_any_case(self, parts: tuple[str, ...]) -> Path | None:
        path = self._root.joinpath(*parts)
        if os.path.isfile(path):
            return path
        path = self._root
        for part in parts:
            if not os.path.exists(path / part):
                matches = self._listing(path).get(fold(part), [])
                if len(matches) != 1:
                    return None
                part = matches[0]
            path /= part
        return path if os.path.isfile(path) else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                listing.setdefault(fold(name), []).append(name)
        return self._listings[folder]


def match_names(paths: Sequence[Path], names: Sequence[str]) -> list[int]:
    """For each path, the index of the name that shares the most last parts with it."""
    by_tail: dict[str, int | None] = {}
    for index, name in enumerate(names):
        for tail in _tails(name):
            by_tail[tail] = None if tail in by_tail else index
    matches: list[int] = []
    owners: dict[int, Path] = {}
    for path in paths:
        found = [by_tail[tail] for tail in _tails(os.path.abspath(path)) if tail in by_tail]
        if not found:
            raise ValueError(f"no row names {path}; score it, or take it out of the set")
        if found[-1] is None or owners.setdefault(found[-1], path) != path:
            raise ValueError(f"cannot tell which row is {path}; name each frame once, by its path")
        matches.append(found[-1])
    return matches


def _tails(name: str) -> Iterator[str]:
    parts = fold(name).replace("\\", "/").split("/")
    return accumulate(parts[::-1][:_TELLING_PARTS], lambda tail, part: f"{part}/{tail}")
