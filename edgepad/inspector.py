"""The second look: a wide view of one eye, which gives its true circle and how it faces."""

import math

from edgepad.crop import sample_into
from edgepad.decision import Iris
from edgepad.errors import ModelError
from edgepad.images import Grey
from edgepad.location import Lids, Location, sigmoid
from edgepad.network import Network
from edgepad.scanner import LOGIT_UNIT

# The view spans this many radii each way, and positions are given in those radii.
REACH = 2.0
# Each output, and what it is multiplied by. One int8 scale serves them all, from -2 to 2.
FIELD_UNITS = {
    "presence": LOGIT_UNIT,
    "x": 0.5,
    "y": 0.5,
    "log_r": 0.33,
    "pupil_x": 0.5,
    "pupil_y": 0.5,
    "pupil_share": 0.5,
    "upper": 1.0,
    "lower": 1.0,
    "gaze": 0.33,
    "tilt": 1.0,
    "paint": LOGIT_UNIT,
    "oddness": LOGIT_UNIT,
}


class Inspector:
    """For one thread at a time."""

    def __init__(self, network: Network) -> None:
        self._network = network
        if (size := network.run()[0].size) != len(FIELD_UNITS):
            raise ModelError(
                f"expected {len(FIELD_UNITS)} outputs of the inspector, found {size}; "
                "export the model again"
            )

    def inspect(self, pixels: Grey, guess: Iris) -> Location:
        """The eye at or near `guess`. Its `presence` says whether there is one."""
        left, top, unit = guess
        sample_into(self._network.pixels, pixels, left, top, REACH * unit)
        outputs = self._network.run()[0].ravel().tolist()
        if not math.isfinite(sum(outputs)):
            raise ModelError("the inspector gave a value that is not finite")
        presence, x, y, r, pupil_x, pupil_y, share, upper, lower, gaze, tilt, paint, oddness = map(
            float.__mul__, outputs, FIELD_UNITS.values(), strict=True
        )
        iris = Iris(left + x * unit, top + y * unit, unit * math.exp(r))
        pupil = Iris(left + pupil_x * unit, top + pupil_y * unit, max(share, 0.05) * iris.r)
        lids = Lids(upper, lower)
        return Location(
            sigmoid(presence), iris, pupil, lids, gaze, tilt, sigmoid(paint), sigmoid(oddness)
        )
