"""The camera, applied last and to every class alike: what only attacks got would be learnt."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from edgepad.images import Grey
from edgepad_tools.simulate.canvas import Canvas, Plane, blur, gamma, noise, without_faint_detail


class Damage(NamedTuple):
    """How much detail was lost. 1 is about where a textured lens stops showing."""

    blur: float
    noise: float

    @classmethod
    def of_focused(cls, canvas: Canvas) -> Damage:
        return cls(_PIXEL_BLUR * canvas.pixel_size / _BLUR_LIMIT, math.nan)


_PIXEL_BLUR = 0.8  # deviation in pixels of a frame that is in focus
_BLUR_LIMIT = 2.6  # deviation in pixels, at an iris radius of 100
_NOISE_LIMIT = 0.13  # deviation as a share of the iris's grey


def photograph(canvas: Canvas, harsh: bool) -> tuple[Grey, Damage]:
    """`harsh` adds one fault that may leave the frame unusable."""
    between, unit = canvas.between, canvas.unit
    fault = (
        canvas.rng.choice(
            ("blur", "shrink", "ring", "shake", "noise", "salt", "jpeg", "dark", "bright", "haze"),
            p=(0.2, 0.1, 0.08, 0.07, 0.14, 0.04, 0.12, 0.07, 0.1, 0.08),
        )
        if harsh
        else None
    )
    image, spread = _focus(canvas, fault)
    image = expose(image, canvas.iris_level, canvas.rng, 150 * unit)
    level = float(image[::3, ::3].mean(where=canvas.rho[::3, ::3] < 1)) + 1e-3
    if fault == "dark":
        dimming = between(0.015, 0.12) / level
        image, level = image * dimming, level * dimming
    if fault == "bright":
        image = image * (between(0.7, 1.3) / level)
    if fault == "haze":
        veil = between(0.25, 0.65)
        image = image.clip(0, 1 if canvas.chance(0.45) else 3) * (1 - veil) + veil * between(0.4, 1)
    if fault is None and canvas.chance(0.06):  # The firmware takes out noise, and texture with it.
        image = without_faint_detail(image, between(1, 2.5) * unit, between(0.02, 0.08) * level)
    if fault is None and canvas.chance(0.27):
        image = image + (image - blur(image, between(0.8, 2.5) * unit)) * (
            0.3 + 3 * between(0, 1) ** 2
        )

    deviation = level * (between(0.04, 0.4) if fault == "noise" else 0.055 * between(0, 1) ** 2)
    image = image + deviation * canvas.grain(1.0 if canvas.chance(0.75) else between(1, 1.7))
    if canvas.chance(0.15):  # The sensor's columns or rows differ a little in gain.
        lines = canvas.grain(1000, 0.001) if canvas.chance(0.6) else canvas.grain(1, 1000)
        image = image + lines * level * between(0, 0.025)
    if fault == "salt":
        share = between(0.03, 0.3) ** 2
        dice = canvas.rng.random(image.shape, np.float32)
        image = np.where(dice < share / 2, 0, np.where(dice > 1 - share / 2, 1, image))
        deviation += 0.5 * share**0.5
    pixels = to_pixels(image)
    # Rounding to few greys hides as much as noise of about this deviation does.
    deviation = max(deviation, 2 / 255)
    if fault == "jpeg" or canvas.chance(0.25):
        quality = round(between(1.7, 6.5) ** 2 if fault == "jpeg" else between(50, 95))
        pixels = compress(pixels, quality)
        deviation = max(deviation, 0.65 / quality / unit**0.5)
    if fault is None and canvas.chance(0.2):
        pixels, deviation = retouch(pixels, canvas.rng), math.nan
    return pixels, Damage(
        math.hypot(spread, _PIXEL_BLUR * canvas.pixel_size) / _BLUR_LIMIT,
        deviation / level / _NOISE_LIMIT,
    )


def retouch(pixels: Grey, rng: Generator) -> Grey:
    """What a camera's firmware, or whoever saved the frame, does to its tones."""
    if rng.random() < 0.2:
        return np.asarray(cv2.createCLAHE(rng.uniform(1, 3), (3, 3)).apply(pixels), np.uint8)
    greys = np.linspace(0, 1, 256, dtype=np.float32)
    if rng.random() < 0.2:
        curve = greys * rng.uniform(1.1, 2.1)
    elif rng.random() < 0.5:
        low, high = np.quantile(pixels[::4, ::4], (rng.uniform(0, 0.03), rng.uniform(0.9, 1))) / 255
        curve = (greys - low) / max(high - low, 0.1)
    else:
        curve = greys ** math.exp(rng.uniform(-0.7, 0.75))
    return np.asarray(cv2.LUT(pixels, to_pixels(curve)), np.uint8)


def expose(image: Plane, iris_level: float, rng: Generator, shading_size: float) -> Plane:
    """Uneven light, a tone curve, flare and gain, chosen so that the iris lands on any grey."""
    height, width = image.shape
    shading = noise(rng, (height, width), 1 + height / shading_size, 1 + width / shading_size)
    relative = image * (1 + 0.24 * rng.random() ** 1.5 * shading.clip(-2.5, 2.5)) / iris_level
    relative = gamma(relative, float(np.exp(rng.normal(0.08, 0.25))))
    flare = rng.triangular(-0.15, 0.05, 0.55) if rng.random() < 0.5 else 0.0
    exposed = (flare + (1 - flare) * relative) * rng.triangular(0.11, 0.3, 0.72)
    # What the source clipped was brighter than white, and mostly stays white.
    if rng.random() < 0.7:
        exposed += ((image - 0.9) * 10).clip(0, 1) * (rng.random() if iris_level < 0.55 else 0)
    exposed = exposed.clip(0, rng.uniform(0.9, 1.1))
    return exposed * rng.uniform(0.5, 0.9) if rng.random() < 0.1 else exposed


def _focus(canvas: Canvas, fault: str | None) -> tuple[Plane, float]:
    """The image as the lens forms it, and the deviation of its blur in units."""
    image, unit = canvas.image, canvas.unit
    height, width = image.shape
    if fault not in ("blur", "shrink", "ring", "shake"):
        spread = canvas.between(0.3, 1.5) if canvas.chance(0.6) else 0.0
        if canvas.chance(0.03):  # The eye moved between the two fields of an interlaced frame.
            image = image.copy()
            image[::2] = np.roll(image[::2], round(canvas.between(1, 4) * unit), axis=1)
        return blur(image, spread * unit), spread
    spread = float(np.exp(canvas.between(0.3, 2.0)))
    if canvas.chance(0.6):
        image = image.clip(0, 1)
    if fault == "blur":
        return blur(image, spread * unit), spread
    if fault == "shake":
        length = 2 * round(2.2 * spread * unit) + 1
        kernel = np.zeros((length, length), np.float32)
        end = int(canvas.rng.integers(length))
        cv2.line(kernel, (0, end), (length - 1, length - 1 - end), (1.0,))
        return cv2.filter2D(
            image, -1, (kernel.T if canvas.chance(0.5) else kernel) / kernel.sum()
        ), spread
    factor = max(2 * spread * unit, 1)
    if fault == "ring":
        return low_pass(image, 0.5 / factor), spread
    size = max(round(width / factor), 2), max(round(height / factor), 2)
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, (width, height)), spread


def low_pass(image: Plane, cycles_a_pixel: float) -> Plane:
    """An ideal filter, which rings at every edge."""
    radius = np.hypot(np.fft.fftfreq(image.shape[0])[:, None], np.fft.rfftfreq(image.shape[1]))
    spectrum = np.fft.rfft2(image) * (radius <= cycles_a_pixel)
    return np.fft.irfft2(spectrum, image.shape).astype(np.float32)


def to_pixels(image: Plane) -> Grey:
    return np.asarray(cv2.convertScaleAbs(image.clip(0, 1), alpha=255), np.uint8)


def round_greys(values: Plane) -> Grey:
    """For values that already run from 0 to 255."""
    return np.rint(values).clip(0, 255).astype(np.uint8)


def compress(pixels: Grey, quality: int) -> Grey:
    encoded = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), np.uint8)
