"""Decide on one image in this process: python in_process.py IMAGE. Exits with 0 only if live."""

import sys

from edgepad import Detector

decision = Detector().check(sys.argv[1])
print(decision.to_json())
sys.exit(0 if decision.is_live else 1)
