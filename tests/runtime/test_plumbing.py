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
