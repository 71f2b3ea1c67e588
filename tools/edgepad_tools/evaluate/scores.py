"""What one system scored on each frame of a labelled set."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edgepad_tools import metrics
from edgepad_tools.labelled import Sample
from edgepad_tools.metrics import Figures, Floats, Names

FIELD_THRESHOLD = 0.5


@dataclass
class Scores:
    system: str
    is_attack: NDArray[np.bool_]
    # High means attack; NaN is a non-response.
    values: Floats
    threshold: float = FIELD_THRESHOLD
    kinds: Names | None = None
    sensors: Names | None = None
    names: Sequence[str] | None = None
    # Present where the frames themselves are at hand.
    samples: Sequence[Sample] | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, system: str, samples: Sequence[Sample], values: Floats, threshold: float
    ) -> "Scores":
        return cls(
            system,
            np.array([not sample.is_live for sample in samples], bool),
            values,
            threshold,
            [sample.attack for sample in samples],
            [sample.sensor for sample in samples],
            [str(sample.path) for sample in samples],
            samples,
        )

    def name(self, row: int) -> str:
        return self.names[row] if self.names else f"row {row + 1}"

    def measure(
        self,
        false_detection_rates: Sequence[float] = metrics.FALSE_DETECTION_RATES,
        fixed_apcers: Sequence[float] = metrics.FIXED_APCERS,
    ) -> Figures:
        columns = self.is_attack, self.values, self.kinds, self.sensors
        return metrics.measure(*columns, self.threshold, false_detection_rates, fixed_apcers)


def on_field_scale(values: Floats, threshold: float) -> Floats:
    """Scores from 0 to 1 that give the same verdicts at 0.5, where other tools judge them."""
    low = np.nanmin(values, initial=min(0, np.nextafter(threshold, -np.inf)))
    high = np.nanmax(values, initial=max(1, np.nextafter(threshold, np.inf)))
    scaled = np.interp(values, (low, threshold, high), (0, FIELD_THRESHOLD, 1))
    return np.where(values < threshold, scaled.clip(max=np.nextafter(FIELD_THRESHOLD, 0)), scaled)
