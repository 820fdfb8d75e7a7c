"""Made-up pictures, in `FINE_FRAME`, of things that a detector may take for a face."""

import numpy as np
from numpy.random import Generator as Random
from PIL import Image, ImageDraw, ImageOps

from alignment.geometry.layouts import LEFT_EYE, RIGHT_EYE
from alignment.quality import FINE_FRAME
from ftgan.training.quality.drawing import any_colour, around, from_levels, material, near, noise_field, stencil

_UNIT_PX, _SIDE_PX = FINE_FRAME.unit_px, FINE_FRAME.width_px
_SKIN = (235, 195, 170), (215, 165, 130), (170, 120, 90), (110, 75, 55)
_FUR = (150, 110, 70), (200, 140, 80), (125, 120, 115), (225, 220, 210), (55, 50, 48), (175, 150, 120)
_IRISES = (170, 150, 60), (130, 150, 80), (70, 45, 25), (20, 18, 16), (190, 130, 50)
_INK = (15, 15, 15)


def skin_texture(random: Random) -> Image.Image:
    return material(random, near(random, *_SKIN), _SIDE_PX, random.uniform(1, 4))


def smiley(random: Random) -> Image.Image:
    picture = material(random, near(random, (250, 250, 250), any_colour(random)), _SIDE_PX, 0.3)
    colour = near(random, (250, 215, 40), (250, 250, 250), *_SKIN, any_colour(random))
    head = around(_at(0, random.uniform(-0.2, 0.2)), *random.uniform((1, 1.2), (1.5, 1.7)) * _UNIT_PX)
    with stencil(random, picture, material(random, colour, _SIDE_PX, 0.4)) as shape:
        shape.ellipse(head, 255)
    draw, ink, width = ImageDraw.Draw(picture), near(random, _INK, (70, 40, 25)), int(random.integers(2, 10))
    outlined, whites, brows, nose, hair = random.random(5) < (0.6, 0.4, 0.4, 0.5, 0.2)
    draw.ellipse(head, outline=ink if outlined else None, width=width // 2)
    if hair:
        draw.chord(head, 205, 335, ink)
    apart, size = random.uniform(0.35, 0.6), random.uniform(0.06, 0.2, 2) * _UNIT_PX
    for side in (-apart, apart):
        if whites:
            draw.ellipse(around(_at(side, -0.4), *size * (1.8, 1.2)), "white", ink)
        draw.ellipse(around(_at(side, -0.4), *size), ink)
        if brows:
            draw.line([*_at(side - 0.22, -0.75), *_at(side + 0.22, -0.75)], ink, width)
    if nose:
        draw.line([*_at(0, -0.25), *_at(random.uniform(-0.15, 0), 0.2), *_at(0.1, 0.22)], ink, width // 2)
    mouth = around(_at(0, 0.4), *random.uniform((0.3, 0.1), (0.75, 0.45)) * _UNIT_PX)
    lips = near(random, ink, (170, 50, 50))
    draw.arc(mouth, 10, 170, lips, width) if random.random() < 0.6 else draw.chord(mouth, 0, 180, lips)
    return picture


def animal(random: Random, face: Image.Image, keypoints: np.ndarray) -> Image.Image:
    """Fur with eyes, a snout and whiskers. It takes its broad shading, and at times its eyes, from a real face."""
    shading = np.asarray(face.convert("L").reduce(16).resize(face.size, Image.Resampling.BICUBIC))[..., None] / 128
    patches = sum(noise_field(random, _SIDE_PX, *random.integers(4, 24, 2)) for _ in range(2))
    patches = (patches + np.flip(patches, 1)) * random.uniform(0.02, 0.16)
    coat = np.array(near(random, *_FUR)) * np.exp(patches) * (shading + 0.05) ** random.uniform(0, 0.7)
    picture = from_levels(coat * (1 + _hairs(random) * random.uniform(0.04, 0.25)))
    eyes = [keypoints[part].mean(0) for part in (LEFT_EYE, RIGHT_EYE)]
    size = random.uniform(0.13, 0.3) * _UNIT_PX
    iris, pupil = near(random, *_IRISES), random.uniform(0.2, 0.7)
    with stencil(random, picture, face) as shape:
        for eye in eyes if (own_eyes := random.random() < 0.2) else ():
            shape.ellipse(around(eye, 0.2 * _UNIT_PX, 0.11 * _UNIT_PX), 255)
    draw = ImageDraw.Draw(picture)
    for eye in () if own_eyes else eyes:
        draw.ellipse(around(eye, size, 0.8 * size), iris, _INK, 2)
        draw.ellipse(around(eye, pupil * size, 0.65 * size), _INK)
        draw.ellipse(around(eye - size / 4, size / 7, size / 7), "white")
    snout = (eyes[0] + eyes[1]) / 2 + (0, random.uniform(0.5, 1) * _UNIT_PX)
    corners = snout + np.array([(-1, -0.6), (1, -0.6), (0, 0.8)]) * random.uniform(0.12, 0.3) * _UNIT_PX
    draw.polygon(corners.ravel().tolist(), near(random, _INK, (190, 115, 100)))
    (x, y), tip = snout.tolist(), corners[2, 1]
    for side in (-1, 1):
        draw.line([x, tip, x, tip + 8, x + side * 16, tip + 15], near(random, _INK), 2)
        for _ in range(random.integers(6)):
            draw.line([x + side * 18, y + 10, x + side * 95, y + random.uniform(-15, 55)], "gainsboro")
    return picture


def shifted(random: Random, picture: Image.Image) -> Image.Image:
    """Keypoints fall anywhere on what is no face, so its crop may be nearer or further, rolled and off its middle."""
    side = _SIDE_PX * random.uniform(0.55, 1)
    left, top = random.uniform(0, _SIDE_PX - side, 2).tolist()
    corner = tuple(np.asarray(picture)[0, 0].tolist())
    rolled = picture.rotate(random.normal(0, 10), Image.Resampling.BILINEAR, fillcolor=corner)
    if random.random() < 0.3:
        return ImageOps.expand(rolled, int(random.uniform(0, 0.25) * _SIDE_PX), corner).resize(picture.size)
    return rolled.resize(picture.size, box=(left, top, left + side, top + side))


def _at(x: float, y: float) -> np.ndarray:
    """A place in eye-to-mouth units from the middle, in pixels."""
    return np.array([x, y]) * _UNIT_PX + _SIDE_PX / 2


def _hairs(random: Random) -> np.ndarray:
    """(side, side, 1): streaks that run outward from the middle."""
    y, x = np.mgrid[:_SIDE_PX, :_SIDE_PX] - _SIDE_PX / 2
    streaks = noise_field(random, _SIDE_PX, int(random.integers(90, 190)), int(random.integers(8, 30)))
    turn = (np.abs(np.arctan2(x, y)) / np.pi * (_SIDE_PX - 1)).astype(int)
    return streaks[np.hypot(x, y).astype(int), turn]
