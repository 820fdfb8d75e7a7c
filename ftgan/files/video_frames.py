"""From a decoded video frame to the picture that a player shows: upright, in square pixels, and in sRGB."""

from typing import Any

import numpy as np
from PIL import Image

from ftgan.files.hdr import HLG, PQ, to_standard_range

_THUMBNAIL_PX = 160
# The colour matrices that FFmpeg's scaler refuses, as ITU-T H.273 numbers them. Only the first is in real use.
_YCGCO, _REFUSED_MATRICES = 8, (8, 10, 11, 12, 13, 14, 16, 17)
_UNSPECIFIED_MATRIX, _FULL_RANGE = 2, 2


def grey_thumbnail(frame: Any) -> np.ndarray:
    matrix = frame.colorspace
    if matrix in _REFUSED_MATRICES:
        frame.colorspace = _UNSPECIFIED_MATRIX
    small = frame.reformat(_THUMBNAIL_PX, _THUMBNAIL_PX, "gray", interpolation="AREA").to_ndarray()
    frame.colorspace = matrix
    return _as_shown(small, frame)


def shown_picture(frame: Any, pixel_aspect: float) -> Image.Image:
    size = round(frame.width * pixel_aspect), frame.height
    if frame.colorspace == _YCGCO:
        frame.colorspace = _UNSPECIFIED_MATRIX
        pixels = _from_ycgco(frame.reformat(*size, "yuv444p").to_ndarray(), frame.color_range == _FULL_RANGE)
    elif frame.color_trc in (PQ, HLG):
        signal = frame.reformat(*size, "rgb48le").to_ndarray()
        pixels = np.asarray(to_standard_range(signal, frame.color_trc, frame.color_primaries))
    else:
        pixels = frame.reformat(*size, "rgb24").to_ndarray()
    return Image.fromarray(np.ascontiguousarray(_as_shown(pixels, frame)))


def _from_ycgco(planes: np.ndarray, full_range: bool) -> np.ndarray:
    luma, green, orange = planes.astype(np.float32) - np.array([0, 128, 128], np.float32)[:, None, None]
    if not full_range:
        luma, green, orange = (luma - 16) * (255 / 219), green * (255 / 224), orange * (255 / 224)
    rgb = np.stack([luma - green + orange, luma + green, luma - green - orange], 2)
    return rgb.round().clip(0, 255).astype(np.uint8)


def _as_shown(pixels: np.ndarray, frame: Any) -> np.ndarray:
    """Turned and mirrored by the display matrix, which takes a stored (x, y) to (ax + cy, bx + dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return pixels
    (a, b), (c, d) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
