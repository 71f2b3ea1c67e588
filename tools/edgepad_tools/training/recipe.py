"""What `edgepad train` was asked to make."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgepad.decision import ATTACK_KINDS
from edgepad.errors import EdgepadError
from edgepad.model import Backend, Crop, Input, ModelFolder
from edgepad_tools.labelled import Sample
from edgepad_tools.training.examples import CLASSES
from edgepad_tools.training.networks import (
    CLASSIFIER_CROP,
    CLASSIFIER_INPUT,
    IMAGENET_INPUT,
    IRIS_MOBILENET,
)


@dataclass(frozen=True)
class TrainingRecipe:
    """`start` is "imagenet", "scratch" or a model folder. No `locator_steps` keeps its locator."""

    name: str
    start: str | Path
    architecture: str
    attacks: str
    steps: int
    locator_steps: int
    seed: int
    backends: tuple[Backend, ...]
    leave_out_sensors: tuple[str, ...] = ()
    leave_out_kinds: tuple[str, ...] = ()
    opinion_steps: int = 0
    # Of living people. Their frames are model-labelled.
    videos: tuple[Path, ...] = ()
    rate: float | None = None
    terms: str = "those of the training frames"
    # Kinds of real attack that edgepad has no name for. Each becomes a class.
    own_kinds: tuple[str, ...] = ()
    # Whether the classifier is a pruned copy of the starting model's, which teaches it.
    prune: bool = False

    @property
    def classes(self) -> tuple[str, ...]:
        known = self.base.spec.classes if isinstance(self.start, Path) else ()
        known = known if known[: len(CLASSES)] == CLASSES else CLASSES
        return tuple(dict.fromkeys(known + self.own_kinds))

    @property
    def base(self) -> ModelFolder:
        return ModelFolder.open(self.start if isinstance(self.start, Path) else None)

    @property
    def view(self) -> tuple[Input, Crop]:
        if isinstance(self.start, Path):
            return self.base.spec.classifier.input, self.base.spec.crop
        return (
            CLASSIFIER_INPUT if self.architecture == IRIS_MOBILENET else IMAGENET_INPUT,
            CLASSIFIER_CROP,
        )

    @property
    def simulated(self) -> list[str]:
        kinds = () if self.attacks == "real" else CLASSES[1:]
        return [kind for kind in kinds if kind not in self.leave_out_kinds]

    def select(self, samples: Sequence[Sample]) -> list[Sample]:
        for sensor in set(self.leave_out_sensors) - {sample.sensor for sample in samples}:
            raise EdgepadError(f"the training frames have no sensor {sensor!r}; check its spelling")
        kept = [
            sample
            for sample in samples
            if sample.sensor not in self.leave_out_sensors
            and sample.attack not in self.leave_out_kinds
            and (sample.is_live or self.attacks != "simulated")
        ]
        if not any(sample.is_live for sample in kept):
            raise EdgepadError("no live frames are left to train on; add some under live/")
        if not self.simulated and all(sample.is_live for sample in kept):
            raise EdgepadError(
                f"there are no real attacks to train on; add some under spoof/{ATTACK_KINDS[0]}/ "
                "and the like, or use --attacks simulated"
            )
        return kept
