"""`edgepad export`: quantize a model folder's float classifier again, on your own frames."""

import argparse
from pathlib import Path

from edgepad.errors import EdgepadError
from edgepad.files import new_folder
from edgepad.model import BACKENDS, ModelFolder
from edgepad_tools.commands.train import add_data_options, read_splits


def configure(parser: argparse.ArgumentParser) -> None:
    add_data_options(parser)
    parser.add_argument(
        "--model", type=Path, metavar="DIR", help="a model folder (the bundled one)"
    )


def run(args: argparse.Namespace) -> int:
    from edgepad_tools.eyes import load_eyes
    from edgepad_tools.packaging.folder import copy_network
    from edgepad_tools.packaging.model import CALIBRATION_FRAMES, write_classifier
    from edgepad_tools.training.examples import CLASSES, ExampleMaker
    from edgepad_tools.training.networks import load_classifier
    from edgepad_tools.training.validation import validation_cases

    source = ModelFolder.open(args.model)
    spec, network = source.spec, load_classifier(source)
    training, validation = read_splits(args)
    spaced = training[:: len(training) // (2 * CALIBRATION_FRAMES) + 1]
    eyes = list(load_eyes(spaced, source.path))
    cases = validation_cases(list(load_eyes(validation, source.path)))
    if not cases or not any(sample.is_live for sample, _ in eyes):
        raise EdgepadError("no live iris was found; give near-infrared pictures of living eyes")
    maker = ExampleMaker(eyes, CLASSES[1:], spec.classifier.input, spec.crop)
    calibration = list(maker.make(CALIBRATION_FRAMES, seed=0).crops)
    with new_folder(args.out) as draft:
        copy_network(draft, source, spec.locator)
        changed = write_classifier(
            draft,
            spec,
            network,
            calibration,
            [case.eye for case in cases],
            args.backend or BACKENDS,
        )
    for backend, count in changed.items():
        print(f"{backend}: int8 changed {count} of {len(cases):,} validation verdicts")
    return 0
