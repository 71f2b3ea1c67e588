"""`edgepad health`: asks a daemon on its Unix socket, which needs no token."""

import argparse
import http.client
import socket
from contextlib import closing
from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad.text import for_terminal

_ANSWER_S = 3.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--socket", type=Path, metavar="PATH", required=True, help="the daemon's")
    parser.epilog = "Exit status: 0 every camera and output works; 1 some do not; 2 no answer."


def run(args: argparse.Namespace) -> int:
    try:
        with closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(_ANSWER_S)
            connection.sock.connect(str(args.socket))
            connection.request("GET", "/healthz")
            response = connection.getresponse()
            body = response.read().decode(errors="replace")
    except (OSError, http.client.HTTPException) as error:
        raise EdgepadError(
            f"no answer on {args.socket} ({error}); start edgepad serve, or name its socket"
        ) from None
    print(for_terminal(body))
    return 0 if response.status == http.client.OK else 1
