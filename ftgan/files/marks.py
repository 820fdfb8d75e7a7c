"""The metadata by which a picture says that ftgan made it, and whether it is synthesized."""

import io
from enum import StrEnum
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from ftgan.errors import FtganError
from ftgan.files.formats import SUFFIXES, open_picture
from ftgan.files.writing import write_whole

SOFTWARE = "ftgan"

_JPEG = {"format": "JPEG", "quality": 95, "subsampling": "4:4:4"}
# The formats that can hold a mark, and how each is saved.
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": {"format": "WEBP", "quality": 95},
    ".avif": {"format": "AVIF", "quality": 95},
    ".tif": {"format": "TIFF"},
    ".tiff": {"format": "TIFF"},
}


class Mark(StrEnum):
    """A picture's description. Pictures of every version are known by these words, so they must not change."""

    SYNTHESIZED = "Synthesized by ftgan from a side view. It is a guess, not a photograph, and no evidence of identity."
    ALIGNED = "Cropped and levelled from a photograph by ftgan."


class _MarkedImage(Image.Image):
    """Pillow's own `save` writes none of `info`."""

    def save(self, fp: Any, format: str | None = None, **params: Any) -> None:
        if mark := mark_of(self):
            params["pnginfo"] = _text_with(mark, params.get("pnginfo"))
            params["exif"] = _exif_with(mark, params.get("exif") or b"")
        super().save(fp, format, **params)


def _text_with(mark: Mark, others: PngInfo | None) -> PngInfo:
    text = PngInfo()
    text.chunks = list(others.chunks) if others else []
    text.add_text("Software", SOFTWARE)
    text.add_text("Description", mark.value)
    return text


def _exif_with(mark: Mark, others: Image.Exif | bytes) -> bytes:
    exif = Image.Exif()
    exif.load(others if isinstance(others, bytes) else others.tobytes())
    exif.update({ExifTags.Base.Software: SOFTWARE, ExifTags.Base.ImageDescription: mark.value})
    return exif.tobytes()


def marked(picture: Image.Image, synthesized: bool) -> Image.Image:
    """The picture, or else a copy, that keeps the mark when it is saved or handed back to ftgan."""
    info: dict = {"Description": (Mark.SYNTHESIZED if synthesized else Mark.ALIGNED).value}
    if isinstance(picture, _MarkedImage) and picture.info == info:
        return picture
    copy = picture.copy()
    copy.__class__ = _MarkedImage
    copy.info = info
    return copy


def encode_marked(picture: Image.Image, synthesized: bool, suffix: str = ".png") -> bytes:
    """The content of a file with this suffix."""
    file = io.BytesIO()
    marked(picture, synthesized).save(file, **_SAVE_OPTIONS[suffix])
    return file.getvalue()


def save_marked(picture: Image.Image, path: Path, synthesized: bool) -> None:
    """In the format that the suffix names, and as PNG if it names none."""
    suffix = path.suffix.lower() if path.suffix.lower() in SUFFIXES else ".png"
    if suffix not in _SAVE_OPTIONS:
        raise FtganError(f"{path}: ftgan can't mark a {suffix} file as its own. Use {', '.join(_SAVE_OPTIONS)}.")
    if picture.mode == "RGBA" and _SAVE_OPTIONS[suffix] is _JPEG:
        raise FtganError(f"{path}: a JPEG can't be transparent. Use .png, .webp or .tif.")
    write_whole(path, encode_marked(picture, synthesized, suffix))


def mark_of(picture: Image.Image) -> Mark | None:
    """From a PNG's text, a TIFF's tag, or any EXIF. The EXIF is searched unparsed, since it may be damaged."""
    descriptions = picture.info.get("Description"), getattr(picture, "tag_v2", {}).get(ExifTags.Base.ImageDescription)
    exif = picture.info["exif"] if isinstance(picture.info.get("exif"), bytes) else b""
    return next((mark for mark in Mark if mark in descriptions or mark.encode() in exif), None)


def is_synthesized(picture: Image.Image) -> bool:
    return mark_of(picture) is Mark.SYNTHESIZED


def is_marked(path: Path) -> bool:
    """Whether ftgan made this file, going by its header."""
    try:
        with open_picture(path) as picture:
            return mark_of(picture) is not None
    except Exception:  # Decoders raise many kinds of error on damaged data.
        return False
