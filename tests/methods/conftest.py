import cv2
import numpy as np
import pytest

from edgepad.cli import main
from edgepad_tools.simulate.drawn import draw_eye
from tests.pages import commands


@pytest.fixture
def run(capfd):
    """Runs the command line in this process; gives its status, stdout and stderr."""
    return lambda *arguments: (main([*map(str, arguments)]), *capfd.readouterr())


@pytest.fixture
def shown(tmp_path, monkeypatch):
    """The arguments of each `edgepad COMMAND` that a page shows, to be run in `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def shown(page, command):
        lines = commands(f"docs/{page}")
        return [words[1:] for words in lines if words[:2] == ["edgepad", command]]

    return shown


@pytest.fixture(scope="session")
def drawn_set(tmp_path_factory):
    """live/PERSON/N.png: four drawn eyes for each of six people."""
    folder, rng = tmp_path_factory.mktemp("drawn"), np.random.default_rng(0)
    for index in range(24):
        path = folder / f"live/person-{index // 4}/{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), cv2.resize(draw_eye(rng).pixels, None, fx=0.75, fy=0.75))
    return folder
