"""Cutting a square out of a photo of any size, in ONNX's own operators. In the command, Pillow does this."""

from functools import cache

import onnx.parser
import torch
from torch import Tensor

from alignment.geometry.canvas import PADDING_RGB
from alignment.geometry.frames import CANVAS
from ftgan.models.graphs.exporter import OPSET
from ftgan.models.graphs.graph import Graph

# Padding by less than nothing crops, so one operator does both.
_CUTTING = """
<ir_version: 9, opset_import: ["": {opset}]>
cut (uint8[1, height, width, 3] photo, int64[1, 4] margins) => (float[1, 3, {side_px}, {side_px}] levels)
<uint8 grey = {{{grey}}}, int64[2] axes = {{1, 2}}, int64[1] first = {{0}},
 int64[4] size = {{1, {side_px}, {side_px}, 3}}>
{{
    pads = Squeeze(margins, first)
    square = Pad(photo, pads, grey, axes)
    resized = Resize <mode = "cubic", antialias = 1> (square, , , size)
    planes = Transpose <perm = [0, 3, 1, 2]> (resized)
    levels = Cast <to = 1> (planes)
}}
"""


def cut_square(photo: Tensor, corner: Tensor, side: Tensor, side_px: int) -> Tensor:
    """(1, 3, side_px, side_px), in 0..255 and grey beyond the edges of a photo (h, w, 3).

    The square's top left `corner` (2,) and its `side` are in whole pixels.
    """
    before, after = -corner, corner + side - photo_size(photo)
    return _graph(side_px)(photo[None], torch.cat([before.flip(0), after.flip(0)]).long()[None])


def cut_canvas(photo: Tensor, boxes: Tensor, shrink: int = 1) -> tuple[Tensor, Tensor]:
    """The upright CANVAS around one box (1, 4), in 0..1; and the window (1, 4) that it was cut around."""
    side = (boxes[0, 2] * CANVAS.span).round().clamp(min=1)
    corner = (boxes[0, :2] + 0.5 - side / 2).round()
    window = torch.cat([corner + side / 2 - 0.5, side[None] / CANVAS.span, torch.zeros(1)])[None]
    return cut_square(photo, corner, side, CANVAS.width_px // shrink) / 255, window


def photo_size(photo: Tensor) -> Tensor:
    """(2,): its width and height, as values of the graph."""
    return torch.stack([torch.scalar_tensor(photo.shape[1]), torch.scalar_tensor(photo.shape[0])])


@cache
def _graph(side_px: int) -> Graph:
    text = _CUTTING.format(opset=OPSET, side_px=side_px, grey=PADDING_RGB[0])
    return Graph(onnx.parser.parse_model(text).SerializeToString())
