"""`edgepad train`: the command that builds the bundled model, on any labelled set."""

import argparse
import hashlib
import shutil
import sys
from pathlib import Path

from edgepad.decision import ATTACK_KINDS
from edgepad.errors import EdgepadError
from edgepad.model import BACKENDS, BUNDLED
from edgepad_tools.commands import options

_STARTS: dict[str, str | Path] = {"imagenet": "imagenet", "scratch": "scratch", "bundled": BUNDLED}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)
    parser.add_argument("--name", help="the model's name (that of its folder)")
    parser.add_argument(
        "--start",
        default="imagenet",
        type=lambda text: _STARTS.get(text.lower(), Path(text)),
        metavar="imagenet|scratch|bundled|DIR",
        help="ImageNet weights (the default), none, or a model folder to fine-tune",
    )
    parser.add_argument("--architecture", help="a timm network, in place of edgepad's MobileNet")
    parser.add_argument(
        "--prune",
        action="store_true",
        help="make the starting model's MobileNet faster",
    )
    parser.add_argument("--attacks", choices=("real", "simulated", "both"), default="both")
    parser.add_argument(
        "--steps", type=options.count, default=6000, help="of 32 crops each (%(default)s)"
    )
    parser.add_argument(
        "--locator-steps",
        type=options.count,
        default=0,
        metavar="STEPS",
        help="train a new locator and inspector too",
    )
    parser.add_argument(
        "--opinion-steps",
        type=options.count,
        default=0,
        metavar="STEPS",
        help="train a second opinion from DINOv2 too",
    )
    parser.add_argument(
        "--video",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="also learn from this recording of a living person",
    )
    parser.add_argument(
        "--jobs", type=options.count, default=1, help="networks to train side by side (1)"
    )
    parser.add_argument(
        "--rate",
        type=options.positive,
        help="the classifier's peak learning rate (0.002; 0.0003 to fine-tune)",
    )
    parser.add_argument(
        "--terms",
        default="those of the training frames",
        help="on which the frames may be used, to record in the model",
    )
    parser.add_argument(
        "--contact-sheet", type=Path, metavar="PNG", help="save validation eyes with their labels"
    )
    parser.add_argument("--leave-out-sensor", action="append", default=[], metavar="NAME")
    parser.add_argument("--leave-out-kind", action="append", default=[], choices=ATTACK_KINDS)
    options.add_seed_option(parser)


def run(args: argparse.Namespace) -> int:
    from edgepad_tools.training.build import build_model
    from edgepad_tools.training.networks import IRIS_MOBILENET
    from edgepad_tools.training.recipe import TrainingRecipe

    if args.architecture and isinstance(args.start, Path):
        raise EdgepadError("a model folder has its own architecture; leave out --architecture")
    out = args.out.absolute()
    recipe = TrainingRecipe(
        (args.name or out.name)[:100],
        args.start,
        args.architecture or IRIS_MOBILENET,
        args.attacks,
        args.steps,
        args.locator_steps,
        args.seed,
        tuple(dict.fromkeys(args.backend or BACKENDS)),
        tuple(args.leave_out_sensor),
        tuple(args.leave_out_kind),
        args.opinion_steps,
        tuple(args.video),
        args.rate,
        args.terms,
        prune=args.prune,
    )
    if args.contact_sheet and (
        args.contact_sheet.exists() or not args.contact_sheet.parent.is_dir()
    ):
        raise EdgepadError(
            f"cannot write {args.contact_sheet}; name a new file in a folder that exists"
        )
    training, validation = options.read_splits(args)
    # Named for the job, so that other settings or frames never resume from these checkpoints.
    job = hashlib.sha256(ascii((recipe, training)).encode()).hexdigest()[:8]
    work = out.with_name(f"{out.name}.{job}.work")
    if work.exists():
        print(f"Resuming from {work}", file=sys.stderr)
    work.mkdir(parents=True, exist_ok=True)
    try:
        print(
            build_model(training, validation, recipe, out, work, args.jobs, args.contact_sheet),
            end="",
        )
    finally:
        if (out / "model.json").exists() or not any(work.iterdir()):
            shutil.rmtree(work)
    return 0
