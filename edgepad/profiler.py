"""Percentiles of each stage's time, in memory that does not grow with the frames."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from time import perf_counter

# Bins are 1% wide, so a percentile is right to half of that.
_BIN = math.log(1.01)
_SHORTEST_MS = 1e-4
_PERCENTILES = (50, 95, 99)


class Profiler:
    def __init__(self) -> None:
        self.frames = 0
        self._began = perf_counter()
        self._bins: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._longest: defaultdict[str, float] = defaultdict(float)

    def add(self, latency_ms: Mapping[str, float]) -> None:
        self.frames += 1
        for stage, ms in latency_ms.items():
            self._bins[stage][round(math.log(max(ms, _SHORTEST_MS)) / _BIN)] += 1
            self._longest[stage] = max(self._longest[stage], ms)

    def percentile(self, stage: str, percent: float) -> float:
        """By nearest rank."""
        bins = self._bins[stage]
        rank = percent * bins.total() / 100
        for index in sorted(bins):
            if (rank := rank - bins[index]) <= 0:
                return min(math.exp(index * _BIN), self._longest[stage])
        return math.nan

    def report(self) -> str:
        seconds = perf_counter() - self._began
        heads = [*(f"p{percent}" for percent in _PERCENTILES), "max"]
        lines = [f"{'stage (ms)':<12}{'frames':>9}" + "".join(f"{head:>10}" for head in heads)]
        for stage in sorted(self._bins, key=lambda stage: stage == "total"):
            times = [*(self.percentile(stage, p) for p in _PERCENTILES), self._longest[stage]]
            cells = "".join(f"{ms:>10.3f}" for ms in times)
            lines.append(f"{stage:<12}{self._bins[stage].total():>9}{cells}")
        rate = self.frames / seconds
        return "\n".join([*lines, f"{self.frames} frames in {seconds:.2f} s: {rate:.1f} frames/s"])
