"""`edgepad export`: quantize a model folder's float classifier again, on your own frames."""

import argparse

from edgepad.errors import EdgepadError
from edgepad.files import new_folder
from edgepad.model import BACKENDS, ModelFolder
from edgepad_tools.commands import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_build_options(parser)
    options.add_source_option(parser)


def run(args: argparse.Namespace) -> int:
    from edgepad_tools.examples import validation_examples
    from edgepad_tools.eyes import load_eyes
    from edgepad_tools.packaging.folder import descended, write_model
    from edgepad_tools.packaging.graphs import float_weights
    from edgepad_tools.packaging.quantize import CALIBRATION_FRAMES
    from edgepad_tools.training.examples import CLASSES, ExampleMaker
    from edgepad_tools.training.int8 import int8_classifier
    from edgepad_tools.training.networks import load_classifier

    source = ModelFolder.open(args.model)
    spec, network = source.spec, load_classifier(source)
    training, validation = options.read_splits(args)
    spaced = training[:: len(training) // (2 * CALIBRATION_FRAMES) + 1]
    eyes = list(load_eyes(spaced, source.path))
    cases = validation_examples(list(load_eyes(validation, source.path)))
    if not cases or not any(sample.is_live for sample, _ in eyes):
        raise EdgepadError("no live iris was found; give near-infrared pictures of living eyes")
    maker = ExampleMaker(eyes, CLASSES[1:], spec.classifier.input, spec.crop)
    ranges = list(maker.make(CALIBRATION_FRAMES, seed=0).crops)
    graphs, changed = int8_classifier(spec, network, ranges, cases, args.backend or BACKENDS)
    spec = descended(spec, source, "quantized again")
    with new_folder(args.out) as draft:
        write_model(draft, spec, source, classifier=graphs, weights=float_weights(network))
    for backend, count in changed.items():
        print(f"{backend}: int8 changed {count} of {len(cases):,} validation verdicts")
    return 0
