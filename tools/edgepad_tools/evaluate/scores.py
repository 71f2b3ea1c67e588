"""What one system scored on each frame of a labelled set."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edgepad_tools import metrics
from edgepad_tools.evaluate.videos import Outcomes
from edgepad_tools.labelled import Sample
from edgepad_tools.metrics import Figures, Floats, Names
from edgepad_tools.names import first_spellings
from edgepad_tools.people import name_people

FIELD_THRESHOLD = 0.5
# What a set says of its frames, whether by columns or by folders.
SAMPLE_COLUMNS = ("attack", "sensor", "split", "subject")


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
    subjects: Names | None = None
    # Present where the frames themselves are at hand.
    samples: Sequence[Sample] | None = None
    # Where the scores came from, in words.
    source: str = ""
    # Each row's line, in a file that names no frames.
    lines: Sequence[int] = ()
    # The columns to break the figures down by.
    columns: dict[str, Names] = field(default_factory=dict)
    # Why a row got no response, where that is known.
    reasons: Mapping[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Of the `live` and the `attack` videos, if the set has any video.
    presentations: Mapping[str, Outcomes] | None = None

    @classmethod
    def of(
        cls, system: str, source: str, samples: Sequence[Sample], values: Floats, threshold: float
    ) -> Scores:
        samples = name_people(samples)
        return cls(
            system,
            np.array([not sample.is_live for sample in samples], bool),
            values,
            threshold,
            [sample.attack for sample in samples],
            [sample.sensor for sample in samples],
            [str(sample.path) for sample in samples],
            [sample.subject for sample in samples],
            samples,
            source,
        )

    @property
    def wrong(self) -> NDArray[np.bool_]:
        return (self.values < self.threshold) == self.is_attack

    @property
    def names_people(self) -> bool:
        return any(self.subjects or ())

    def name(self, row: int) -> str:
        return self.names[row] if self.names else f"line {self.lines[row]}"

    def explain(self, reasons: Mapping[int, str], more: str = "") -> None:
        """Keep why rows got no response, and sum it up in a note."""
        self.reasons = reasons
        if counts := Counter(reasons.values()).most_common():
            listed = ", ".join(f"{count:,} {reason}" for reason, count in counts)
            self.notes.append(f"Non-responses: {listed}.{more}")

    def take_columns(self, names: Iterable[str]) -> None:
        """From the samples, which were read with those that are not in `SAMPLE_COLUMNS`."""
        for name in names if self.samples else ():
            spell = first_spellings()
            self.columns[name] = [
                getattr(s, name) if name in SAMPLE_COLUMNS else spell((s.cells or {})[name])
                for s in self.samples or ()
            ]

    def measure(
        self,
        false_detection_rates: Sequence[float] = metrics.FALSE_DETECTION_RATES,
        fixed_apcers: Sequence[float] = metrics.FIXED_APCERS,
    ) -> Figures:
        frames = self.is_attack, self.values, self.kinds, self.sensors
        rates = false_detection_rates, fixed_apcers
        return metrics.measure(*frames, self.threshold, *rates, self.columns)


def on_field_scale(values: Floats, threshold: float) -> Floats:
    """Scores from 0 to 1 that give the same verdicts at 0.5, where other tools judge them."""
    low = np.nanmin(values, initial=min(0, np.nextafter(threshold, -np.inf)))
    high = np.nanmax(values, initial=max(1, np.nextafter(threshold, np.inf)))
    scaled = np.interp(values, (low, threshold, high), (0, FIELD_THRESHOLD, 1))
    return np.where(values < threshold, scaled.clip(max=np.nextafter(FIELD_THRESHOLD, 0)), scaled)
