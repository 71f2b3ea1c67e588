import os
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad import EdgepadError
from edgepad.cli import COMMANDS
from edgepad.files import new_folder, write_atomically
from edgepad.text import for_spreadsheet, for_terminal, natural_key


@given(st.text(st.characters()))
def test_any_name_stays_text(name):
    assert for_terminal(name).isprintable()
    assert not for_spreadsheet(name).lstrip().startswith(("=", "+", "-", "@"))


def test_natural_order():
    names = ["1", "02", "10", "a", "Frame2", "frame10", "frame10b"]
    assert sorted(set(names), key=natural_key) == names


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "file"
    write_atomically(path, b"old")
    with pytest.raises(TypeError):
        write_atomically(path, "not bytes")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("file", b"old")]


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("old", "asked", "new"),
    [
        (None, 0o644, 0o640),
        (None, 0o600, 0o600),
        (0o600, 0o644, 0o600),
        (0o664, 0o644, 0o664),
        (0o644, 0o600, 0o600),
    ],
)
def test_a_write_through_a_link_keeps_the_link_and_widens_no_mode(tmp_path, old, asked, new):
    link, file = tmp_path / "link", tmp_path / "file"
    link.symlink_to("file")
    if old:
        file.touch()
        file.chmod(old)
    umask = os.umask(0o027)
    try:
        write_atomically(link, b"new", asked)
    finally:
        os.umask(umask)
    assert (link.is_symlink(), file.read_bytes(), mode_of(file)) == (True, b"new", new)


def test_a_pipe_and_a_redirected_descriptor_are_written_into(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, b"rows")
        assert (reader.read(), pipe.is_fifo()) == (b"rows", True)
    with open(tmp_path / "all", "ab", buffering=0) as redirected:
        redirected.write(b"old ")
        write_atomically(Path(f"/dev/fd/{redirected.fileno()}"), b"new")
    assert (tmp_path / "all").read_bytes() == b"old new"


def test_a_missing_folder_is_named_by_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere/a\.csv"):
        write_atomically(tmp_path / "nowhere/a.csv", b"")


def test_an_empty_folder_keeps_its_link_and_its_mode(tmp_path):
    link, folder = tmp_path / "link", tmp_path / "private"
    folder.mkdir(0o700)
    link.symlink_to("private")
    with new_folder(link) as draft:
        (draft / "whole").touch()
    assert (link.is_symlink(), os.listdir(folder), mode_of(folder)) == (True, ["whole"], 0o700)


def test_a_folder_appears_whole_or_not_at_all_and_replaces_nothing(tmp_path):
    with pytest.raises(KeyError), new_folder(tmp_path / "model") as draft:
        (draft / "half").touch()
        raise KeyError
    assert not any(tmp_path.iterdir())
    with new_folder(tmp_path / "model") as draft:
        (draft / "whole").touch()
    with pytest.raises(EdgepadError, match="already exists"), new_folder(tmp_path / "model"):
        pass


def test_help_lists_every_command(edgepad):
    assert set(COMMANDS) <= set(edgepad("--help").stdout.split())
