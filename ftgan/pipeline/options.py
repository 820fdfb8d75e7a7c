"""What a frontalizer can be asked for. The command line reads this, so it imports nothing heavy."""

import re
from enum import StrEnum
from numbers import Integral, Real
from typing import NamedTuple, TypeVar

from ftgan.errors import FtganError

SMALLEST_SIZE_PX, LARGEST_SIZE_PX = 64, 1024
# By default, a face below this yaw is only aligned: repainting it could only lose detail.
NEAR_FRONTAL_DEGREES = 15
DEFAULT_GUIDE = DEFAULT_RECOGNIZER = "mobilefacenet"
PLAIN_RGB = (237, 237, 237)


class Method(StrEnum):
    gan = "gan"
    warp = "warp"
    align = "align"


class Faces(StrEnum):
    largest = "largest"
    all = "all"


class Framing(StrEnum):
    face = "face"
    head = "head"
    photo = "photo"


class Background(StrEnum):
    """Any colour is a background too."""

    photo = "photo"
    plain = "plain"
    transparent = "transparent"


class Format(StrEnum):
    png = "png"
    jpg = "jpg"
    webp = "webp"
    tif = "tif"


class Size(NamedTuple):
    width_px: int
    height_px: int


Choice = TypeVar("Choice", bound=StrEnum)


def one_of(choices: type[Choice], value: object) -> Choice:
    if value not in list(choices):
        raise FtganError(f"{choices.__name__.lower()} must be one of {', '.join(choices)}, not '{value}'.")
    return choices(str(value))


def read_size(size: object) -> Size:
    """From one side, from a width and a height, or from either as it is typed: 512 or 413x531."""
    if isinstance(size, str) and (typed := re.fullmatch(r"\s*(\d+)\s*(?:[x×*]\s*(\d+)\s*)?(?:px)?", size.lower())):
        sides: object = int(typed[1]), int(typed[2] or typed[1])
    else:
        sides = (size, size) if isinstance(size, Integral) else size
    match sides:
        case (Integral() as width, Integral() as height) if _is_allowed(int(width)) and _is_allowed(int(height)):
            return Size(int(width), int(height))
    raise FtganError(
        f"size must be a whole number from {SMALLEST_SIZE_PX} to {LARGEST_SIZE_PX}, or two such as 413x531, "
        f"not {size!r}."
    )


def _is_allowed(side_px: int) -> bool:
    return SMALLEST_SIZE_PX <= side_px <= LARGEST_SIZE_PX


def background_colour(background: object) -> tuple[int, ...] | None:
    """The RGB that goes behind the person. It is None for the photo's own background, and for a transparent one."""
    from PIL import ImageColor

    name = str(background).strip().lower()
    if name in list(Background):
        return PLAIN_RGB if name == Background.plain else None
    try:
        # A shell takes # for the start of a comment, so it may be left out.
        colour = ImageColor.getrgb(f"#{name}" if re.fullmatch(r"[0-9a-f]{6}", name) else name.replace(" ", ""))
    except ValueError:
        colour = None
    if colour is None or len(colour) != 3 or max(colour) > 255:
        raise FtganError(
            f"background must be one of {', '.join(Background)}, or a colour such as white or 1e90ff, "
            f"not '{background}'."
        )
    return colour


def check_range(name: str, value: object, most: float) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= most):
        raise FtganError(f"{name} must be from 0 to {most}, not {value!r}.")


def check_format(file_format: str, background: str) -> None:
    if file_format == Format.jpg and background.strip().lower() == Background.transparent:
        raise FtganError("A JPEG can't be transparent. Choose the format png, webp or tif, or another background.")


def check_combining(combine: bool, faces: str) -> None:
    if combine and faces == Faces.all:
        raise FtganError("--combine gives one person from several photos, so it doesn't go with --faces all.")
