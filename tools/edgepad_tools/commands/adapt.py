"""`edgepad adapt`: refit a model's head to a site's camera, with no torch."""

import argparse
import sys
import textwrap
from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad.files import new_folder, refuse_existing
from edgepad.model import BACKENDS, ModelFolder
from edgepad.text import for_terminal
from edgepad_tools.adapt.adaptation import Adaptation, adapt
from edgepad_tools.adapt.evidence import LIVE, usable
from edgepad_tools.adapt.site import names_people, read_site
from edgepad_tools.commands import options
from edgepad_tools.evaluate.summary import Sheet, percent

MIN_LIVE_FRAMES, MAX_FRAMES = 20, 5000
EXIT_REFUSED = 1


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("frames", type=Path, metavar="FRAMES", help="about 50 live frames, or a labelled set")
    options.add_out_option(parser)
    add("--attacks", type=Path, metavar="DIR", help="real attacks, in a subfolder for each kind")
    options.add_source_option(parser)
    add("--backend", choices=BACKENDS, type=str.lower, default="onnx", help="to compute with")
    add("--jobs", type=options.count, metavar="N", help="processes (a core each, up to 16)")
    options.add_seed_option(parser)


def run(args: argparse.Namespace) -> int:
    refuse_existing(args.out)
    model = ModelFolder.open(args.model)
    if model.spec.head is None or model.spec.score.rule != "softmax":
        raise EdgepadError(
            f"{model.path} has no softmax head to refit; fine-tune it with `edgepad train --start`"
        )
    found = read_site(args.frames, args.attacks)
    if len(found) > MAX_FRAMES:
        raise EdgepadError(
            f"there are {len(found):,} frames and the limit is {MAX_FRAMES:,}; "
            "give fewer, or use `edgepad train`"
        )
    samples, left_out = usable(found, model, args.backend)
    for reason, count in left_out.items():
        print(f"Left out {count:,} of {len(found):,} frames: {reason}.", file=sys.stderr)
    if (live := sum(sample.is_live for sample in samples)) < MIN_LIVE_FRAMES:
        raise EdgepadError(
            f"{args.frames} has {live} usable live frames and {MIN_LIVE_FRAMES} are needed; "
            "collect about 50 with `edgepad capture --save DIR`"
        )

    adaptation = adapt(model, samples, args.backend, args.seed, args.jobs)
    sheet = _sheet(adaptation, "people" if names_people(samples) else "captures")
    print(sheet)
    print("In brackets: count/total; 95% Wilson interval.")
    if adaptation.objection:
        print(f"edgepad: wrote nothing: {for_terminal(adaptation.objection)}", file=sys.stderr)
        return EXIT_REFUSED
    with new_folder(args.out) as draft:
        adaptation.write(draft, for_terminal(args.out.resolve().name)[:100], model)
        (draft / "card.md").write_text(
            f"`{model.identity}`, whose terms apply, with its head refitted by `edgepad adapt` on "
            f"{live:,} live frames and {len(samples) - live:,} real attacks.\n\n"
            f"{textwrap.indent(str(sheet), '    ')}\n",
            "utf-8",
        )
    print(f"Wrote {for_terminal(str(args.out))}; use it with --model.")
    return 0


def _sheet(adaptation: Adaptation, held_out: str) -> Sheet:
    rows = [
        [f"{kind}, {'rejected' if kind == LIVE else 'let through'}", *map(str, change)]
        for kind, change in adaptation.held_out.items()
    ]
    acer = ["ACER", *map(percent, adaptation.acer)]
    return Sheet([f"Held-out {held_out}", "Before", "After"], [*rows, acer])
