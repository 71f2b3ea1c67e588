import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from edgepad.model import BUNDLED


@pytest.fixture
def blocks(repo, eyes, tmp_path, monkeypatch):
    """The page's code blocks in a language, with the files that they name in place."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    Path("my-set").symlink_to(eyes)
    Path("my-model").symlink_to(BUNDLED)
    shutil.copy(eyes / "live/0.png", "frame.png")
    page = (repo / "docs/evaluation.md").read_text()
    return lambda language: re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


@pytest.mark.parametrize("command", ["evaluate", "explain"])
def test_the_commands(command, blocks, run):
    if command == "explain":
        pytest.importorskip("torch")
    lines = [shlex.split(line) for block in blocks("sh") for line in block.splitlines()]
    statuses = [run(*words[1:])[0] for words in lines if words[1] == command]
    assert set(statuses) == {0}


def test_the_dask_example(blocks, dask_client):
    names = {"client": dask_client}
    exec(*blocks("python"), names)
    assert names["figures"].acer == 0.125
