"""`edgepad compare`: train the published methods on one set, and rank them."""

import argparse
import sys
from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad.model import BACKENDS, ModelFolder
from edgepad.text import for_terminal
from edgepad_tools.commands import options
from edgepad_tools.compare.catalogue import METHODS

KEPT_FRAMES = "frames.npz"
# Crops that are read again wait in memory, 50 KB each.
_MAX_CACHED_FRAMES = 100_000
_WEIGHTS_FIX = "Put them in the Hugging Face cache, or start every method with --from-scratch."


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("set", nargs="?", type=Path, metavar="SET", help="class folders, or a CSV list of frames")
    add("--list", action="store_true", help="name the methods")
    add("--out", type=Path, metavar="DIR", help="where results are kept; a rerun resumes")
    options.add_root_option(parser)
    add(
        "--method",
        action="append",
        choices=METHODS,
        type=str.lower,
        metavar="NAME",
        help="may be repeated (all)",
    )
    options.add_models_option(parser)
    budget = "each method's training ends after this many"
    add("--cpu-seconds", type=options.positive, default=600.0, help=f"{budget} (600)")
    add("--max-frames", type=options.count, default=100_000, help=f"or {budget} (100,000)")
    add("--epochs", type=options.count, default=1, help="passes of a network over its frames (1)")
    add("--new-camera", metavar="SENSOR", help="leave it out of training, and measure on it")
    add("--simulated", type=options.count, default=1000, help="frames to simulate for measuring")
    add("--from-scratch", action="store_true", help="download no ImageNet weights")
    options.add_seed_option(parser)
    add(
        "--export",
        nargs="*",
        choices=BACKENDS,
        metavar="BACKEND",
        help="write DIR/NAME, a model folder, for each method that is one network (both back ends)",
    )
    add(
        "--keep-frames",
        action="store_true",
        help=f"store the frames that are measured on as DIR/{KEPT_FRAMES}, or use those stored",
    )


def run(args: argparse.Namespace) -> int:
    if args.list:
        for name, entry in METHODS.items():
            print(f"{name:<17}{entry.summary}{'; exports' * entry.exports}")
        return 0
    if not (args.set and args.out):
        raise EdgepadError("give a labelled set and --out DIR, or --list")
    return _compare(args)


def _method_names(args: argparse.Namespace) -> list[str]:
    usable = [
        name for name, entry in METHODS.items() if args.new_camera or not entry.needs_new_camera
    ]
    for name in set(args.method or ()) - set(usable):
        raise EdgepadError(f"{name} learns from a camera that the others lack; give --new-camera")
    return list(dict.fromkeys(args.method or usable))


def _compare(args: argparse.Namespace) -> int:
    from edgepad_tools.compare.contest import Contest
    from edgepad_tools.compare.table import markdown
    from edgepad_tools.compare.training import MIN_FRAMES
    from edgepad_tools.compare.trial import MAX_FRAMES, Trial
    from edgepad_tools.eyes import open_locator
    from edgepad_tools.labelled import read_labelled
    from edgepad_tools.splits import split_by_person

    if args.max_frames < MIN_FRAMES or not 10 <= args.simulated <= MAX_FRAMES:
        raise EdgepadError(
            f"give --max-frames of {MIN_FRAMES} or more, and --simulated of 10 to {MAX_FRAMES:,}"
        )
    if args.epochs > 1 and args.max_frames > _MAX_CACHED_FRAMES:
        raise EdgepadError(f"with --epochs, give --max-frames of {_MAX_CACHED_FRAMES:,} or fewer")
    names = _method_names(args)
    models = [(path, ModelFolder.open(path)) for path in args.model or [None]]
    splits = split_by_person(read_labelled(args.set, None, args.root))
    if camera := args.new_camera:
        for split in ("train", "val", "test"):
            if {s.sensor == camera for s in splits[split] if s.is_live} != {True, False}:
                raise EdgepadError(
                    f"`{split}` needs live frames of the sensor {camera!r} and of another; "
                    "check its spelling, or leave out --new-camera"
                )
        splits["test"] = [sample for sample in splits["test"] if sample.sensor == camera]
    locator, kept = open_locator(), args.out / KEPT_FRAMES
    args.out.mkdir(parents=True, exist_ok=True)
    if args.keep_frames and kept.exists():
        trial = Trial.load(kept)
    else:
        trial = Trial.build(splits, args.simulated, locator, args.seed)
        if args.keep_frames:
            trial.save(kept)
    settings = args.cpu_seconds, args.max_frames, not args.from_scratch, args.seed, args.epochs
    contest = Contest(splits, trial, locator, args.out, *settings, camera)

    results = [contest.measure_model(m.spec.name if p else options.BUNDLED, m) for p, m in models]
    exports = BACKENDS if args.export == [] else args.export or ()
    for number, name in enumerate(names, 1):
        print(f"{number}/{len(names)} {name}", file=sys.stderr)
        results.append(contest.run(name, exports))
        if failure := results[-1].failure:
            print(for_terminal(f"{name} failed: {failure}. {_WEIGHTS_FIX}"), file=sys.stderr)
    for result in results[len(models) :]:  # Not sooner: one method may go on from another's.
        if not result.failure:
            contest.remove_checkpoints(result.name)
    print(markdown(results, trial))
    return int(any(result.failure for result in results))
