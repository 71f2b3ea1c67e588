"""Asks a daemon on its Unix socket, which needs no token."""

import argparse
import http.client
import json
import socket
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from edgepad.errors import EdgepadError

_ANSWER_S = 3.0


def add_socket_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--socket", type=Path, metavar="PATH", required=True, help="the daemon's")


def exchange(path: Path, method: str, target: str) -> tuple[int, str]:
    try:
        with closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(_ANSWER_S)
            connection.sock.connect(str(path))
            connection.request(method, target)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")
    except (OSError, http.client.HTTPException) as error:
        raise EdgepadError(
            f"no answer on {path} ({error}); start edgepad serve, or name its socket"
        ) from None


def ask(path: Path, method: str, route: str, **query: str) -> Any:
    """The answer's JSON. A refusal is raised, in the daemon's own words."""
    status, body = exchange(path, method, f"{route}?{urlencode(query, errors='replace')}")
    try:
        answer = json.loads(body or "null")
        if status >= http.client.BAD_REQUEST:
            raise EdgepadError(answer["error"])
    except ValueError, LookupError, TypeError:
        raise EdgepadError(f"what answers on {path} is not edgepad; name its socket") from None
    return answer
