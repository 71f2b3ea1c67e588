"""An eye being drawn on, with coordinates in iris radii, and the noise that simulators share."""

import math
from functools import cache, cached_property
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edgepad.decision import Iris
from edgepad.location import Lids
from edgepad_tools.eyes import LID_CURVATURE, EyeImage

Plane = NDArray[Any]  # float32, where 1 is white

MAX_SIDE = 1280
# Patterns are drawn unrolled: a row for each angle, and radius along the columns.
POLAR_SHAPE = (384, 80)
POLAR_REACH = 1.25
POLAR_RADIUS = np.linspace(0, POLAR_REACH, POLAR_SHAPE[1], dtype=np.float32)[None]


class Canvas:
    """A window on an eye, scaled, tilted and perhaps mirrored."""

    def __init__(self, eye: EyeImage, radius: float, reach: float | None, rng: Generator) -> None:
        """The window spans `reach` iris radii each way; None takes the whole frame."""
        self.rng = rng
        scale = radius / eye.iris.r
        if reach is None:
            scale = min(scale, MAX_SIDE / max(eye.pixels.shape))
            height, width = (max(round(side * scale), 8) for side in eye.pixels.shape)
            x, y, mirror, self.tilt = eye.iris.x * scale, eye.iris.y * scale, 1, 0.0
        else:
            height = width = 2 * round(reach * radius)
            x = y = width / 2
            mirror, self.tilt = (
                int(rng.choice((-1, 1))),
                rng.normal(0, 0.15 if rng.random() < 0.85 else 0.35),
            )
        cos, sin = scale * math.cos(self.tilt), scale * math.sin(self.tilt)
        linear = np.array([[mirror * cos, -sin], [mirror * sin, cos]])
        matrix = np.c_[linear, (x, y) - linear @ eye.iris[:2]]

        def warp(pixels: Plane) -> Plane:
            warped = cv2.warpAffine(
                pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE
            )
            return np.multiply(warped, np.float32(1 / 255), dtype=np.float32)

        self.image = warp(eye.pixels)
        self._mask = None if eye.mask is None else warp(eye.mask)
        self.iris = Iris(x, y, eye.iris.r * scale)
        pupil_x, pupil_y = (matrix @ (*eye.pupil[:2], 1)).tolist()
        self.pupil = Iris(pupil_x, pupil_y, eye.pupil.r * scale)
        self.lids = eye.lids if math.isfinite(sum(eye.lids)) else Lids(0.7, 0.9)
        self.gaze = eye.gaze
        # One pixel of a frame whose iris has a radius of 100.
        self.unit = self.iris.r / 100
        # The coarser of the source's pixels and the canvas's, in those units.
        self.pixel_size = 100 / min(eye.iris.r, self.iris.r)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def offsets(self, circle: Iris) -> tuple[Plane, Plane]:
        """Each pixel's place from the circle's centre, in its radii."""
        across, down = self._axes(circle)
        return across.repeat(down.size, 0), down.repeat(across.size, 1)

    def _axes(self, circle: Iris) -> tuple[Plane, Plane]:
        height, width = self.image.shape
        across = (np.arange(width, dtype=np.float32) - circle.x) / circle.r
        down = (np.arange(height, dtype=np.float32) - circle.y) / circle.r
        return across[None], down[:, None]

    def distance(self, circle: Iris) -> Plane:
        across, down = self._axes(circle)
        return np.sqrt(across**2 + down**2)

    @cached_property
    def rho(self) -> Plane:
        return self.distance(self.iris)

    @cached_property
    def in_pupil(self) -> Plane:
        return below(self.distance(self.pupil), 1.0, 0.08)

    def lid_heights(self) -> tuple[Plane, Plane]:
        """For each pixel, the upper and the lower lid's height that would pass through it."""
        across, down = self._axes(self.iris)
        droop, slope = LID_CURVATURE * across**2, self.tilt * across
        return droop + slope - down, droop - slope + down

    @cached_property
    def opening(self) -> Plane:
        """1 on the eyeball, 0 on lids and lashes."""
        upper, lower = self.lid_heights()
        opening = below(upper, self.lids.upper, 0.07) * below(lower, self.lids.lower, 0.05)
        if self._mask is not None:
            unmasked = np.maximum(above(self.rho, 0.9, 0.05), below(self.distance(self.pupil), 1.2))
            opening *= blur(np.maximum(self._mask, unmasked), 1.2 * self.unit)
        return opening

    def move_lids(self, lids: Lids) -> None:
        self.lids, self._mask = lids, None
        self.__dict__.pop("opening", None)

    def move_pupil(self, pupil: Iris) -> None:
        self.pupil = pupil
        self.__dict__.pop("in_pupil", None)

    def level(self, low: float, high: float) -> float:
        """The median grey of the open eye between two distances from the iris centre."""
        coarse = np.s_[::5, ::5]
        ring = (self.rho[coarse] > low) & (self.rho[coarse] < high) & (self.opening[coarse] > 0.5)
        return float(np.median(self.image[coarse][ring] if ring.any() else self.image[coarse]))

    @property
    def iris_level(self) -> float:
        return max(self.level(self.pupil.r / self.iris.r + 0.08, 0.92), 0.04)

    @property
    def pupil_level(self) -> float:
        inside = self.image[::3, ::3][self.in_pupil[::3, ::3] > 0.9]
        return float(np.sort(inside)[inside.size // 3]) if inside.size else 0.05

    def paint(self, colour: Plane | float, alpha: Plane) -> None:
        self.image = self.image + (colour - self.image) * alpha

    def roll_up(self, circle: Iris, *patterns: Plane) -> list[Plane]:
        """Wrap unrolled patterns around a circle. Their last column extends outwards."""
        radius, angle = cv2.cartToPolar(*self.offsets(circle))
        radius *= (POLAR_SHAPE[1] - 1) / POLAR_REACH
        angle *= (POLAR_SHAPE[0] - 1) / math.tau
        return [
            cv2.remap(
                np.ascontiguousarray(np.broadcast_to(pattern, POLAR_SHAPE), np.float32),
                radius,
                angle,
                cv2.INTER_LINEAR,
                borderMode=cv2.BORDER_REPLICATE,
            )
            for pattern in patterns
        ]

    def grain(self, size: float = 1.0, stretch: float = 1.0) -> Plane:
        """Noise of about unit deviation, in blobs `size` high and `stretch` times as wide."""
        height, width = self.image.shape
        return noise(self.rng, (height, width), height / size, width / size / stretch)

    def streaks(self, around: float, along: float) -> Plane:
        """Unrolled noise with so many blobs around the iris and along its radius."""
        pattern = noise(self.rng, POLAR_SHAPE, around, along)
        seam = np.linspace(0.5, 0, 12, dtype=np.float32)[:, None]
        head, tail = pattern[:12].copy(), pattern[:-13:-1].copy()
        pattern[:12] += (tail - head) * seam
        pattern[:-13:-1] += (head - tail) * seam
        return pattern


def noise(rng: Generator, shape: tuple[int, int], rows: float, columns: float) -> Plane:
    """Smooth noise with so many independent rows and columns."""
    bank = _noise_bank()
    height, width = (min(max(round(count), 1), MAX_SIDE) for count in (rows, columns))
    top, left = rng.integers(len(bank) - height), rng.integers(len(bank) - width)
    cut = bank[top : top + height, left : left + width]
    if cut.shape == shape:
        return cut.copy()
    if shape[0] > 8 * height and shape[1] > 8 * width:  # Round off the corners of large blobs.
        cut = cv2.resize(cut, (4 * width, 4 * height), interpolation=cv2.INTER_CUBIC)
    return cv2.resize(cut, shape[::-1])


@cache
def _noise_bank() -> Plane:
    # Cutting noise from a fixed sheet is ten times faster than drawing it afresh.
    return np.random.default_rng(0).standard_normal((MAX_SIDE + 256,) * 2, dtype=np.float32)


def above(values: Plane, edge: Plane | float, softness: float = 0.03) -> Plane:
    """A soft step from 0 to 1."""
    step = values - edge
    step *= 1 / softness
    step += 0.5
    return step.clip(0, 1, out=step)


def below(values: Plane, edge: Plane | float, softness: float = 0.03) -> Plane:
    return above(values, edge, -softness)


def blur(image: Plane, sigma: float) -> Plane:
    if sigma < 0.3:
        return image
    if sigma > 6:  # As smooth at a quarter of the size, and far quicker.
        small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        return cv2.resize(blur(small, sigma / 4), image.shape[::-1])
    side = 2 * math.ceil(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma)


def without_faint_detail(image: Plane, size: float, depth: float) -> Plane:
    """Edges stay, while texture finer than `size` and fainter than `depth` is lost."""
    smooth = blur(image, size)
    detail = image - smooth
    return smooth + detail * above(abs(detail), depth, 1.6 * depth)


def gamma(image: Plane, exponent: float) -> Plane:
    return np.exp(np.log(image.clip(1e-3, None)) * exponent)
