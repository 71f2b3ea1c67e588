"""Finds every iris in a frame, and checks each circle before it is trusted."""

import math
from collections.abc import Iterable

from edgepad.backends import Runtime
from edgepad.decision import Iris
from edgepad.images import Grey
from edgepad.inspector import Inspector
from edgepad.location import Lids, Location
from edgepad.model import Gates, ModelFolder
from edgepad.network import Network, open_network
from edgepad.scanner import Scanner, Window

# More than a group portrait holds. The search stops one past it.
MAX_EYES = 16
# A circle is true once a look at it moves it by less than this many radii.
_SETTLED = 0.14
# An iris of fewer pixels than this, in a thumbnail of the frame, must settle twice as closely.
_ROUGH_RADIUS = 16
_MAX_LOOKS = 6
# An inspector has the last word, so the first look may pass on what it doubts.
_WORTH_INSPECTING = 0.1
# Beside a lone eye, what the inspector refuses may yet be a washed-out print: if it is large
# enough, and its surroundings are an attack's. Chosen on `train` and `val`.
_FAINT_PRESENCE, _FAINT_ODDNESS, _FAINT_SIZE = 0.05, 0.5, 0.5
# In square radii. A wider scene has too many faint traces for one to mean anything.
_CLOSE_UP = 120
# With no inspector, an iris of fewer thumbnail pixels than this is looked at again, closer.
_COARSE_RADIUS = 12
_CLOSER_RADIUS = 22
# Two locators mean the same iris if x, y and r together differ by less than this many radii.
_AGREED = 0.35


class Locator:
    """For one thread at a time."""

    def __init__(self, scanner: Network, inspector: Network | None, gates: Gates) -> None:
        self._min_presence, self._max_gaze = gates.min_presence, gates.max_gaze
        self._inspector = inspector and Inspector(inspector)
        self._scanner = Scanner(
            scanner,
            max(gates.min_radius / gates.min_scanned_radius, 1),
            _WORTH_INSPECTING if inspector else gates.min_presence,
        )

    @classmethod
    def open(cls, folder: ModelFolder, runtime: Runtime) -> Locator:
        spec = folder.spec
        inspector = open_network(folder, spec.inspector, runtime) if spec.inspector else None
        return cls(open_network(folder, spec.locator, runtime), inspector, spec.gates)

    def find(self, pixels: Grey) -> list[Location]:
        """Each eye once, from left to right."""
        eyes, refused = self._confirm_each(pixels, self._scanner.scan(pixels))
        if 1 < len(eyes) <= MAX_EYES:  # A doubtful one must at least be round.
            refused += [e for e in eyes if e.gaze > self._max_gaze and e.is_doubtful_among(eyes)]
            eyes = [eye for eye in eyes if eye not in refused]
        if refused and len(eyes) == 1 and pixels.size <= _CLOSE_UP * eyes[0].iris.r ** 2:
            return _with_faint_attack(eyes[0], refused)
        return eyes

    def follow(self, pixels: Grey, eyes: list[Location]) -> list[Location] | None:
        """Where eyes of an earlier frame are now. None if that takes a new search."""
        followed = self._confirm_each(pixels, eyes)[0] if self._inspector else []
        return followed if len(followed) == len(eyes) else None

    def locate(self, pixels: Grey) -> Location | None:
        """The clearest eye, for a frame that is known to show one."""
        return max(self.find(pixels), key=lambda eye: eye.presence, default=None)

    def confirm(self, pixels: Grey, circle: Iris) -> Location | None:
        """The eye in somebody else's circle, as this locator sees it. None if no iris is there."""
        (height, width), (x, y, r) = pixels.shape, circle
        if not (0 <= x <= width and 0 <= y <= height and 1 <= r <= max(height, width)):
            return None
        if self._inspector:
            eyes, _ = self._confirm_each(pixels, [Location(0.0, circle, circle, Lids(1.0, 1.0))])
        else:
            eyes = [*self.find(pixels), *self._scan_around(pixels, circle)]
        return next((eye for eye in eyes if _is_near(eye.iris, circle, _AGREED)), None)

    def _confirm_each(
        self, pixels: Grey, guesses: Iterable[Location]
    ) -> tuple[list[Location], list[Location]]:
        """The eyes, and the last look at each guess that was refused."""
        eyes: list[Location] = []
        refused: list[Location] = []
        for guess in guesses:
            if any(map(guess.overlaps, eyes)):
                continue
            eye = self._confirm(pixels, guess)
            if eye and eye.presence < self._min_presence:
                refused.append(eye)
            elif eye and not any(map(eye.overlaps, eyes)):
                eyes.append(eye)
                if len(eyes) > MAX_EYES:
                    break
        return sorted(eyes, key=lambda eye: eye.iris), refused

    def _confirm(self, pixels: Grey, eye: Location) -> Location | None:
        if not self._inspector:
            return self._look_closer(pixels, eye)
        needed = _SETTLED / 2 if self._scanned_radius(pixels, eye) < _ROUGH_RADIUS else _SETTLED
        # A later look may mend a circle, but must not lose an attack beside a living eye.
        kept = None
        for _ in range(_MAX_LOOKS):
            guess, eye = eye.iris, self._inspector.inspect(pixels, eye.iris)
            if eye.presence < self._min_presence:
                return kept or eye
            if _is_near(eye.iris, guess, needed):
                return eye
            if _is_near(eye.iris, guess, _SETTLED):
                kept = eye
        return kept or eye._replace(settled=False)

    def _scanned_radius(self, pixels: Grey, eye: Location) -> float:
        (rows, columns), (height, width) = self._scanner.shape, pixels.shape
        return eye.iris.r * min(rows / height, columns / width)

    def _look_closer(self, pixels: Grey, eye: Location) -> Location | None:
        if self._scanned_radius(pixels, eye) >= _COARSE_RADIUS:
            return eye
        return next(filter(eye.overlaps, self._scan_around(pixels, eye.iris)), None)

    def _scan_around(self, pixels: Grey, circle: Iris) -> Iterable[Location]:
        x, y, r = circle
        height, width = (math.ceil(side * r / _CLOSER_RADIUS) for side in self._scanner.shape)
        left = max(min(int(x) - width // 2, pixels.shape[1] - width), 0)
        top = max(min(int(y) - height // 2, pixels.shape[0] - height), 0)
        return self._scanner.scan_window(pixels, Window(left, top, left + width, top + height))


def _with_faint_attack(eye: Location, refused: list[Location]) -> list[Location]:
    """Add the likeliest of the refused, if any may be an attack, as an eye that can't be judged."""
    faint = [
        look._replace(settled=False)
        for look in refused
        if look.presence >= _FAINT_PRESENCE
        and look.oddness >= _FAINT_ODDNESS
        and look.iris.r >= _FAINT_SIZE * eye.iris.r
        and not look.overlaps(eye)
    ]
    likeliest = sorted(faint, key=lambda look: look.presence)[-1:]
    return sorted([eye, *likeliest], key=lambda look: look.iris)


def _is_near(found: Iris, guess: Iris, radii: float) -> bool:
    return math.dist(found, guess) < radii * found.r
