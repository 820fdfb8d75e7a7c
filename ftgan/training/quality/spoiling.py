"""Spoiling a face's crop in known ways. Crops are in `FINE_FRAME`, and keypoints (68, 2) in their pixels."""

import io
import math

import numpy as np
from numpy.random import Generator as Random
from PIL import Image, ImageChops, ImageFilter
from scipy import fft
from scipy.spatial import ConvexHull

from alignment.geometry.layouts import LEFT_EYE, RIGHT_EYE
from alignment.quality import FACE_HEIGHT, FINE_FRAME, FULL_BLUR
from ftgan.training.quality.drawing import any_colour, around, from_levels, material, near, stencil

_UNIT_PX, _SIDE_PX = FINE_FRAME.unit_px, FINE_FRAME.width_px
_FULL_BLUR_PX = FULL_BLUR * FACE_HEIGHT * _UNIT_PX
# Reducing a picture by a factor loses about as much as a blur of this many pixels for each unit of it.
_BLUR_OF_REDUCING = 0.45
_LENSES = (8, 8, 10), (25, 25, 28), (45, 30, 20), (25, 40, 35), (30, 40, 80)
_MASKS = (150, 195, 225), (235, 235, 238), (25, 25, 28), (110, 170, 215), (140, 200, 185)


def cover_eyes(random: Random, crop: Image.Image, keypoints: np.ndarray) -> None:
    """With sunglasses, or a bar."""
    eyes = [keypoints[part].mean(0) + random.normal(0, 0.03 * _UNIT_PX, 2) for part in (LEFT_EYE, RIGHT_EYE)]
    half_width, half_height = random.uniform((0.28, 0.17), (0.52, 0.4)) * _UNIT_PX
    colour = near(random, *_LENSES, spread=8) if random.random() < 0.7 else any_colour(random)
    opacity, squareness = min(255, int(random.uniform(215, 330))), random.random()
    with stencil(random, crop, material(random, colour, _SIDE_PX, 2)) as draw:
        if random.random() < 0.25:
            across = abs(eyes[1][0] - eyes[0][0]) / 2 + half_width * random.uniform(0.8, 2)
            draw.rectangle(around((eyes[0] + eyes[1]) / 2, across, half_height), opacity)
            return
        for eye in eyes:
            corners = around(eye, half_width, half_height)
            if squareness < 0.5:
                draw.ellipse(corners, opacity)
            else:
                draw.rounded_rectangle(corners, int(min(half_width, half_height) * (1.4 - squareness)), opacity)
        draw.line(np.ravel([keypoints[0], *eyes, keypoints[16]]).tolist(), opacity, int(random.integers(1, 7)))


def cover_mouth(random: Random, crop: Image.Image, keypoints: np.ndarray) -> None:
    """With a mask or a scarf, which reaches at least up to the nose's base."""
    first = int(random.integers(1, 5))
    points = keypoints[[*range(first, 17 - first), *range(int(random.integers(28, 32)), 36), *range(48, 60)]]
    points = points + (points - points.mean(0)) * random.uniform(0, 0.15)
    colour = near(random, *_MASKS) if random.random() < 0.7 else any_colour(random)
    with stencil(random, crop, material(random, colour, _SIDE_PX)) as draw:
        corners, shape = [*points.min(0).tolist(), *points.max(0).tolist()], random.random()
        if shape < 0.6:
            draw.polygon(points[ConvexHull(points).vertices].ravel().tolist(), 255)
        else:
            (draw.ellipse if shape < 0.7 else draw.rectangle)(corners, 255)


def cover_nothing_that_matters(random: Random, crop: Image.Image, keypoints: np.ndarray) -> None:
    """With clear spectacles, a hat, or something beside the face."""
    kind = random.integers(3)
    with stencil(random, crop, material(random, any_colour(random) if kind else _LENSES[0], _SIDE_PX)) as draw:
        if kind == 0:
            size, width = random.uniform((0.3, 0.22), (0.44, 0.34)) * _UNIT_PX, int(random.integers(1, 6))
            for part in (LEFT_EYE, RIGHT_EYE):
                draw.rounded_rectangle(around(keypoints[part].mean(0), *size), 10, int(random.integers(70)), 255, width)
        elif kind == 1:
            draw.rectangle((0, -_SIDE_PX, _SIDE_PX, keypoints[:, 1].min() + random.uniform(-0.4, 0) * _UNIT_PX), 255)
        else:
            beside = keypoints[random.integers(17)]
            beside = beside + 0.3 * (beside - keypoints.mean(0))
            draw.ellipse(around(beside, *random.uniform(0.1, 0.45, 2) * _UNIT_PX), 255)


def blur(random: Random, crop: Image.Image, amount: float) -> Image.Image:
    """In one of many ways, each of which loses about as much as a Gaussian of `amount` times `FULL_BLUR`."""
    sigma_px, kind = float(amount) * _FULL_BLUR_PX, random.random()
    if kind < 0.28:
        return crop.filter(ImageFilter.GaussianBlur(sigma_px))
    if kind < 0.36:
        return crop.filter(ImageFilter.BoxBlur(sigma_px * math.sqrt(3)))
    if kind < 0.62:
        ways = Image.Resampling.NEAREST, Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS
        side_px = round(_SIDE_PX / max(1, sigma_px / _BLUR_OF_REDUCING))
        down, up = random.integers(len(ways), size=2)
        return crop.resize((side_px, side_px), ways[down]).resize(crop.size, ways[up])
    if kind < 0.67:
        # Shake that shows everything twice.
        x, y = 2.8 * sigma_px * _direction(random)
        first, second = (ImageChops.offset(crop, round(x * side), round(y * side)) for side in (-0.5, 0.5))
        return Image.blend(first, second, 0.5)
    return _convolved(crop, _disc(sigma_px) if kind < 0.78 else _streak(sigma_px, _direction(random)))


def add_noise(random: Random, crop: Image.Image, amount: float) -> Image.Image:
    """Grain or JPEG's blocks, which at an `amount` of 1 drown the eyes' shape."""
    side_px = int(_SIDE_PX * random.uniform(0.4, 0.7))
    small = crop.resize((side_px, side_px), Image.Resampling.BILINEAR)
    if random.random() < 0.6:
        levels = np.asarray(small, np.float32)
        spread = levels[side_px // 6 : -side_px // 6, side_px // 6 : -side_px // 6].std((0, 1)).mean()
        grain = random.normal(size=(side_px, side_px, random.choice([1, 3])))
        small = from_levels(levels + 0.9 * amount * spread * grain)
    else:
        small.save(file := io.BytesIO(), "JPEG", quality=round(3 + 70 * max(0, 1 - amount) ** 3))
        small = Image.open(file)
    return small.resize(crop.size, Image.Resampling.BICUBIC)


def _direction(random: Random) -> np.ndarray:
    angle = random.uniform(0, math.pi)
    return np.array([math.cos(angle), math.sin(angle)])


def _offsets() -> np.ndarray:
    """(side, side, 2): each pixel's place from the first, going round the edges as a Fourier transform does."""
    steps = fft.fftfreq(_SIDE_PX, 1 / _SIDE_PX).astype(np.float32)
    return np.stack(np.meshgrid(steps, steps), -1)


def _disc(sigma_px: float) -> np.ndarray:
    return (2 * sigma_px + 0.5 - np.linalg.norm(_offsets(), axis=-1)).clip(0, 1)


def _streak(sigma_px: float, direction: np.ndarray) -> np.ndarray:
    """Motion blurs one way only, so it goes further than a round blur that loses as much."""
    along, across = np.abs(_offsets() @ direction), np.abs(_offsets() @ [-direction[1], direction[0]])
    return (math.sqrt(6) * sigma_px + 0.5 - along).clip(0, 1) * (1 - across).clip(0, 1)


def _convolved(crop: Image.Image, kernel: np.ndarray) -> Image.Image:
    spectrum = fft.rfft2(np.asarray(crop, np.float32), axes=(0, 1)) * fft.rfft2(kernel / kernel.sum())[..., None]
    return from_levels(fft.irfft2(spectrum, axes=(0, 1)))
