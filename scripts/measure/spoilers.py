"""Ways to spoil a whole photo, for measuring and testing. They share no code with those that training uses."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from scipy import ndimage

from ftgan import Located

Spoiler = Callable[[Located], Image.Image]


def blurred(share: float) -> Spoiler:
    """By a Gaussian of this share of the face's height."""
    return lambda face: face.photo.filter(ImageFilter.GaussianBlur(share * face.detection.height_px))


def shaken(share: float) -> Spoiler:
    """Sideways, over this share of the face's height."""

    def spoil(face: Located) -> Image.Image:
        return Image.fromarray(
            ndimage.uniform_filter1d(np.array(face.photo), round(share * face.detection.height_px), 1)
        )

    return spoil


def enlarged(height_px: int) -> Spoiler:
    """From a face of this height."""

    def spoil(face: Located) -> Image.Image:
        width, height = (round(side * height_px / face.detection.height_px) for side in face.photo.size)
        return face.photo.resize((width, height)).resize(face.photo.size)

    return spoil


def lit(factor: float) -> Spoiler:
    return lambda face: ImageEnhance.Brightness(face.photo).enhance(factor)


def hazy(contrast: float) -> Spoiler:
    return lambda face: ImageEnhance.Contrast(face.photo).enhance(contrast)


def grainy(levels: float) -> Spoiler:
    def spoil(face: Located) -> Image.Image:
        grain = np.random.default_rng(face.pixel_box[0] % 999).normal(0, levels, (*face.photo.size[::-1], 3))
        return Image.fromarray((np.array(face.photo) + grain).clip(0, 255).astype(np.uint8))

    return spoil


def compressed(quality: int) -> Spoiler:
    def spoil(face: Located) -> Image.Image:
        face.photo.save(file := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(file).convert("RGB")

    return spoil


def turned(degrees: int) -> Spoiler:
    """Clockwise."""
    return lambda face: face.photo.rotate(-degrees, expand=True)


def grey(face: Located) -> Image.Image:
    return face.photo.convert("L").convert("RGB")


def masked(face: Located) -> Image.Image:
    photo = face.photo.copy()
    ImageDraw.Draw(photo).polygon(face.keypoints[[*range(2, 15), 28]].flatten().tolist(), (170, 205, 230))
    return photo


def in_sunglasses(face: Located) -> Image.Image:
    photo, size = face.photo.copy(), face.detection.height_px * np.array([0.16, 0.11])
    for eye in face.keypoints[36:48].view(2, 6, 2).mean(1).numpy():
        ImageDraw.Draw(photo).ellipse([*(eye - size), *(eye + size)], (12, 12, 12))
    return photo


SPOILERS: dict[str, Spoiler] = {
    "as it is": lambda face: face.photo,
    "grey": grey,
    **{f"blur {share:.1%}": blurred(share) for share in (0.01, 0.015, 0.02, 0.03, 0.05)},
    **{f"shake {share:.0%}": shaken(share) for share in (0.06, 0.09, 0.15)},
    **{f"enlarged from {height} px": enlarged(height) for height in (32, 24, 16)},
    **{f"brightness {factor:.0%}": lit(factor) for factor in (0.4, 0.2, 0.1, 2.5)},
    "contrast 25%": hazy(0.25),
    **{f"grain of {levels} levels": grainy(levels) for levels in (25, 60)},
    "JPEG quality 5": compressed(5),
    "masked": masked,
    "in sunglasses": in_sunglasses,
    "upside down": turned(180),
}
