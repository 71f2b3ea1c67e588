"""Benchmarks. Each module has `measure(quick)`, which yields figures."""

import subprocess
import sys
import time
from typing import NamedTuple

_RUN_AND_COST = """
import os, sys, edgepad.cli
if (status := edgepad.cli.main(sys.argv[1:])) >= edgepad.cli.EXIT_ERROR:
    sys.exit(status)
print(sum(os.times()[:4]), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


class Figure(NamedTuple):
    work: str
    value: float
    unit: str
    target: str = ""


def cost_of(*arguments: object) -> tuple[float, float, float]:
    """A command's seconds, its CPU seconds with its workers', and its main process's peak MB.

    `adapt`'s refusal is timed too.
    """
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", _RUN_AND_COST, *map(str, arguments)])
    cpu_seconds, kilobytes = map(float, output.split()[-2:])
    return time.perf_counter() - start, cpu_seconds, kilobytes / 1024
