"""`python -m benchmarks SUITE...`, with the options and output of `edgepad bench`."""

import argparse
import sys

import benchmarks
from edgepad import EdgepadError
from edgepad_tools.commands import bench

parser = argparse.ArgumentParser("python -m benchmarks")
bench.configure(parser, benchmarks, "accuracy")
try:
    bench.run(parser.parse_args(), benchmarks)
except EdgepadError as error:
    sys.exit(str(error))
