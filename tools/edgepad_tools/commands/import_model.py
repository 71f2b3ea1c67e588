"""`edgepad import`: a model folder from a checkpoint, or from an ONNX or TFLite classifier."""

import argparse
import dataclasses
import math
import sys
from pathlib import Path

from msgspec import structs

from edgepad.errors import EdgepadError
from edgepad.files import new_folder
from edgepad.model import BACKENDS, Crop
from edgepad.text import for_terminal
from edgepad_tools.commands.options import add_out_option, count
from edgepad_tools.importing import checking
from edgepad_tools.importing.calibration import calibration_crops
from edgepad_tools.importing.graphs import MAX_SIDE, read_graph
from edgepad_tools.labelled import is_live_label
from edgepad_tools.names import slug
from edgepad_tools.packaging.convention import PRESETS, Convention
from edgepad_tools.packaging.foreign import ForeignClassifier

# Protocol buffers, and so ONNX, stop at 2 GB.
MAX_BYTES = 2 << 30
_REQUIRED = ("classes", "score", "mean", "std", "region")
_CHECKPOINT_SIZE = 224, 224


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=".onnx, .tflite, or a torch checkpoint")
    add_out_option(parser)
    add("--quantize", type=Path, metavar="SET", help="make it int8, calibrated on a labelled set")
    add("--size", type=count, nargs=2, metavar=("W", "H"), help="if FILE has none (224 224)")
    add(
        "--architecture", metavar="NAME", help="a checkpoint's timm model (recognised if published)"
    )
    add("--backend", choices=BACKENDS, type=str.lower, help="convert a checkpoint to this alone")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--check", type=Path, metavar="SET", help="try it on these frames (--quantize's, or drawn)")
    add("--no-check", action="store_true", help="import it even if inverted, or passing everything")

    add = parser.add_argument_group("how the network was trained; a preset gives all").add_argument
    add("--preset", choices=PRESETS, type=str.lower)
    add("--classes", type=_class_name, nargs="+", metavar="NAME", help="each output, in order")
    add("--score", choices=("softmax", "sigmoid", "linear"), type=str.lower)
    add("--score-range", type=_finite, nargs=2, metavar=("LOW", "HIGH"), help="for linear (0 1)")
    add("--threshold", type=_finite, help="spoof at this score and above (0.5)")
    add("--mean", type=_finite, nargs="+", help="input is (pixel - mean) / std; pixels are 0-255")
    add("--std", type=_finite, nargs="+", help="like --mean: one value, or one a channel")
    add("--region", choices=("iris", "frame"), type=str.lower, help="what the network sees")
    add("--radii", type=_finite, help="the crop reaches this many iris radii each way (1)")
    add("--extra-pixels", type=int, metavar="N", help="and this many pixels more (0)")
    add(
        "--resize", choices=("pillow", "linear"), type=str.lower, help="linear is OpenCV's (pillow)"
    )


def run(args: argparse.Namespace) -> int:
    convention = _convention(args)
    if args.file.stat().st_size > MAX_BYTES:
        raise EdgepadError(f"{args.file} is over {MAX_BYTES >> 30} GB; give a smaller network")
    if args.size and max(args.size) > MAX_SIDE:
        raise EdgepadError(f"--size is too large; the limit is {MAX_SIDE} a side")
    with new_folder(args.out) as draft:
        if args.file.suffix.lower().lstrip(".") in BACKENDS:
            if args.architecture or args.backend:
                raise EdgepadError("--architecture and --backend are for checkpoints; drop them")
            network, shape = read_graph(args.file, args.size)
            architecture, backends = None, [network.backend]
        else:
            from edgepad_tools.importing.checkpoints import load_checkpoint

            width, height = args.size or _CHECKPOINT_SIZE
            architecture, shape, network = load_checkpoint(
                args.file, args.architecture, height, width
            )
            backends = [args.backend] if args.backend else list(BACKENDS)
        check_set = args.check or args.quantize
        examples = [] if args.no_check else checking.check_frames(check_set)
        crops = args.quantize and calibration_crops(args.quantize, convention.crop, shape)
        classifier = ForeignClassifier(network, convention, shape, architecture)
        changed = classifier.write(draft, for_terminal(args.out.resolve().name), backends, crops)
        if examples:
            figures = checking.try_model(draft, backends[0], examples)
            checking.refuse_unsafe(figures, convention, check_set)
            print(for_terminal(checking.describe(figures, check_set)))
            if doubt := checking.doubt(figures, check_set):
                print(doubt, file=sys.stderr)
    for backend, differing in changed.items():
        print(f"int8 {backend} and float differ on {differing} of {len(crops.held_out)} verdicts.")
    kind = "int8 " if changed else ""
    print(f"Wrote {for_terminal(str(args.out))}, for {kind}--backend {' or '.join(backends)}.")
    return 0


def _convention(args: argparse.Namespace) -> Convention:
    given = {name: value for name, value in vars(args).items() if value is not None}
    if args.preset:
        convention = PRESETS[args.preset]
    elif missing := [f"--{name}" for name in _REQUIRED if name not in given]:
        raise EdgepadError(
            f"a network's file does not say how it was trained; give --preset "
            f"{' or '.join(PRESETS)}, or else {', '.join(missing)}"
        )
    else:
        crop = Crop(args.region, 1.0, 0, "pillow")
        convention = Convention(args.classes, args.score, args.mean, args.std, crop)
    crop = structs.replace(
        convention.crop, **{k: given[k] for k in given.keys() & Crop.__struct_fields__}
    )
    own = {name: given[name] for name in given.keys() & vars(convention)}
    convention = dataclasses.replace(convention, crop=crop, **own)
    convention.check()
    return convention


def _class_name(text: str) -> str:
    try:
        return "live" if is_live_label(text) else "spoof"
    except ValueError:
        return slug(text)


def _finite(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return float(text)
