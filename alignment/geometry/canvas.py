"""Cutting a face's surroundings out of a photo of any size."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.geometry.boxes import QUARTER_TURN
from alignment.geometry.frames import CANVAS
from alignment.geometry.maps import ramp, to_device

PADDING_RGB = (128, 128, 128)
PADDING = PADDING_RGB[0] / 255
# The padding reaches into resampled pixels up to the first distance from a photo's edge. The fade ends at the second.
_EDGE_PX = (2, 6)


def window_around(boxes: Tensor) -> Tensor:
    """The boxes (n, 4) that canvases are cut around: rolled by whole quarter turns only.

    They are in whole pixels, so that the rounding errors of a batch don't change a canvas.
    """
    return torch.column_stack([boxes[:, :3].round(), (boxes[:, 3] / QUARTER_TURN).round() * QUARTER_TURN])


def cut_canvas(photo: Image.Image, window: Tensor, shrink: float = 1) -> Image.Image:
    """The CANVAS around a window (4,), resampled without aliasing, and grey beyond the photo's edges."""
    x, y, width, roll = window.tolist()
    side_px = round(CANVAS.width_px / shrink)
    step = width * CANVAS.span / side_px
    # Pillow counts from the first pixel's corner, half a pixel before its centre.
    left, top = (centre + 0.5 - width * CANVAS.span / 2 for centre in (x, y))
    x0, y0 = (max(0, math.ceil(-start / step)) for start in (left, top))
    x1 = min(side_px, math.floor((photo.width - left) / step))
    y1 = min(side_px, math.floor((photo.height - top) / step))
    canvas = Image.new("RGB", (side_px, side_px), PADDING_RGB)
    if x1 > x0 and y1 > y0:
        region = (
            max(0, left + x0 * step),
            max(0, top + y0 * step),
            min(photo.width, left + x1 * step),
            min(photo.height, top + y1 * step),
        )
        resampling = Image.Resampling.LANCZOS if shrink <= 1 else Image.Resampling.HAMMING
        canvas.paste(photo.resize((x1 - x0, y1 - y0), resampling, region, reducing_gap=2), (x0, y0))
    quarter_turns = round(roll / QUARTER_TURN) % 4
    return canvas.rotate(90 * quarter_turns) if quarter_turns else canvas


def photo_extents(photos: Sequence[Image.Image], windows: Tensor) -> Tensor:
    """(n, 2, 2): the top left and the bottom right corner of each photo, in the CANVAS around its window (n, 4)."""
    return extents_in_canvases(torch.tensor([photo.size for photo in photos], dtype=torch.float32), windows)


def extents_in_canvases(photo_sizes: Tensor, windows: Tensor) -> Tensor:
    """The same, from the photos' widths and heights (n, 2)."""
    return _corners_in_canvases(torch.stack([torch.zeros_like(photo_sizes), photo_sizes - 1], 1), windows)


def rectangles_in_canvases(rectangles: Tensor, windows: Tensor) -> Tensor:
    """Rectangles (n, 4) of photos, in the canvases, which are upright however the photos lie."""
    corners = torch.stack([rectangles[:, :2], rectangles[:, :2] + rectangles[:, 2:]], 1)
    low, high = _corners_in_canvases(corners, windows).unbind(1)
    return torch.cat([low, high - low], 1)


def _corners_in_canvases(corners: Tensor, windows: Tensor) -> Tensor:
    return CANVAS.from_source(corners, windows).sort(1).values


def within(extents: Tensor, places: Tensor) -> Tensor:
    """(n, 1, h, w): 1 where canvas pixels (n, h, w, 2) lie well on their photos, and 0 where they are padding."""
    margins = torch.minimum(places - extents[:, None, None, 0], extents[:, None, None, 1] - places)
    return ramp(torch.minimum(margins[..., 0], margins[..., 1]), *_EDGE_PX)[:, None]


def to_tensors(pictures: Sequence[Image.Image], device: torch.device | None = None) -> Tensor:
    """8-bit pictures of one size as (n, channels, height, width) in 0..1."""
    levels = torch.from_numpy(np.stack([np.atleast_3d(np.asarray(picture)) for picture in pictures]))
    return to_device(levels, device).permute(0, 3, 1, 2).contiguous().float().div_(255)


def to_tensor(picture: Image.Image, device: torch.device | None = None) -> Tensor:
    """The same for one, (channels, height, width)."""
    return to_tensors([picture], device)[0]


def to_picture(tensor: Tensor) -> Image.Image:
    """The inverse of `to_tensor`, for RGB and RGBA."""
    return Image.fromarray(to_levels(tensor.detach()).cpu().numpy())


def to_levels(pictures: Tensor) -> Tensor:
    """Pictures (..., channels, h, w) in 0..1 as uint8 (..., h, w, channels)."""
    return (pictures.clamp(0, 1) * 255).round().byte().movedim(-3, -1)
