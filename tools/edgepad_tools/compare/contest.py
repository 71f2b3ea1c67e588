"""Trains and measures each method that has no result yet for these conditions."""

import hashlib
import importlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from edgepad.backends import Runtime
from edgepad.classifier import Classifier
from edgepad.errors import EdgepadError
from edgepad.files import new_folder, write_atomically
from edgepad.locator import Locator
from edgepad.model import Backend, ModelFolder
from edgepad.network import open_network
from edgepad_tools.compare.catalogue import METHODS
from edgepad_tools.compare.results import Result, load_result, measure_method
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.compare.trial import Trial
from edgepad_tools.examples import Examples
from edgepad_tools.eyes import EyeImage
from edgepad_tools.labelled import Sample

_TIMED = 20


@dataclass(frozen=True)
class Contest:
    splits: Mapping[str, Sequence[Sample]]
    trial: Trial
    locator: Locator
    folder: Path
    cpu_seconds: float
    max_frames: int
    imagenet: bool
    seed: int
    epochs: int = 1
    # Its frames of `train` and `val` are for the methods that ask for them alone.
    new_camera: str | None = None

    @property
    def conditions(self) -> str:
        learnt = [
            (s.path.name, s.is_live) for split in ("train", "val") for s in self.splits[split]
        ]
        budget = self.cpu_seconds, self.max_frames, self.epochs
        settings = *budget, self.imagenet, self.seed, self.new_camera
        return hashlib.sha256(repr((learnt, settings, self.trial.digest)).encode()).hexdigest()

    def measure_model(self, name: str, model: ModelFolder) -> Result:
        """A finished model's classifier, on the same circles and with no gates."""
        spec = model.spec
        backend = "onnx" if "onnx" in spec.classifier.files else "tflite"
        classifier = Classifier(open_network(model, spec.classifier, Runtime(backend)), spec)

        def score(eye: EyeImage) -> float:
            classifier.crop(eye.pixels, eye.iris)
            return classifier.read().score

        size = len(model.read(spec.classifier.files[backend]))  # type: ignore[index]
        result = measure_method(name, self.conditions, Trained(score, size), self.trial.examples)
        return replace(result, start="as given", threshold=spec.threshold)

    def run(self, name: str, exports: Sequence[Backend] = ()) -> Result:
        """With `exports`, a method that is one network also becomes the model folder `name`."""
        out, title = self.folder / name, f"{name}-{self.conditions[:8]}"
        to_export = exports and METHODS[name].exports
        if to_export and out.exists():
            if ModelFolder.open(out).spec.name != title:
                raise EdgepadError(f"{out} is from another comparison; move it, or change --out")
            to_export = False
        if (kept := load_result(self.folder, name, self.conditions)) and not to_export:
            return kept
        self._inherit_checkpoint(name)
        module, function = METHODS[name].trainer.split(":")
        train = getattr(importlib.import_module(f"{__package__}.methods.{module}"), function)
        training = Training(
            *self._examples(is_new=False),
            self.cpu_seconds,
            self.max_frames,
            self.imagenet,
            self.seed,
            self.epochs,
            self._examples(is_new=True) if METHODS[name].needs_new_camera else None,
            self._checkpoints(name),
        )
        _seed_torch(self.seed)
        trained, tally = train(training), training.tally
        if training.failures:
            # Not kept, so that the next run tries again.
            timed = measure_method(name, self.conditions, trained, self.trial.examples[:_TIMED])
            return replace(timed, start="failed", scores=[], failure=training.failures[0])
        result = replace(
            measure_method(name, self.conditions, trained, self.trial.examples),
            start=training.starts[0] if training.starts else "scratch",
            is_level=not tally["cut short"] if tally["level"] or tally["cut short"] else None,
            frames_read=tally["frames"],
        )
        result.save(self.folder)
        if to_export:
            with new_folder(out) as draft:
                trained.classifier.write(draft, title, exports)
        return result

    def remove_checkpoints(self, name: str) -> None:
        for path in self.folder.glob(f"{self._checkpoint_stem(name)}.*.checkpoint"):
            path.unlink(missing_ok=True)

    def _inherit_checkpoint(self, name: str) -> None:
        if earlier := METHODS[name].continues:
            theirs, own = (next(self._checkpoints(method)) for method in (earlier, name))
            if theirs.exists() and not own.exists():
                write_atomically(own, theirs.read_bytes())

    def _checkpoints(self, name: str) -> Iterator[Path]:
        stem = self._checkpoint_stem(name)
        return (self.folder / f"{stem}.{number}.checkpoint" for number in count(1))

    def _checkpoint_stem(self, name: str) -> str:
        return f"{name}-{self.conditions[:8]}"

    def _examples(self, is_new: bool) -> tuple[Examples, Examples]:
        def of(split: str) -> Examples:
            new = self.new_camera
            samples = [s for s in self.splits[split] if not new or (s.sensor == new) == is_new]
            return Examples(samples, self.locator, self.seed)

        return of("train"), of("val")


def _seed_torch(seed: int) -> None:
    # Imported here, so that a table from kept results is quick.
    import torch

    torch.manual_seed(seed)
