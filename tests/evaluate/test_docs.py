import os
import shutil
import sys
from pathlib import Path

import pytest

from edgepad.model import BUNDLED
from tests.pages import blocks, commands

PAGE = "docs/evaluation.md"


@pytest.fixture(autouse=True)
def files_that_the_page_names(eyes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    Path("my-set").symlink_to(eyes)
    Path("my-model").symlink_to(BUNDLED)
    shutil.copy(eyes / "live/0.png", "frame.png")


@pytest.mark.parametrize("command", ["evaluate", "explain"])
def test_the_commands(command, run):
    if command == "explain":
        pytest.importorskip("torch")
    statuses = [run(*words[1:])[0] for words in commands(PAGE) if words[1] == command]
    assert set(statuses) == {0}


def test_the_dask_example(dask_client):
    names = {"client": dask_client}
    exec(*blocks(PAGE, "python"), names)
    assert names["figures"].acer == 0.125
