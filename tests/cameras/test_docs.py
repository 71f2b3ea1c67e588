"""Runs what docs/cameras.md and docs/capture.md show."""

import argparse
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from edgepad.cameras import registry
from edgepad.cameras.options import Supervision
from edgepad.cli import capture
from edgepad_drivers.pushed import read_message
from tests.pages import blocks


@pytest.fixture
def page(repo):
    return lambda name: (repo / "docs" / f"{name}.md").read_text()


@pytest.mark.parametrize("name", ["capture", "cameras"])
def test_the_commands_and_a_third_partys_camera(name, repo, tmp_path, certificate):
    driver, program = blocks("docs/cameras.md", "python")
    (tmp_path / "acme_camera.py").write_text(driver)
    ((group, entries),) = tomllib.loads(blocks("docs/cameras.md", "toml")[0])["project"][
        "entry-points"
    ].items()
    info = tmp_path / "acme-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nacme = {entries['acme']}\n")
    (tmp_path / "samples").symlink_to(repo / "samples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(tmp_path)}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    output = run("sh", "-ec", "".join(blocks(f"docs/{name}.md", "sh")))
    if name == "capture":
        assert '"replayed": true' in output
        assert os.listdir(tmp_path / "my-camera")
    else:
        assert output.count('"source": "acme"') == 3
        assert run(sys.executable, "-c", program) in ("['undecided']\n", "['spoof']\n")


def test_the_pushed_message():
    (frame,) = read_message(blocks("docs/cameras.md", "json")[0].encode(), 1.0).frames
    assert (frame.eye, frame.image.tolist(), frame.captured_at) == ("left", [[0, 1], [2, 3]], 0.988)


def test_every_option_is_documented(page):
    drivers = [entry.load() for entry in registry.installed_drivers().values()]
    options = {name for kind in (*drivers, Supervision) for name in registry.option_names(kind)}
    assert [name for name in options if f"`{name}`" not in page("cameras")] == []
    capture.configure(parser := argparse.ArgumentParser("capture", add_help=False))
    flags = re.findall(r"(?<=[\[( ])--?[a-z-]+", parser.format_usage())
    assert [flag for flag in flags if f"`{flag}" not in page("capture")] == []
