"""Living eyes that the training sets lack. Attacks are drawn on these too."""

import math

import cv2
import numpy as np

from edgepad.decision import Iris
from edgepad.location import Lids
from edgepad_tools.eyes import LID_CURVATURE
from edgepad_tools.simulate import glints
from edgepad_tools.simulate.canvas import POLAR_RADIUS, Canvas, above, below, blur, gamma
from edgepad_tools.simulate.eyelids import move_lids
from edgepad_tools.simulate.surroundings import press_fingers


def vary(canvas: Canvas) -> None:
    for probability, change in (
        (0.25, _other_pupil_size),
        (0.13, _wide_eyed),
        (0.08, _squint),
        (0.45, _iris_tone),
        (0.35, _light_iris),
        (0.12, _iris_marks),
        (0.18, _pupil_glow),
        (0.18, _mascara),
        (0.25, _long_lashes),
        (0.25, _side_light),
        (0.12, _skin_tone),
        (0.18, _shiny_skin),
        (0.08, clear_lens),
        (0.60, _other_lamps),
        (0.20, _tear_line),
        (0.10, _stray_light),
        (0.02, press_fingers),
    ):
        if canvas.chance(probability):
            change(canvas)


def _other_pupil_size(canvas: Canvas) -> None:
    """The iris stretches between its fixed rim and a pupil that need not be quite round."""
    pupil, iris = canvas.pupil, canvas.iris
    radius = min(max(pupil.r * canvas.between(0.6, 1.45), 0.17 * iris.r), 0.68 * iris.r)
    rim = max(0.95 * iris.r, 1.1 * pupil.r, 1.1 * radius)
    across, down = canvas.offsets(pupil._replace(r=1))
    oval = canvas.between(0.95, 1.05)
    distance = cv2.magnitude(across * oval, down / oval) + 1e-3
    slide = np.minimum(distance / radius, (rim - distance) / (rim - radius)).clip(0, None)
    stretch = 1 + (pupil.r - radius) * slide * canvas.opening / distance
    maps = pupil.x + across * stretch, pupil.y + down * stretch
    canvas.image = cv2.remap(canvas.image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    canvas.move_pupil(pupil._replace(r=radius))


def _wide_eyed(canvas: Canvas) -> None:
    upper, lower = canvas.between(0.85, 1.12), canvas.between(0.95, 1.15)
    move_lids(canvas, Lids(max(upper, canvas.lids.upper), max(lower, canvas.lids.lower)))


def _squint(canvas: Canvas) -> None:
    upper, lower = canvas.between(0.4, 0.8), canvas.between(0.6, 1.0)
    move_lids(canvas, Lids(min(upper, canvas.lids.upper), min(lower, canvas.lids.lower)))


def _iris_tone(canvas: Canvas) -> None:
    """Irises differ in how dark, and how smooth, they are against the sclera."""
    iris = below(canvas.rho, canvas.between(0.96, 1.02), canvas.between(0.1, 0.25))
    iris *= canvas.opening * below(canvas.image, 0.95, 0.1)
    tone = canvas.image
    if canvas.chance(0.3):
        smoothing = above(canvas.distance(canvas.pupil), 1.2, 0.2) * canvas.between(0.2, 0.6)
        tone = tone + (canvas.iris_level - tone) * smoothing
    canvas.paint(tone * canvas.between(0.45, 1.2), iris)


def _light_iris(canvas: Canvas) -> None:
    """Thin stroma: wavy fibres from the pupil outwards, crypts, furrows and a soft dark rim."""
    between = canvas.between
    fibres = canvas.streaks(between(50, 170), between(3, 9)) * (1 + 0.5 * canvas.streaks(14, 5))
    fibres *= below(POLAR_RADIUS, between(0.7, 0.95), 0.35)
    pattern = between(0.02, 0.13) * fibres + between(0.01, 0.06) * canvas.streaks(
        between(14, 45), 7
    )
    pattern -= between(0, 0.3) * above(canvas.streaks(between(40, 80), 9), 1.5, 0.6)
    if canvas.chance(0.4):  # strands around open lacunae
        strands = below(abs(canvas.streaks(between(30, 70), between(4, 9))), 0.2, 0.4) - 0.2
        pattern += between(0.08, 0.3) * strands * above(canvas.streaks(7, 2), 0, 1.5)
    for _ in range(canvas.rng.integers(3)):
        ring = between(0.5, 0.85) + 0.025 * canvas.streaks(between(10, 40), 1)
        band = below(abs(POLAR_RADIUS - ring), 0.035, 0.08) * (1 + 0.6 * canvas.streaks(60, 3))
        pattern += between(-0.12, 0.3) * band
    rim = between(-0.15, 0.45) * above(POLAR_RADIUS, between(0.8, 0.92), between(0.15, 0.3))
    if canvas.chance(0.25) and canvas.iris_level < 0.5:  # a pale stroma, which sets the rim off
        pale = between(0.1, 0.5) * below(POLAR_RADIUS, between(0.78, 0.9), between(0.12, 0.3))
        pattern, rim = (1 + pattern) * (1 + pale) - 1, abs(rim)
    pattern = (pattern - rim) * below(POLAR_RADIUS, 1.0, between(0.1, 0.2))
    (texture,) = canvas.roll_up(canvas.iris, pattern)
    canvas.image = canvas.image * (1 + texture * canvas.opening * (1 - canvas.in_pupil))


def _iris_marks(canvas: Canvas) -> None:
    """Freckles, pale nodules near the rim, or the pale ring of old age."""
    between = canvas.between
    if canvas.chance(0.35):
        pattern = between(0.1, 0.4) * below(abs(POLAR_RADIUS - between(0.86, 0.95)), 0.05, 0.12)
        pattern = pattern * (1 + 0.3 * canvas.streaks(5, 1))
    elif canvas.chance(0.5):
        nodules = above(canvas.streaks(between(50, 90), 14), 0.6, 1.2)
        pattern = between(0.15, 0.5) * nodules * below(abs(POLAR_RADIUS - 0.78), 0.06, 0.08)
    else:
        freckles = above(canvas.streaks(between(30, 80), between(12, 24)), between(1.4, 2), 0.7)
        pattern = between(-0.5, 0.3) * freckles * below(POLAR_RADIUS, 0.92, 0.1)
    (marks,) = canvas.roll_up(canvas.iris, pattern)
    canvas.image = canvas.image * (1 + marks * canvas.opening * (1 - canvas.in_pupil))


def _pupil_glow(canvas: Canvas) -> None:
    """A cataract or the retina lights the pupil evenly; its rim stays round and sharp."""
    glow = canvas.iris_level * canvas.between(0.15, 0.75)
    inside = below(canvas.distance(canvas.pupil), 1.15, 0.1) * canvas.opening
    canvas.paint(np.maximum(canvas.image, glow), inside)


def _mascara(canvas: Canvas) -> None:
    for height, lid, side in zip(canvas.lid_heights(), canvas.lids, (-1, 1), strict=True):
        if side == 1 and canvas.chance(0.4):
            continue
        width = canvas.between(0.06, 0.25)
        liner = below(abs(height - (lid + width + canvas.between(0, 0.08))), width, 0.12)
        lashes = above(canvas.grain(20 * canvas.unit, canvas.between(0.12, 0.25)), 0.2, 1.0)
        dark = gamma(canvas.image, 1.8) * canvas.between(0.15, 0.6)
        canvas.paint(dark, liner * (1 - canvas.between(0, 0.6) * lashes))


def _long_lashes(canvas: Canvas) -> None:
    """Lashes and hairs, in clumps, that cross the lid or the iris; a few catch the light."""
    between, lashes = canvas.between, np.zeros_like(canvas.image)
    along, sweep = np.linspace(0, 1, 6), between(-0.9, 0.9)
    for _ in range(canvas.rng.choice((2, 8, 30))):
        x, length = between(-1.3, 1.3), between(0.15, 0.6) * (1 if canvas.chance(0.4) else -1)
        y = LID_CURVATURE * x * x + canvas.tilt * x - canvas.lids.upper
        path = np.c_[x + abs(length) * (sweep + between(-0.4, 0.4)) * along**2, y + length * along]
        glints.stroke(canvas, lashes, path, between(1, 4.5), between(0.4, 1))
    lashes = blur(lashes, between(0.6, 2.2) * canvas.unit)
    # Real lashes are darker than the iris, but lighter than the pupil.
    canvas.paint(canvas.iris_level * (1.5 if canvas.chance(0.1) else between(0.1, 0.6)), lashes)


def _side_light(canvas: Canvas) -> None:
    """The cornea gathers a lamp's light on the far side of the iris, and mirrors the nose."""
    angle = canvas.between(0, math.tau)
    across, down = canvas.offsets(canvas.iris)
    side = across * math.cos(angle) + down * math.sin(angle)
    light = canvas.between(0, 0.3) * side
    light += (
        canvas.between(0, 0.35)
        * above(side, 0.6, 0.4)
        * above(canvas.grain(45 * canvas.unit), 0, 2)
    )
    canvas.image = canvas.image * (1 + light * below(canvas.rho, 0.95, 0.2) * canvas.opening)


def _skin_tone(canvas: Canvas) -> None:
    upper, lower = canvas.lid_heights()
    skin = np.maximum(above(upper, canvas.lids.upper, 0.15), above(lower, canvas.lids.lower, 0.1))
    canvas.image = canvas.image * (1 + skin * canvas.between(-0.55, 0.4))


def _shiny_skin(canvas: Canvas) -> None:
    specks = canvas.grain(max(canvas.between(2, 5) * canvas.unit, 1), canvas.between(1, 2.5))
    shine = above(specks + 0.7 * canvas.grain(50 * canvas.unit), canvas.between(1.5, 2.6), 1.5)
    upper, lower = canvas.lid_heights()
    skin = np.maximum(above(upper, canvas.lids.upper + 0.1), above(lower, canvas.lids.lower))
    canvas.image = canvas.image + shine * skin * canvas.between(0.15, 0.7)


def clear_lens(canvas: Canvas) -> None:
    x, y = canvas.iris[:2] + canvas.rng.normal(0, 0.05, 2) * canvas.iris.r
    edge = canvas.distance(Iris(float(x), float(y), canvas.iris.r * canvas.between(1.1, 1.25)))
    line = below(abs(edge - 1), 0.012, 0.025) * canvas.opening
    canvas.image = canvas.image * (1 + canvas.between(-0.18, 0.12) * line)


def _other_lamps(canvas: Canvas) -> None:
    if canvas.chance(0.85):
        glints.remove_glints(canvas)
    if canvas.chance(0.08):  # The lamp is far to one side, or its glint is polarized away.
        return
    spots = glints.lamps(canvas)
    glints.add_glints(canvas, spots)
    if canvas.chance(0.3):
        glints.add_ghosts(canvas, spots)


def _tear_line(canvas: Canvas) -> None:
    """Small glints where tears gather along a lid."""
    spots = np.zeros_like(canvas.image)
    for _ in range(canvas.rng.integers(1, 5)):
        lid = canvas.lids.lower if canvas.chance(0.7) else -canvas.lids.upper
        x = canvas.between(-0.5, 0.5)
        y = lid - math.copysign(LID_CURVATURE * x * x, lid) + canvas.tilt * x
        points = np.array([[x, y], [x + canvas.between(0, 0.06), y]])
        glints.stroke(canvas, spots, points, canvas.between(1.5, 4))
    glints.add_glints(canvas, spots)


def _stray_light(canvas: Canvas) -> None:
    """A wet cornea also mirrors windows and room lamps, and focuses a soft arc on the iris."""
    between, spots = canvas.between, np.zeros_like(canvas.image)
    if canvas.chance(0.4):
        curve = glints.arc(between(0.55, 0.9), between(0, math.tau), between(0.2, 0.9))
        glints.stroke(canvas, spots, curve, between(2, 7), between(0.15, 0.6) * canvas.iris_level)
        canvas.image = canvas.image + blur(spots, between(1.2, 3) * canvas.unit) * canvas.opening
        return
    for _ in range(canvas.rng.integers(1, 4)):
        place = glints.arc(between(0.3, 1.2), between(0, math.tau), 0.01)
        glints.stroke(canvas, spots, place, between(2, 9), between(0.15, 1))
    glints.add_glints(canvas, spots * canvas.opening)
