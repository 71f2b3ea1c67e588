"""`edgepad explain`: Grad-CAM, t-SNE and spatial frequencies, each as one picture."""

import argparse
import json
from pathlib import Path

import msgspec
from matplotlib.figure import Figure

from edgepad.errors import EdgepadError
from edgepad.files import write_atomically
from edgepad.formats.containers import IMAGE_SUFFIXES
from edgepad.images import read_picture
from edgepad.model import ModelFolder
from edgepad.text import for_terminal
from edgepad_tools.charts import render
from edgepad_tools.commands import options
from edgepad_tools.commands.options import check_output
from edgepad_tools.evaluate.summary import Sheet, percent, point_cell
from edgepad_tools.explain import frequencies
from edgepad_tools.explain.probe import Probe, views

_PICTURE_FORMATS = ("png", "svg", "pdf")


def configure(parser: argparse.ArgumentParser) -> None:
    analyses = parser.add_subparsers(required=True, dest="analysis", metavar="ANALYSIS")
    for name, draw, source, limit, summary in (
        ("gradcam", _gradcam, "FRAME|SET", 100, "a frame's map, or the mean map of each class"),
        ("tsne", _tsne, "SET", 200, "the features after each block, by class and by sensor"),
        ("frequencies", _frequencies, "SET", 1500, "detection under low-pass filters and noise"),
    ):
        analysis = analyses.add_parser(name, help=summary, description=summary)
        analysis.set_defaults(draw=draw)
        add = analysis.add_argument
        add("source", type=Path, metavar=source)
        add("--out", type=Path, required=True, metavar="FILE", help="a PNG, SVG or PDF to write")
        add("--limit", type=options.count, default=limit, help=f"frames a class ({limit})")
        options.add_models_option(analysis)
        options.add_set_options(analysis)
    add("--cutoff", action="append", default=[], type=options.positive, help="one more to try")
    add("--fdr", type=options.rate, default=0.002, help="the rate of false detections (0.002)")
    add("--json", action="store_true", help="print one JSON object a model and change")


def run(args: argparse.Namespace) -> int:
    file_format = args.out.suffix[1:].lower()
    if file_format not in _PICTURE_FORMATS:
        raise EdgepadError(f"cannot draw {args.out}; end its name with .png, .svg or .pdf")
    check_output(args.out, [args.source])
    if len(args.model) > 1 and args.draw is not _frequencies:
        raise EdgepadError(f"{args.analysis} looks into one model; run it once for each")
    probes = [Probe(ModelFolder.open(model)) for model in args.model or [None]]
    content = render(args.draw(args, probes), file_format)
    # The map of one frame shows a person's iris.
    write_atomically(args.out, content, 0o600 if _is_frame(args.source) else 0o644)
    return 0


def _is_frame(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def _gradcam(args: argparse.Namespace, probes: list[Probe]) -> Figure:
    from edgepad_tools.explain.saliency import Saliency, frame_chart, means_chart

    (probe,) = probes
    saliency = Saliency(probe)
    print(saliency.method)
    if not _is_frame(args.source):
        drawn = views(options.read_set(args.source, args), probes, args.limit)
        return means_chart(saliency.class_means(drawn), saliency.method)
    decision = probe.detector.check(args.source)
    if decision.score is None or decision.iris is None:
        fix = decision.detail or (decision.reason and decision.reason.hint)
        raise EdgepadError(f"{args.source} is undecided ({decision.reason}): {fix}")
    crop = probe.crop(read_picture(args.source).pixels, decision.iris)
    verdict = f"{decision.verdict} (score {decision.score:.3f})"
    print(verdict)
    return frame_chart(crop, saliency.heat(crop, not decision.is_live), verdict, saliency.method)


def _tsne(args: argparse.Namespace, probes: list[Probe]) -> Figure:
    from edgepad_tools.explain.embedding import embed, embedding_chart

    (probe,) = probes
    embedding = embed(probe, views(options.read_set(args.source, args), probes, args.limit))
    print(for_terminal(f"{len(embedding.samples):,} frames at {', '.join(embedding.points)}"))
    if not probe.layers:
        print("The model has no float weights, so its inner blocks cannot be shown.")
    return embedding_chart(embedding)


def _frequencies(args: argparse.Namespace, probes: list[Probe]) -> Figure:
    drawn = views(options.read_set(args.source, args), probes, args.limit)
    cutoffs = sorted({*frequencies.CUTOFFS, *args.cutoff})
    models = frequencies.measure_changes(probes, drawn, cutoffs, args.fdr)
    for outcomes in models:
        if args.json:
            print(*map(json.dumps, msgspec.to_builtins(outcomes)), sep="\n")
            continue
        rows = [
            [
                f"{o.change} {o.level:g}" if o.level else o.change,
                point_cell(o.tdr, "live"),
                *map(percent, (o.relative_drop, o.apcer.value, o.bpcer.value)),
            ]
            for o in outcomes
        ]
        header = [outcomes[0].model, f"TDR at {100 * args.fdr:g}%", "Drop", "APCER", "BPCER"]
        print(Sheet(header, rows), end="\n\n")
    return frequencies.drop_chart(models)
