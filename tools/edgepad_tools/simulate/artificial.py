"""Dolls' eyes and prostheses: a painted or moulded iris under a clear dome."""

from edgepad.decision import Iris
from edgepad_tools.simulate import glints
from edgepad_tools.simulate.canvas import POLAR_RADIUS, Canvas, Plane, above, below
from edgepad_tools.simulate.lens import halftone_screen


def fit_artificial_eye(canvas: Canvas) -> None:
    between = canvas.between
    canvas.move_pupil(Iris(*canvas.iris[:2], canvas.iris.r * between(0.22, 0.48)))
    in_socket = canvas.chance(0.5)
    white = canvas.level(1.1, 1.4) * between(0.9, 1.3) if in_socket else between(0.5, 0.95)
    ball = white * (1 + between(0, 0.05) * canvas.grain(90 * canvas.unit))
    ball *= 1 - between(0, 0.12) * canvas.rho.clip(0, 2) ** 2

    (iris,) = canvas.roll_up(canvas.iris, _painted_iris(canvas))
    if canvas.chance(0.25):
        iris *= 1 + between(0.2, 0.7) * (halftone_screen(canvas, between(3, 7) * canvas.unit) - 0.5)
    iris *= white * between(0.2, 0.8)
    pupil = below(canvas.rho, canvas.pupil.r / canvas.iris.r, between(0.01, 0.05))
    iris += (white * between(0.02, 0.22) - iris) * pupil
    ball += (iris - ball) * below(canvas.rho, 1, between(0.015, 0.1))
    if in_socket:
        canvas.paint(ball, canvas.opening * below(canvas.rho, between(1.1, 1.6), 0.2))
    else:
        holder = between(0.05, 0.7) * (1 + 0.25 * canvas.grain(80 * canvas.unit))
        canvas.image = holder + (ball - holder) * below(canvas.rho, between(1.3, 2.4), 0.05)
        canvas.move_lids(canvas.lids._replace(upper=1.3, lower=1.3))
    glints.add_glints(canvas)


def _painted_iris(canvas: Canvas) -> Plane:
    """Straight, even fibres with no crypts; or none, where the paint is clear in infrared."""
    between = canvas.between
    fibres = canvas.streaks(between(70, 330), between(1, 5))
    if canvas.chance(0.5):
        fibres = above(fibres, between(0.2, 1), 1.0) * 2.5 - 0.6
    strength = between(0, 0.03) if canvas.chance(0.15) else between(0.12, 0.45)
    fibres *= strength * below(POLAR_RADIUS, between(0.7, 1.1), 0.25)
    zone = between(-0.35, 0.45) * below(POLAR_RADIUS, between(0.5, 0.7), between(0.03, 0.25))
    rim = between(0, 0.75) * above(POLAR_RADIUS, between(0.72, 0.94), between(0.03, 0.25))
    return ((1 + fibres + zone) * (1 - rim)).clip(0.05, None)
