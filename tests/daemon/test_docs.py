import dataclasses
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from edgepad.daemon import config
from tests.pages import blocks
from tests.rig import wait_for


@pytest.fixture
def shell(repo, tmp_path):
    """Runs commands in a folder that looks like the source folder."""
    for name in ("samples", "examples", "systemd", "drivers"):
        (tmp_path / name).symlink_to(repo / name)
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run(script, start=subprocess.run):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return start(["sh", "-ec", script], cwd=tmp_path, env=env, **pipes)

    return run


def test_the_first_command_and_every_client(shell, tmp_path, program):
    program("curl"), program("cc")
    with shell("exec " + blocks("docs/daemon.md", "sh")[0], subprocess.Popen) as daemon:
        try:
            wait_for((tmp_path / "edgepad.sock").exists)
            results = [
                shell(b.replace("/run/edgepad/", "")) for b in blocks("docs/embedding.md", "sh")
            ]
            refused = [
                shell(f"./check edgepad.sock {image}").returncode
                for image in ("samples/spoof/artificial-eye/drawn.png", "examples/check.c", "none")
            ]
        finally:
            daemon.terminate()
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 5
    assert set(results.pop(1).stdout.splitlines()) == {"stay shut"}
    assert [json.loads(result.stdout)["verdict"] for result in results] == ["live"] * 4
    assert refused == [1, 2, 2]


def test_the_python_code(shell):
    (code,) = blocks("docs/embedding.md", "python")
    assert shell(f"python -c {shlex.quote(code)}").stdout == "True\n"


def test_the_configuration_is_read_and_every_key_is_described(repo, tmp_path):
    (tmp_path / "edgepad.toml").write_text(*blocks("docs/daemon.md", "toml"))
    assert config.read_config(tmp_path / "edgepad.toml").cameras[0].name == "front-door"
    page = (repo / "docs/daemon.md").read_text()
    for name, table in config._TABLES.items():
        rows = page.split(f"| `[{name}]` ")[1].split("\n| `[")[0]
        assert [key.name for key in dataclasses.fields(table) if f"`{key.name}`" not in rows] == []


def test_the_installed_files_make_a_sound_and_hardened_service(shell, tmp_path, program):
    program("systemd-analyze"), program("systemd-sysusers")
    steps = [s for s in blocks("docs/daemon.md", "sh")[1].splitlines() if s.startswith("install ")]
    assert shell("\n".join(steps).replace(" /etc/", " etc/")).returncode == 0
    assert "user 'edgepad'" in shell(f"systemd-sysusers --dry-run --root {tmp_path}").stderr

    unit = tmp_path / "etc/systemd/system/edgepad.service"
    text = unit.read_text().replace("/opt/edgepad/bin", str(Path(sys.executable).parent))
    unit.write_text(text)
    verified = shell(f"systemd-analyze verify {unit}")
    assert (verified.returncode, "edgepad" in verified.stderr) == (0, False)
    rating = shell(f"systemd-analyze security --offline=true {unit}").stdout
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", rating)[1]) <= 2.5

    shell("sed -i 's|/var/log/||' etc/edgepad/edgepad.toml")
    command = re.search("ExecStart=(.*)", text)[1].replace(" /etc/", " etc/")
    assert "edgepad/decisions.jsonl" in shell(f"{command} --check").stdout
