"""A folder into which any capture program writes its pictures."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from math import inf
from pathlib import Path
from typing import NamedTuple

from edgepad.cameras import CameraError, Capture, Captures, Fault, FaultKind
from edgepad.cameras.hygiene import decode
from edgepad.cameras.options import BitDepth, Seconds
from edgepad.cameras.recordings import Reader, walk
from edgepad.errors import EdgepadError, ImageError
from edgepad.formats.containers import holds_frames, is_video
from edgepad.text import natural_key

_TEMPORARY = re.compile(r"/[.~]|(~|\.(tmp|temp|part|partial|filepart|crdownload))(/|$)")
# Polled, because a network share sends no change events.
_TICK_S = 0.05
_SCAN_SHARE = 0.01
_LONGEST_SCAN_PAUSE_S = 1.0
# A file that does not decode may yet be finished by a slow writer.
_PATIENCE_S = 3.0
_JUST_BEFORE_S = 5.0
# After this long without a look, as when the output was blocked, new files are of unknown age.
_BLIND_S = 5.0


class _Version(NamedTuple):
    modified_ns: int
    size: int
    inode: int


@dataclass
class _Pending:
    version: _Version
    since: float
    # It came while nobody watched, so its age is unknown.
    unwatched: bool
    unreadable: bool = False


@dataclass(kw_only=True)
class FolderOptions:
    glob: str = "*"
    settle: Seconds = 0.2
    left: str = "(?<![a-z])(left|l)(?![a-z])"
    right: str = "(?<![a-z])(right|r)(?![a-z])"
    bit_depth: BitDepth | None = None

    def __post_init__(self) -> None:
        for pattern in (self.left, self.right):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression ({error})") from None


class Folder:
    """Remembers across reconnections what it has given, so that no file comes twice."""

    def __init__(self, path: Path, options: FolderOptions) -> None:
        self._path, self._options = path, options
        self._given: dict[str, _Version] = {}
        self._pending: dict[str, _Pending] = {}
        self._began_ns: int | None = None

    @property
    def is_being_written(self) -> bool:
        return bool(self._pending)

    def captures(self) -> Captures:
        self._began_ns = self._began_ns or time.time_ns() - int(_JUST_BEFORE_S * 1e9)
        mount, changed, scanned_at, pause = None, 0, -inf, 0.0
        try:
            while True:
                start, root = time.monotonic(), self._path.stat()
                # A share that is mounted again brings all its files at once; none of them is new.
                unwatched = mount != (root.st_dev, root.st_ino) or start - scanned_at > _BLIND_S
                if (
                    unwatched
                    or self._pending
                    or changed != root.st_mtime_ns
                    or start >= scanned_at + pause
                ):
                    yield from self._scan(unwatched)
                    if not os.path.samestat(root, self._path.stat()):
                        for file in self._pending.values():
                            file.unwatched = True
                    pause = min((time.monotonic() - start) / _SCAN_SHARE, _LONGEST_SCAN_PAUSE_S)
                    mount, changed, scanned_at = (root.st_dev, root.st_ino), root.st_mtime_ns, start
                    yield from self._settled(start)
                yield None
                time.sleep(_TICK_S)
        except (OSError, EdgepadError) as error:
            denied = isinstance(error, PermissionError)
            raise CameraError(
                f"cannot watch {self._path} ({getattr(error, 'strerror', 'it is gone')}); "
                + ("let this user read it" if denied else "create or mount the folder"),
                FaultKind.DENIED if denied else FaultKind.ABSENT,
            ) from None

    def _scan(self, unwatched: bool) -> Iterator[None]:
        given, pending = {}, {}
        for count, (path, version) in enumerate(self._files(), 1):
            if count % 1000 == 0:
                yield None
            old = unwatched and version.modified_ns < (self._began_ns or 0)
            if old or self._given.get(path) == version:
                given[path] = version
            elif (known := self._pending.get(path)) and known.version == version:
                pending[path] = known
            elif holds_frames(path) and not is_video(path):
                pending[path] = _Pending(version, time.monotonic(), unwatched)
            else:
                given[path] = version
        self._given, self._pending = given, pending

    def _files(self) -> Iterator[tuple[str, _Version]]:
        root, glob = os.path.join(self._path, ""), self._options.glob.lower()

        def wanted(path: str) -> bool:
            name = path[len(root) - 1 :].lower().replace(os.sep, "/")
            return not _TEMPORARY.search(name) and fnmatch(name.rpartition("/")[2], glob)

        for path in walk(root, wanted, ordered=False):
            with suppress(OSError):  # Renamed or removed since the listing.
                file = os.stat(path)
                yield path, _Version(file.st_mtime_ns, file.st_size, file.st_ino)

    def _settled(self, now: float) -> Iterator[Capture | Fault]:
        def arrival(path: str) -> tuple[int, object]:
            return self._pending[path].version.modified_ns, natural_key(path)

        for path in sorted(self._pending, key=arrival):
            file = self._pending[path]
            out_of_patience = now - file.since >= _PATIENCE_S + self._options.settle
            if now - file.since < self._options.settle or (file.unreadable and not out_of_patience):
                continue
            item = self._read(path, file)
            file.unreadable = isinstance(item, Fault)
            if not file.unreadable or out_of_patience:
                self._given[path] = self._pending.pop(path).version
                yield item

    def _read(self, path: str, file: _Pending) -> Capture | Fault:
        item = next(Reader(self._options.bit_depth).captures(path))
        if isinstance(item, Fault):
            return item
        try:
            capture, _ = decode(item)
        except ImageError as error:
            return Fault(FaultKind.UNREADABLE, str(error), path)
        left, right = (
            bool(re.search(pattern, Path(path).stem, re.IGNORECASE))
            for pattern in (self._options.left, self._options.right)
        )
        frames = tuple(
            replace(
                frame,
                eye=frame.eye or (None if left == right else "left" if left else "right"),
                captured_at=file.since,
                replayed=file.unwatched,
            )
            for frame in capture.frames
        )
        return replace(capture, frames=frames)


@dataclass(kw_only=True)
class Watch(FolderOptions):
    path: Path

    def __post_init__(self) -> None:
        super().__post_init__()
        self._folder = Folder(self.path, self)

    def captures(self) -> Captures:
        return self._folder.captures()
