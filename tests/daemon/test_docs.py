import dataclasses
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from edgepad.cli import main
from edgepad.daemon import config
from tests.pages import blocks, commands
from tests.rig import wait_for
from tests.rig.daemon import Client
from tests.rig.peers import free_port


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
    (tmp_path / "edgepad.toml").write_text(blocks("docs/daemon.md", "toml")[0])
    assert config.read_config(tmp_path / "edgepad.toml").cameras[0].name == "front-door"
    page = (repo / "docs/daemon.md").read_text()
    for name, table in config._TABLES.items():
        rows = page.split(f"| `[{name}]` ")[1].split("\n| `[")[0]
        assert [key.name for key in dataclasses.fields(table) if f"`{key.name}`" not in rows] == []


def test_the_operators_settings_and_commands_are_understood(tmp_path, capsys):
    (tmp_path / "edgepad.toml").write_text("".join(blocks("docs/operating.md", "toml")))
    read = config.read_config(tmp_path / "edgepad.toml")
    assert read.alarms and read.shadow and read.cameras[0].judging.threshold == 0.4
    for name, *words in commands("docs/operating.md"):
        if name == "edgepad":
            assert main([*words[:-1], str(tmp_path / "none.sock")]) == 2
            assert "no answer" in capsys.readouterr().err


def test_make_page_runs_the_configuration_that_is_shown(repo, tmp_path, program, closed):
    shown, port = blocks("docs/daemon.md", "toml")[1], free_port()
    assert shown == (repo / "examples/page.toml").read_text()
    (tmp_path / "samples").symlink_to(repo / "samples")
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples/page.toml").write_text(shown.replace("8750", str(port)))
    command = [program("make"), "-sf", repo / "Makefile", "-o", ".venv/installed-serve", "page"]
    command += [f"BIN={Path(sys.executable).parent}", f"PYTHON={sys.executable}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as make:
        try:
            token = (
                make.stdout.readline().strip().removeprefix("Open http://127.0.0.1:8750/#token=")
            )
            assert any("edgepad: serving" in line for line in make.stderr)
            ask = partial(closed(Client(port)).ask, Authorization=f"Bearer {token}")
            wait_for(lambda: all(view["picture"] for view in ask("/v1/status").json()["cameras"]))
            wait_for(lambda: ask("/v1/presentations?verdict=spoof").json()["presentations"])
        finally:
            os.killpg(make.pid, signal.SIGTERM)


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
