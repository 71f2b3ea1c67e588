"""Results as one Markdown table, best first. Methods that failed come last, with no rank."""

import re
from collections.abc import Sequence

import numpy as np
from tabulate import tabulate

from edgepad.text import for_terminal
from edgepad_tools.compare.results import Result
from edgepad_tools.compare.trial import Trial
from edgepad_tools.metrics import Figures, Rate, measure


def ranking(results: Sequence[Result], trial: Trial) -> list[tuple[Result, dict[str, Figures]]]:
    """By mean ACER over the groups of frames. One with no attacks has an APCER of 0."""
    kinds, groups = np.array(trial.kinds), np.array(trial.groups)

    def figures(result: Result, group: str) -> Figures:
        rows = groups == group
        scores = np.array(result.scores, float)[rows]
        return measure(kinds[rows] != "live", scores, kinds[rows].tolist(), None, result.threshold)

    trained = [result for result in results if not result.failure]
    measured = [(r, {g: figures(r, g) for g in dict.fromkeys(trial.groups)}) for r in trained]
    return sorted(measured, key=lambda pair: sum(map(_error, pair[1].values())))


def _error(figures: Figures) -> float:
    return ((figures.counts.apcer.value or 0) + (figures.counts.bpcer.value or 0)) / 2


def markdown(results: Sequence[Result], trial: Trial) -> str:
    kinds = [kind for kind in dict.fromkeys(trial.kinds) if kind != "live"]
    about = ["Method", "Start", "Frames read", "ms", "MB"]
    rows = []
    failed = [result for result in results if result.failure]
    for result, by_group in ranking(results, trial):
        cells = _about(result)
        for group, found in by_group.items():
            apcers = [_count(found.by_kind[k].apcer) if k in found.by_kind else "" for k in kinds]
            acer = "" if found.acer is None else f"{found.acer:.1%}"
            auroc = "" if found.auroc is None else f"{found.auroc:.3f}"
            rows.append([*cells, group, *apcers, _count(found.counts.bpcer), acer, auroc])
            cells = [""] * len(about)
    header = [*about, "Frames", *(f"APCER {_plain(kind)}" for kind in kinds)]
    header += ["BPCER", "ACER", "AUROC"]
    unranked = ["not ranked"] + [""] * (len(header) - len(about) - 1)
    rows += [[*_about(result), *unranked] for result in failed]
    return tabulate(rows, header, "github", disable_numparse=True)


def _about(result: Result) -> list[str]:
    ending = {True: ", level", False: ", cut short", None: ""}[result.is_level]
    return [
        f"`{name}`" if (name := _plain(result.name)) == result.name else name,
        result.start,
        "" if result.frames_read is None else f"{result.frames_read:,}{ending}",
        f"{result.latency_ms:.3g}",
        f"{result.size_bytes / 1e6:.3g}",
    ]


def _count(rate: Rate) -> str:
    return f"{rate.count}/{rate.total}"


def _plain(name: str) -> str:
    return re.sub(r"[^\w -]", r"\\\g<0>", for_terminal(name))
