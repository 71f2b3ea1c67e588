"""`edgepad bench`: measures speed and memory, and prints each figure with its target."""

import argparse
import importlib
import json
import os
import pkgutil
import platform
from importlib import metadata
from pathlib import Path
from types import ModuleType

from edgepad.errors import EdgepadError
from edgepad_tools import bench


def configure(
    parser: argparse.ArgumentParser, package: ModuleType = bench, default: str = "speed"
) -> None:
    suites = ", ".join(_suites(package))
    parser.add_argument(
        "suites", nargs="*", default=[default], metavar="SUITE", help=f"{suites} ({default})"
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--json", action="store_true", help="one JSON object a line")


def run(args: argparse.Namespace, package: ModuleType = bench) -> int:
    suites = _suites(package)
    if unknown := [suite for suite in args.suites if suite not in suites]:
        raise EdgepadError(f"no benchmark {unknown[0]!r}; choose from {', '.join(suites)}")
    if not args.json:
        print(_machine())
    for suite in args.suites:
        for figure in importlib.import_module(f"{package.__name__}.{suite}").measure(args.quick):
            target = f"  (target: {figure.target})" if figure.target else ""
            line = f"{figure.value:>10,.{3 if abs(figure.value) < 10 else 1}f} {figure.unit:<9}"
            text = json.dumps({"suite": suite, **figure._asdict()})
            print(text if args.json else f"{line} {figure.work}{target}", flush=True)
    return 0


def _suites(package: ModuleType) -> list[str]:
    return [m.name for m in pkgutil.iter_modules(package.__path__) if m.name != "__main__"]


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return (
        f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores; "
        f"Python {platform.python_version()}, onnxruntime {metadata.version('onnxruntime')}"
    )
