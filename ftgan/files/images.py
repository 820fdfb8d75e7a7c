"""The one image loader: any photo a user has becomes upright 8-bit RGB."""

import os
import warnings
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ftgan.errors import ImageTooLargeError, UnreadableImageError

pi_heif.register_heif_opener()
# Blocks this large go back to the system when freed. Smaller ones stay with the thread that had them.
Image.core.set_block_size(2**26)
# Pillow warns of sizes that MAX_PIXELS allows and of odd metadata. A filter for each call would not be thread-safe.
warnings.filterwarnings("ignore", module=r"PIL\.(Image$|\w+ImagePlugin)")

ImageSource = str | os.PathLike[str] | Image.Image | np.ndarray

MAX_PIXELS = 150_000_000
# Photo formats only: Pillow would also hand PostScript to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".heic", ".heif", ".hif"}
    | {".gif", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".jp2"}
)


def load_image(source: ImageSource) -> Image.Image:
    """Read a path, a PIL image or a uint8 array (height, width[, 3 or 4]). The source is never changed."""
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.ndim < 2 or source.shape[2:] not in ((), (3,), (4,)):
            raise UnreadableImageError(
                "array", f"expected uint8 RGB shaped (height, width, 3), not {source.dtype} shaped {source.shape}"
            )
        return _to_rgb(Image.fromarray(source))
    if isinstance(source, Image.Image):
        turned = source.getexif().get(ExifTags.Base.Orientation, 1) != 1
        return _to_rgb(ImageOps.exif_transpose(source) if turned else source)
    return _read(Path(source))


def is_photo(path: Path) -> bool:
    """Whether a file found in a folder is meant as a photo: by its suffix, or else by its content."""
    if path.name.startswith("."):
        return False
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        with _open(path):
            return True
    except Exception as error:
        return isinstance(error, Image.DecompressionBombError)


def pixel_count(path: Path) -> int:
    """From the header alone; 0 if there is none."""
    try:
        with _open(path) as image:
            return image.width * image.height
    except Exception:
        return 0


def _open(path: Path) -> Image.Image:
    if path.exists() and not path.is_file():
        raise OSError("a folder that can't be listed" if path.is_dir() else "not a regular file")
    return Image.open(path, formats=FORMATS)


def _read(path: Path) -> Image.Image:
    too_large = ImageTooLargeError(path, f"more than {MAX_PIXELS // 10**6} megapixels")
    try:
        with _open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            ImageOps.exif_transpose(image, in_place=True)
            upright = _to_rgb(image)
            upright.info = {}
            return upright
    except (ImageTooLargeError, Image.DecompressionBombError):
        raise too_large from None
    except UnidentifiedImageError:
        cause = "not a picture in a known format" if path.stat().st_size else "the file is empty"
        raise UnreadableImageError(path, cause) from None
    except Exception as error:  # Decoders raise many kinds of error on damaged data.
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise UnreadableImageError(path, cause) from error


def _to_rgb(image: Image.Image) -> Image.Image:
    image.load()
    if image.mode.startswith(("I", "F")):
        values = np.array(image, np.float32)
        # Scientific cameras put 10 or 12 bits in a 16-bit file, and floats are usually 0..1.
        white = next((top for top in (1, 255, 1023, 4095) if values.max() <= top), 65535)
        values *= 255 / white
        image = Image.fromarray(values.round(out=values).clip(0, 255, out=values).astype(np.uint8))
    if image.has_transparency_data:
        # What lies under wholly transparent pixels is arbitrary, and was not meant to be seen.
        clear = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", clear.size, "white")
        image.paste(clear, mask=clear.getchannel("A").point(lambda alpha: 255 * (alpha > 0)))
    return image if image.mode == "RGB" else image.convert("RGB")
