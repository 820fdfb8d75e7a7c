"""What a frontalizer can be asked for. The command line reads this, so it imports nothing heavy."""

from enum import StrEnum
from typing import TypeVar

from ftgan.errors import FtganError

SMALLEST_SIZE_PX, LARGEST_SIZE_PX = 64, 1024
DEFAULT_GUIDE = DEFAULT_RECOGNIZER = "mobilefacenet"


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


class Background(StrEnum):
    photo = "photo"
    plain = "plain"
    transparent = "transparent"


class Format(StrEnum):
    png = "png"
    jpg = "jpg"
    webp = "webp"


Choice = TypeVar("Choice", bound=StrEnum)


def one_of(choices: type[Choice], value: object) -> Choice:
    if value not in list(choices):
        raise FtganError(f"{choices.__name__.lower()} must be one of {', '.join(choices)}, not '{value}'.")
    return choices(str(value))


def check_format(file_format: str, background: str) -> None:
    if file_format == Format.jpg and background == Background.transparent:
        raise FtganError("A JPEG can't be transparent. Choose the format png or webp, or the plain background.")


def check_combining(combine: bool, faces: str) -> None:
    if combine and faces == Faces.all:
        raise FtganError("--combine gives one person from several photos, so it doesn't go with --faces all.")
