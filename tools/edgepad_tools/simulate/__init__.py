"""Attacks simulated on real live frames, as an unknown camera would see them."""

from collections.abc import Callable

from numpy.random import Generator

from edgepad_tools.eyes import EyeImage
from edgepad_tools.simulate.artificial import fit_artificial_eye
from edgepad_tools.simulate.cadaver import make_cadaver
from edgepad_tools.simulate.camera import photograph, to_pixels
from edgepad_tools.simulate.canvas import Canvas
from edgepad_tools.simulate.flat import print_on_paper, show_on_display
from edgepad_tools.simulate.gaze import turn_away
from edgepad_tools.simulate.lens import wear_lens
from edgepad_tools.simulate.living import vary
from edgepad_tools.simulate.oddities import make_oddity
from edgepad_tools.simulate.surroundings import wear_glasses

ATTACKS: dict[str, Callable[[Canvas], None]] = {
    "print": print_on_paper,
    "textured-lens": wear_lens,
    "display": show_on_display,
    "artificial-eye": fit_artificial_eye,
    "cadaver": make_cadaver,
    "unknown": make_oddity,
}

# Iris radii each way: the widest crop, with room for a misplaced circle.
PATCH_REACH = 1.8
_OFF_AXIS_SHARE = 0.2
# Attacks get glasses too, or glasses would hide them.
_GLASSES_SHARE = {True: 0.2, False: 0.1}
_MAX_RADIUS = 135


def simulate(
    eye: EyeImage, kind: str, rng: Generator, *, whole_frame: bool = False, camera: bool = True
) -> EyeImage:
    """`kind` is "live" or one of `ATTACKS`. Gives a patch around the iris, or the whole frame.

    With `camera` false, the result keeps the tone and focus of the camera that took `eye`.
    """
    canvas = draw(eye, kind, rng, None if whole_frame else PATCH_REACH, varied=camera)
    pixels = photograph(canvas, harsh=False)[0] if camera else to_pixels(canvas.image)
    return EyeImage(pixels, canvas.iris, canvas.pupil, canvas.lids)


def draw(eye: EyeImage, kind: str, rng: Generator, reach: float | None, varied: bool) -> Canvas:
    """The scene in front of the camera."""
    radius = eye.iris.r * (rng.uniform(0.75, 1.2) if varied and reach else 1)
    if varied and reach and rng.random() < 0.15:  # Far away, or a soft eye on a finer sensor.
        radius = rng.uniform(34, 70) if radius > 70 else rng.uniform(70, 120)
    canvas = Canvas(eye, min(max(radius, 16), _MAX_RADIUS), reach, rng)
    if varied:
        vary(canvas)
    if kind != "live":
        ATTACKS[kind](canvas)
    if varied and canvas.chance(_OFF_AXIS_SHARE):
        turn_away(canvas)
    if varied and canvas.chance(_GLASSES_SHARE[kind == "live"]):
        wear_glasses(canvas)
    return canvas
