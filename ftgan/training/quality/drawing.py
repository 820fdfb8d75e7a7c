"""Random colours, textures and shapes on PIL pictures."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.random import Generator as Random
from PIL import Image, ImageDraw, ImageFilter

Colour = tuple[int, ...]


def near(random: Random, *colours: Colour, spread: float = 14) -> Colour:
    """One of these colours, roughly."""
    chosen = np.array(colours[random.integers(len(colours))])
    return tuple((chosen + spread * (random.normal() + random.normal(size=3) / 2)).clip(0, 255).astype(int).tolist())


def any_colour(random: Random) -> Colour:
    return near(random, (128, 128, 128), spread=70)


def noise_field(random: Random, side_px: int, across: int, down: int) -> np.ndarray:
    """(side, side, 1): smooth noise of about unit spread, with this many bumps each way."""
    cells = Image.fromarray(random.normal(size=(down, across)).astype(np.float32))
    return np.asarray(cells.resize((side_px, side_px), Image.Resampling.BICUBIC))[..., None]


def from_levels(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def material(random: Random, colour: Colour, side_px: int, roughness: float = 1) -> Image.Image:
    """A colour, flat or with shading, folds and a weave."""
    bumps = ((3, 3), (4, int(random.integers(6, 30))), (int(random.integers(10, 90)),) * 2)
    shading = sum(noise_field(random, side_px, *counts) * random.random() ** 2 for counts in bumps)
    strength = 0.16 * roughness * (random.random() < 0.7)
    return from_levels((np.array(colour, np.float32) + 6) * (1 + strength * np.asarray(shading)))


def around(centre: np.ndarray, half_width: float, half_height: float) -> tuple[float, ...]:
    """The corners of a shape, as Pillow takes them."""
    x, y = centre.tolist()
    return x - half_width, y - half_height, x + half_width, y + half_height


@contextmanager
def stencil(random: Random, picture: Image.Image, paint: Image.Image) -> Iterator[ImageDraw.ImageDraw]:
    """What is drawn, in levels of opacity, lets `paint` onto the picture with a hard or a soft edge."""
    mask = Image.new("L", picture.size)
    yield ImageDraw.Draw(mask)
    picture.paste(paint, mask=mask.filter(ImageFilter.BoxBlur(float(random.choice([0, 0.7, 1.5])))))
