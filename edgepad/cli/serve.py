"""`edgepad serve`."""

import argparse
import asyncio
import logging
import os
from dataclasses import replace
from pathlib import Path

from edgepad.cli.options import add_detector_options
from edgepad.daemon.config import Config, read_config
from edgepad.daemon.journal import Journal
from edgepad.daemon.service import serve
from edgepad.daemon.site import Plan
from edgepad.detector import Detector


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file; none is needed")
    parser.add_argument("--socket", type=Path, metavar="PATH", help="the Unix socket to listen on")
    parser.add_argument(
        "--check", action="store_true", help="load everything, print the settings, and stop"
    )
    add_detector_options(parser)
    parser.set_defaults(backend=None)


def run(args: argparse.Namespace) -> int:
    file, socket, model = (p and p.absolute() for p in (args.config, args.socket, args.model))
    given = {
        "path": model,
        "backend": args.backend,
        "threshold": args.threshold,
        "accelerators": tuple(args.accelerator) or None,
    }
    overrides = {name: value for name, value in given.items() if value is not None}

    def load() -> Config:
        config = read_config(file) if file else Config()
        http = replace(config.http, socket=socket or config.http.socket)
        return replace(config, http=http, model=replace(config.model, **overrides))

    # Paths in the file, a driver's too, are relative to the file.
    if file and file.is_file():
        os.chdir(file.parent)
    if args.check:
        settings = vars(Plan.prepare(load()).config).copy()
        # The daemon would start with a broken shadow, so only this can tell of one beforehand.
        if shadow := settings["shadow"]:
            Detector(shadow.path, backend=shadow.backend.lower())
        listed = *settings.pop("cameras"), *settings.pop("doors")
        for setting in (*listed, *filter(None, settings.values())):
            print(ascii(setting))
        return 0
    logging.basicConfig(level=logging.INFO, handlers=[Journal()])
    asyncio.run(serve(load))
    return 0
