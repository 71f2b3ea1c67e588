"""`edgepad evaluate`: ISO 30107-3 figures for models, score files and submissions."""

import argparse
import math
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from edgepad.cli.options import add_runtime_options
from edgepad.errors import EdgepadError
from edgepad.text import for_terminal
from edgepad_tools import metrics
from edgepad_tools.commands import options
from edgepad_tools.commands.options import check_output
from edgepad_tools.evaluate import summary
from edgepad_tools.evaluate.exports import FORMS, NAMED, write_scores
from edgepad_tools.evaluate.overwriting import check_report_path, check_scores_path
from edgepad_tools.evaluate.results import ranked
from edgepad_tools.evaluate.score_files import read_scores
from edgepad_tools.evaluate.scores import SAMPLE_COLUMNS, Scores
from edgepad_tools.evaluate.scoring import Recipe, local_executor, score_samples
from edgepad_tools.evaluate.submission import run_submission
from edgepad_tools.labelled import MANIFEST, Sample
from edgepad_tools.names import slug


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("set", nargs="?", type=Path, metavar="SET", help="class folders, or a CSV list of frames")
    options.add_set_options(parser)
    options.add_models_option(parser)
    add_runtime_options(parser)
    add(
        "--scores",
        action="extend",
        nargs="+",
        default=[],
        type=Path,
        metavar="FILE",
        help="score files of LivDet, D-NetPAD or bob.pad",
    )
    add(
        "--command",
        action="append",
        default=[],
        help="a submission, run as COMMAND input.csv output.csv; may be repeated",
    )
    add("--timeout", type=options.positive, metavar="S", help="for a command (600 + 10 a frame)")
    add("--jobs", type=options.count, metavar="N", help="frames scored at once (one a core)")
    rates = {"action": "append", "default": [], "type": options.rate, "metavar": "RATE"}
    add("--fdr", **rates, help="also give the detection rate at this rate of false detections")  # type: ignore[arg-type]
    add("--apcer", **rates, help="also give BPCER at this APCER")  # type: ignore[arg-type]
    add(
        "--by",
        action="append",
        default=[],
        type=slug,
        metavar="COLUMN",
        help="also give the rates for each value in this column of the list; may be repeated",
    )
    add("--rank-by", choices=("acer", "auroc"), type=str.lower, default="acer")
    add("--json", action="store_true", help="print one JSON object a system, best first")
    add("--report", type=Path, metavar="FILE.html", help="write tables and curves as one page")
    add("--pictures", action="store_true", help="put the worst errors' frames in the report")
    add("--export", type=Path, metavar="FILE", help="write each frame's name and score")
    add("--export-format", choices=FORMS, type=str.lower, default=NAMED)


def run(args: argparse.Namespace) -> int:
    if args.set and not (args.model or args.command or args.scores):
        args.model = [None]
    _check(args)
    # Ended as by Ctrl-C, so that no worker, submission or copy of a frame is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if args.report:
        # Before the scoring, so that a missing extra costs no time.
        from edgepad_tools.evaluate.report import write_report

    further = [name for name in args.by if name not in SAMPLE_COLUMNS]
    samples = options.read_set(args.set, args, further) if args.set else None
    fdrs = sorted({*metrics.FALSE_DETECTION_RATES, *args.fdr})
    apcers = sorted({*metrics.FIXED_APCERS, *args.apcer})
    systems = list(_systems(args, samples))
    if samples and not any(scores.samples for scores in systems):
        raise EdgepadError(
            f"{args.scores[0]} names no frames, so it cannot be matched with {args.set}; "
            "leave the set out, or give a score file with a path column"
        )
    for scores in systems:
        scores.take_columns(args.by)
    results = ranked(systems, args.rank_by, fdrs, apcers)
    if args.export:
        write_scores(args.export, results[0].scores, args.export_format)
    if args.report:
        write_report(args.report, results, args.set, args.pictures)
    if args.json:
        print(*summary.json_lines(results), sep="\n")
    else:
        print(*summary.sheets(results), sep="\n\n", end="\n\n")
        print(*summary.LEGEND, *map(for_terminal, summary.notes(results)), sep="\n")
    return 0


def _check(args: argparse.Namespace) -> None:
    if not args.set and (args.model or args.command or args.split or args.root or not args.scores):
        raise EdgepadError("give a labelled set (edgepad evaluate SET), or --scores FILE alone")
    if args.pictures and not (args.report and args.set):
        raise EdgepadError("--pictures needs a set and --report FILE.html")
    if args.export and len(args.model + args.command + args.scores) > 1:
        raise EdgepadError("--export writes one system's scores; give one model, command or file")
    if args.threshold is not None and not math.isfinite(args.threshold):
        raise EdgepadError("--threshold must be a number such as 0.5")
    if args.export and args.report and args.export.resolve() == args.report.resolve():
        raise EdgepadError("--export and --report name the same file; give each its own")
    for output in filter(None, (args.export, args.report)):
        check_output(output, [*args.scores, args.set, args.set and args.set / MANIFEST])
    if args.export:
        check_scores_path(args.export)
    if args.report:
        check_report_path(args.report)


def _systems(args: argparse.Namespace, samples: Sequence[Sample] | None) -> Iterator[Scores]:
    recipes = [Recipe.of(m, args.backend, args.threshold, args.accelerator) for m in args.model]
    for path in args.scores:
        yield read_scores(path, samples, args.threshold, args.by)
    if samples is None:
        return
    with local_executor(len(samples) * len(recipes), args.jobs, args.accelerator) as executor:
        for recipe in recipes:
            yield score_samples(samples, recipe, executor)
        for command in args.command:
            yield run_submission(command, samples, executor, args.threshold, args.timeout)
