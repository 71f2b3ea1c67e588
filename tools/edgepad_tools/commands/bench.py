"""`edgepad bench`: measures speed, memory and accuracy, and prints each figure with its target."""

import argparse
import importlib
import json
import os
import pkgutil
import platform
from importlib import metadata
from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad_tools import bench

SUITES = [module.name for module in pkgutil.iter_modules(bench.__path__) if module.name != "figure"]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (speed)"
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--json", action="store_true", help="one JSON object a line")


def run(args: argparse.Namespace) -> int:
    if unknown := [suite for suite in args.suites if suite not in SUITES]:
        raise EdgepadError(f"no benchmark {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if not args.json:
        print(_machine())
    for suite in args.suites or ["speed"]:
        for figure in importlib.import_module(f"{bench.__name__}.{suite}").measure(args.quick):
            target = f"  (target: {figure.target})" if figure.target else ""
            line = f"{figure.value:>10,.{3 if abs(figure.value) < 10 else 1}f} {figure.unit:<9}"
            text = json.dumps({"suite": suite, **figure._asdict()})
            print(text if args.json else f"{line} {figure.work}{target}", flush=True)
    return 0


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return (
        f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores; "
        f"Python {platform.python_version()}, onnxruntime {metadata.version('onnxruntime')}"
    )
