"""Which files are pictures, and which of those can be read."""

import io
import os
import re
from pathlib import Path

import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

pillow_heif.register_heif_opener()

# Photo formats only: Pillow would also hand PostScript to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".heic", ".heif", ".hif"}
    | {".gif", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".jp2"}
)
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos", ".mrw"}
    | {".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
)
# Where each begins, and its bytes: Canon's two, Fujifilm's, Olympus's and Panasonic's.
_RAW_SIGNATURES = ((8, b"CR\x02"), (4, b"ftypcrx"), (0, b"FUJIFILM"), (0, b"IIRO"), (0, b"IIU\0"))
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_SIGNATURE_BYTES = 16
_JPEG_EXIF = re.compile(rb"\xff\xe1(?P<length>..)(?=Exif\0\0)", re.DOTALL)
_THUMBNAIL_FLAG = 1


class CameraRawError(OSError):
    def __init__(self) -> None:
        super().__init__("a camera RAW file; export it as JPEG or TIFF first")


def open_picture(source: Path | bytes) -> Image.Image:
    """Read the header alone, of a file or of its content. An OSError says why it isn't a picture."""
    if isinstance(source, Path) and source.is_dir():
        raise OSError("a folder, not a picture" if os.access(source, os.R_OK) else "a folder that can't be listed")
    if isinstance(source, Path) and source.exists() and not source.is_file():
        raise OSError("not a regular file")
    try:
        picture = Image.open(source if isinstance(source, Path) else io.BytesIO(source), formats=FORMATS)
    except UnidentifiedImageError:
        if _is_declared_raw(source):
            raise CameraRawError from None
        if _head(source).startswith(_JPEG_SIGNATURE):
            return _open_jpeg_around_its_exif(source if isinstance(source, bytes) else source.read_bytes())
        raise OSError("not a picture in a known format" if _head(source) else "the file is empty") from None
    # Most RAW files are TIFFs, of which Pillow would read the thumbnail.
    if picture.format == "TIFF" and (_is_declared_raw(source) or _has_raw_tags(picture)):
        picture.close()
        raise CameraRawError
    return picture


def is_photo(path: Path) -> bool:
    """Whether a file found in a folder is meant as a photo: by its suffix, or else by its content."""
    if path.name.startswith("."):
        return False
    if path.suffix.lower() in SUFFIXES or path.suffix.lower() in RAW_SUFFIXES:
        return True
    try:
        with open_picture(path):
            return True
    except Exception as error:
        return isinstance(error, Image.DecompressionBombError | CameraRawError)


def pixel_count(path: Path) -> int:
    """From the header alone; 0 if there is none."""
    try:
        with open_picture(path) as picture:
            return picture.width * picture.height
    except Exception:
        return 0


def _open_jpeg_around_its_exif(jpeg: bytes) -> Image.Image:
    """Pillow reads the resolution tags as it opens a JPEG, and gives up on some that have the wrong type."""
    exif = b""
    if segment := _JPEG_EXIF.search(jpeg):
        end = segment.start("length") + int.from_bytes(segment["length"])
        exif, jpeg = jpeg[segment.end() : end], jpeg[: segment.start()] + jpeg[end:]
    try:
        picture = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    except UnidentifiedImageError:
        raise OSError("a JPEG whose header is damaged or cut off") from None
    # Pillow may have noted that there is no EXIF, so the image is given it anew.
    picture.info["exif"] = exif
    picture.getexif().load(exif)
    return picture


def _head(source: Path | bytes) -> bytes:
    if isinstance(source, bytes):
        return source[:_SIGNATURE_BYTES]
    with source.open("rb") as file:
        return file.read(_SIGNATURE_BYTES)


def _is_declared_raw(source: Path | bytes) -> bool:
    if isinstance(source, Path) and source.suffix.lower() in RAW_SUFFIXES:
        return True
    head = _head(source)
    return any(head.startswith(signature, start) for start, signature in _RAW_SIGNATURES)


def _has_raw_tags(tiff: Image.Image) -> bool:
    """A DNG says so. Other makers put a thumbnail first, and the sensor's data below it."""
    tags = tiff.getexif()
    thumbnail_first = tags.get(ExifTags.Base.NewSubfileType) == _THUMBNAIL_FLAG
    return ExifTags.Base.DNGVersion in tags or (thumbnail_first and ExifTags.Base.SubIFDs in tags)
