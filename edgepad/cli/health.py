"""`edgepad health`: asks a daemon whether all is well."""

import argparse
from http import HTTPStatus

from edgepad.cli.client import add_socket_option, exchange
from edgepad.text import for_terminal


def configure(parser: argparse.ArgumentParser) -> None:
    add_socket_option(parser)
    parser.epilog = "Exit status: 0 every camera and output works; 1 some do not; 2 no answer."


def run(args: argparse.Namespace) -> int:
    status, body = exchange(args.socket, "GET", "/healthz")
    print(for_terminal(body))
    return 0 if status == HTTPStatus.OK else 1
