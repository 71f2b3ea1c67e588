"""Finds the files that a list names, though it was written on Windows or another machine."""

import os
from pathlib import Path, PureWindowsPath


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
        for cut in range(len(parts)) if dropped is None else [len(dropped)]:
            lost = tuple(part.casefold() for part in parts[:cut])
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
                matches = self._listing(path).get(part.casefold(), [])
                if len(matches) != 1:
                    return None
                part = matches[0]
            path /= part
        return path if os.path.isfile(path) else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                listing.setdefault(name.casefold(), []).append(name)
        return self._listings[folder]
