"""The one image loader: any photo a user has becomes upright 8-bit sRGB."""

import io
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
from PIL import ExifTags, Image

from ftgan.errors import FtganError, ImageTooLargeError, UnreadableImageError
from ftgan.files.colours import to_srgb
from ftgan.files.drafts import Drafted, draft_reduction
from ftgan.files.formats import open_picture
from ftgan.files.marks import mark_of

log = logging.getLogger(__name__)

Key = TypeVar("Key")
ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | np.ndarray

MAX_PIXELS = 150_000_000
# What undoes each EXIF orientation.
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def load_image(source: ImageSource) -> Image.Image:
    """Read a path, a file's bytes, a binary stream, a PIL image or a uint8 array (height, width[, 3 or 4]).

    The source is never changed. ftgan's mark, if it has one, stays on the result.
    """
    return _load(source, _decode)


def load_photo(source: ImageSource) -> Image.Image:
    """The same, for a photo that is only searched and cut from. A large JPEG is decoded no finer than that needs."""
    return source if isinstance(source, Drafted) else _load(source, _decode_draft)


def load_each(paths: Mapping[Key, Path]) -> tuple[dict[Key, Image.Image], dict[Key, UnreadableImageError]]:
    """The photos that can be read, and what is wrong with the others."""
    photos, errors = {}, {}
    for key, path in paths.items():
        try:
            photos[key] = load_photo(path)
        except UnreadableImageError as error:
            errors[key] = error
    return photos, errors


def each_of(sources: Iterable[ImageSource]) -> Iterable[ImageSource]:
    """The photos, unless they are one photo."""
    # One photo is often iterable too: over its letters, bytes, lines or rows.
    is_one = isinstance(sources, str | bytes | bytearray | memoryview) or hasattr(sources, "read")
    if is_one or not isinstance(sources, Iterable) or (isinstance(sources, np.ndarray) and sources.ndim < 4):
        raise FtganError(f"Expected a list of photos, or another iterable of them, not one {type(sources).__name__}.")
    return sources


def _load(source: ImageSource, decode: Callable[[Path | bytes, object], Image.Image]) -> Image.Image:
    if isinstance(source, str | os.PathLike):
        return decode(Path(os.fsdecode(source)), Path(os.fsdecode(source)))
    if isinstance(source, bytes | bytearray | memoryview):
        return decode(bytes(source), "bytes")
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Image.Image):
        with _explained(getattr(source, "filename", "") or "PIL image"):
            return _normalized(source)
    if hasattr(source, "read"):
        name = getattr(source, "name", None) or "stream"
        return decode(_read_stream(source, name), name)
    raise UnreadableImageError(
        "None" if source is None else type(source).__name__,
        "expected a path, bytes, a binary stream, a PIL image or a uint8 NumPy array",
    )


def _from_array(array: np.ndarray) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise UnreadableImageError(
            "array", f"expected uint8 RGB shaped (height, width, 3), not {array.dtype} shaped {array.shape}"
        )
    return to_srgb(Image.fromarray(array))


def _read_stream(stream: IO[bytes], name: object) -> bytes:
    if isinstance(stream, io.TextIOBase):
        raise UnreadableImageError(name, "the stream is open as text; open it with mode 'rb'")
    with _explained(name):
        # From its start, as Pillow reads it: a stream that was just written to stands at its end.
        if hasattr(stream, "seekable") and stream.seekable():
            stream.seek(0)
        return bytes(stream.read())


def _decode(source: Path | bytes, name: object, reduction: int = 1) -> Image.Image:
    with _explained(name), open_picture(source) as image:
        return _decoded(image, name, reduction)


def _decode_draft(source: Path | bytes, name: object) -> Image.Image:
    with _explained(name), open_picture(source) as image:
        reduction, size = draft_reduction(image), image.size
        photo = _decoded(image, name, reduction)
        if reduction == 1:
            return photo
        # The file may have changed by the time that it is needed again.
        content = source.read_bytes() if isinstance(source, Path) else source
        return Drafted(size if photo.size == image.size else size[::-1], photo, partial(_decode, content, name))


def _decoded(image: Image.Image, name: object, reduction: int) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if reduction > 1:
        image.draft(None, (max(1, image.width // reduction), max(1, image.height // reduction)))
    # An MPO is a JPEG with previews or depth maps behind it.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        log.warning(f"{name}: it has several pages or frames, and only the first is read.")
    photo = _normalized(image)
    if photo is image:
        # An opened file keeps its decoder's state in `info`, so that can only be replaced on a copy.
        photo = image.copy()
    photo.info = _kept_metadata(image)
    return photo


def _normalized(image: Image.Image) -> Image.Image:
    """The image itself if it is upright sRGB already."""
    image.load()
    turn = _to_upright(image)
    photo = to_srgb(image)
    if turn is not None:
        photo = photo.transpose(turn)
    if photo is not image:
        photo.info = _kept_metadata(image)
    return photo


def _to_upright(image: Image.Image) -> Image.Transpose | None:
    # Pillow's exif_transpose also writes the other tags back, and fails on any of the wrong type.
    try:
        return _TO_UPRIGHT.get(int(image.getexif().get(ExifTags.Base.Orientation, 1)))
    except Exception:  # Damaged EXIF raises many kinds of error. Viewers show such a photo as it is stored.
        return None


def _kept_metadata(image: Image.Image) -> dict[str | tuple[int, int], object]:
    """The mark alone. An orientation or a profile would be applied a second time."""
    mark = mark_of(image)
    return {"Description": mark.value} if mark else {}


@contextmanager
def _explained(name: object) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise ImageTooLargeError(name, f"more than {MAX_PIXELS // 10**6} megapixels") from None
    except Exception as error:  # Decoders raise many kinds of error on damaged data.
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or "it is closed or damaged"
        raise UnreadableImageError(name, cause) from error
