"""Atomic writes: a reader sees the old content or the new, never a part."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgepad.errors import EdgepadError

_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Writes through a link, and straight into a pipe or device.

    A new file gets `mode`, less the umask. An old one keeps its owner and its mode, but a `mode`
    that is for the owner alone shuts the others out.
    """
    old = path.stat() if path.exists() else None
    if old and (not stat.S_ISREG(old.st_mode) or os.path.abspath(path).startswith(_DESCRIPTORS)):
        with open(path, "ab") as stream:
            stream.write(content)
        return
    target = path.resolve()
    draft = _draft_of(target)
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        if old:
            _inherit(draft, old, 0o777 if mode & 0o077 else 0o700)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def refuse_existing(path: Path) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise EdgepadError(f"{path} already exists; name a new folder, or remove that one")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder that becomes `path` if the block succeeds. Never overwrites."""
    refuse_existing(path)
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_of(target)
    draft.mkdir(0o755)
    try:
        if target.exists():
            _inherit(draft, target.stat(), 0o7777)
        yield draft
        os.replace(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{os.urandom(6).hex()}.tmp")


def _inherit(draft: Path, old: os.stat_result, allowed: int) -> None:
    if os.name == "posix":
        # Apart, since only root may give a file away, and any member may set its group.
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    draft.chmod(old.st_mode & allowed)
