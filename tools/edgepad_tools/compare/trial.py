"""The frames on which every method is measured."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from edgepad.decision import Iris
from edgepad.errors import EdgepadError
from edgepad.files import write_atomically
from edgepad.location import Lids
from edgepad.locator import Locator
from edgepad_tools.examples import Example, Examples, as_taken, located
from edgepad_tools.eyes import EyeImage, read_named
from edgepad_tools.labelled import Sample

SIMULATED = "simulated"
# The frames wait in memory. A larger split is thinned evenly.
MAX_FRAMES = 5000


@dataclass(frozen=True)
class Trial:
    """Each example belongs to the group at the same place: `simulated`, or real ones by split."""

    groups: list[str]
    examples: list[Example]

    @classmethod
    def build(
        cls, splits: Mapping[str, Sequence[Sample]], simulated: int, locator: Locator, seed: int
    ) -> Self:
        drawn = Examples([sample for sample in splits["test"] if sample.is_live], locator, seed)
        groups, examples = [SIMULATED] * simulated, [drawn[index] for index in range(simulated)]
        for split in ("test", "field", "wild"):
            samples = splits.get(split, ())
            for sample in samples[:: -(-len(samples) // MAX_FRAMES) or 1]:
                groups.append(f"real {split}")
                examples.append(as_taken(sample, located(read_named(sample.path), locator)))
        return cls(groups, examples)

    @property
    def kinds(self) -> list[str]:
        return [example.kind for example in self.examples]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.groups, self.kinds)).encode())
        for eye, _, _ in self.examples:
            digest.update(eye.pixels.tobytes() + np.array(eye.iris).tobytes())
        return digest.hexdigest()

    def save(self, path: Path) -> None:
        """Readable by the owner alone: these are people's eyes."""
        content = io.BytesIO()
        np.savez(
            content,
            *(eye.pixels for eye, _, _ in self.examples),
            groups=self.groups,
            kinds=self.kinds,
            places=[(*eye.iris, *eye.pupil, *eye.lids) for eye, _, _ in self.examples],
        )
        write_atomically(path, content.getvalue(), 0o600)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path) as saved:
                eyes = [
                    EyeImage(saved[f"arr_{at}"], Iris(*row[:3]), Iris(*row[3:6]), Lids(*row[6:]))
                    for at, row in enumerate(saved["places"].tolist())
                ]
                return cls(
                    saved["groups"].tolist(),
                    [*map(Example, eyes, saved["kinds"].tolist(), strict=True)],
                )
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise EdgepadError(f"cannot read {path} ({error}); remove it") from error
