"""What the container files run, outside a container."""

import json
import re
import subprocess

from edgepad.cli import main
from tests.rig import wait_for


def test_the_images_command_becomes_healthy_with_no_token(repo, daemon, program, capsys):
    def here(text):
        text = text.replace("/run/edgepad/edgepad.sock", str(daemon.socket))
        return re.sub("/(etc|var/log)/edgepad", str(daemon.folder), text)

    dockerfile = here((repo / "Dockerfile").read_text())
    health, serve = map(json.loads, re.findall(r"CMD (\[.*)", dockerfile))
    command = [program("docker-compose"), "config", "--format", "json"]
    composed = json.loads(here(subprocess.check_output(command, cwd=repo, text=True)))
    assert composed["services"]["edgepad"]["healthcheck"]["test"] == ["CMD", *health]

    assert main(health[1:]) == 2
    config = here((repo / "examples/container.toml").read_text())
    daemon.start(config)
    assert sorted(serve) == sorted(daemon.process.args[3:])
    assert main(health[1:]) == 0
    assert daemon.ask("/v1/presentations?door=front", b"").status == 201
    assert daemon.reload(config + daemon.camera("side", "unplug"))
    wait_for(lambda: main(health[1:]) == 1 and "unplugged" in capsys.readouterr().out)
