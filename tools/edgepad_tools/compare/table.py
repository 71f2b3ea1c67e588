"""Results as one Markdown table, best first."""

import re
from collections.abc import Sequence

import numpy as np
from tabulate import tabulate

from edgepad.text import for_terminal
from edgepad_tools.compare.results import Result
from edgepad_tools.compare.trial import Trial
from edgepad_tools.metrics import Figures, Rate, measure


def ranking(results: Sequence[Result], trial: Trial) -> list[tuple[Result, dict[str, Figures]]]:
    """By mean ACER over the groups of frames."""
    kinds, groups = np.array(trial.kinds), np.array(trial.groups)

    def figures(result: Result, group: str) -> Figures:
        rows = groups == group
        scores = np.array(result.scores, float)[rows]
        return measure(kinds[rows] != "live", scores, kinds[rows].tolist(), None, result.threshold)

    measured = [(r, {g: figures(r, g) for g in dict.fromkeys(trial.groups)}) for r in results]
    return sorted(measured, key=lambda pair: sum(f.acer or 0 for f in pair[1].values()))


def markdown(results: Sequence[Result], trial: Trial) -> str:
    kinds = [kind for kind in dict.fromkeys(trial.kinds) if kind != "live"]
    about = ["Method", "Start", "Frames read", "ms", "MB"]
    rows = []
    for result, by_group in ranking(results, trial):
        cells = [
            f"`{name}`" if (name := _plain(result.name)) == result.name else name,
            result.start,
            "" if result.frames_read is None else f"{result.frames_read:,}",
            f"{result.latency_ms:.3g}",
            f"{result.size_bytes / 1e6:.3g}",
        ]
        for group, found in by_group.items():
            apcers = [_count(found.by_kind[k].apcer) if k in found.by_kind else "" for k in kinds]
            acer = "" if found.acer is None else f"{found.acer:.1%}"
            auroc = "" if found.auroc is None else f"{found.auroc:.3f}"
            rows.append([*cells, group, *apcers, _count(found.counts.bpcer), acer, auroc])
            cells = [""] * len(about)
    header = [*about, "Frames", *(f"APCER {_plain(kind)}" for kind in kinds)]
    return tabulate(rows, [*header, "BPCER", "ACER", "AUROC"], "github", disable_numparse=True)


def _count(rate: Rate) -> str:
    return f"{rate.count}/{rate.total}"


def _plain(name: str) -> str:
    return re.sub(r"[^\w -]", r"\\\g<0>", for_terminal(name))
