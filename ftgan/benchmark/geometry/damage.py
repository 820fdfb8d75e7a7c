"""What the box aligner's paper does to a photo, once its face is detected: noise, a scarf, or a black box."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

# Noise is a standard deviation on the scale of 0 to 255. The others are percentages of the detected rectangle's area.
AMOUNTS = {"noise": (25, 50, 100, 150), "scarf": (10, 20, 30, 40), "random": (10, 20, 30, 40)}


def damaged(photo: Image.Image, rectangle: Tensor, random: np.random.Generator) -> Iterator[tuple[str, Image.Image]]:
    """Each condition's name, such as "noise 50", and its picture."""
    pixels = np.asarray(photo, np.float32)
    # The paper's photos are grey. Separate noise in three channels would partly cancel.
    noise = random.standard_normal((photo.height, photo.width, 1), np.float32)
    for sigma in AMOUNTS["noise"]:
        yield f"noise {sigma}", Image.fromarray((pixels + sigma * noise).clip(0, 255).round().astype(np.uint8))
    x, y, width, height = rectangle.tolist()
    for percent in AMOUNTS["scarf"]:
        yield f"scarf {percent}", _covered(photo, x, y + height * (1 - percent / 100), width, height * percent / 100)
    for percent in AMOUNTS["random"]:
        side = math.sqrt(percent / 100)
        left, top = random.uniform(0, 1 - side, 2)
        yield f"random {percent}", _covered(photo, x + left * width, y + top * height, side * width, side * height)


def _covered(photo: Image.Image, x: float, y: float, width: float, height: float) -> Image.Image:
    copy = photo.copy()
    ImageDraw.Draw(copy).rectangle((round(x), round(y), round(x + width) - 1, round(y + height) - 1), "black")
    return copy
