"""The one crop geometry: oriented face boxes, and the frames that pictures are cut to.

A box is (centre x, centre y, width, roll): pixels, and radians clockwise on screen. An offset
moves a box in its own axes: (x shift, y shift, log of the scale, roll), shifts in box widths.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.layouts import EYES, MOUTH

ASPECT = 56 / 46
# The true box, in units of the distance from the eyes' midpoint to the mouth's centre.
WIDTH_IN_EYE_MOUTH = 2.3
CENTRE_BELOW_EYES = 0.4


def _rotate(points: Tensor, radians: Tensor) -> Tensor:
    x, y = points.unbind(-1)
    cos, sin = radians.cos(), radians.sin()
    return torch.stack([x * cos - y * sin, x * sin + y * cos], -1)


def box_from_axis(centre: Tensor, down: Tensor) -> Tensor:
    """Boxes (n, 4) around `centre` (n, 2), for faces whose eyes-to-mouth vector is `down` (n, 2)."""
    roll = torch.atan2(-down[:, 0], down[:, 1])
    return torch.column_stack([centre, down.norm(dim=-1) * WIDTH_IN_EYE_MOUTH, roll])


def true_box(keypoints: Tensor, parts: tuple[slice, slice] = (EYES, MOUTH)) -> Tensor:
    """Boxes (n, 4) that put the eyes' midpoint and the mouth's centre of points (n, k, 2) at fixed places."""
    eyes, mouth = (keypoints[:, part].mean(1) for part in parts)
    down = mouth - eyes
    return box_from_axis(eyes + CENTRE_BELOW_EYES * down, down)


def move(boxes: Tensor, offsets: Tensor) -> Tensor:
    """Apply offsets (n, 4) to boxes (n, 4)."""
    centre = boxes[:, :2] + _rotate(offsets[:, :2], boxes[:, 3]) * boxes[:, 2:3]
    return torch.column_stack([centre, boxes[:, 2] * offsets[:, 2].exp(), boxes[:, 3] + offsets[:, 3]])


def invert(offsets: Tensor) -> Tensor:
    """The offsets (n, 4) that undo these."""
    shift = -_rotate(offsets[:, :2], -offsets[:, 3]) / offsets[:, 2:3].exp()
    return torch.cat([shift, -offsets[:, 2:]], 1)


def corner_error(found: Tensor, true: Tensor) -> Tensor:
    """Mean distance between the corners of two sets of boxes (n,), in widths of the true box."""
    unit = found.new_tensor([[-1, -ASPECT], [1, -ASPECT], [1, ASPECT], [-1, ASPECT]]) / 2
    a, b = (box[:, None, :2] + _rotate(unit, box[:, 3:]) * box[:, None, 2:3] for box in (found, true))
    return (a - b).norm(dim=-1).mean(1) / true[:, 2]


def pixel_grid(width_px: int, height_px: int, device: torch.device | None = None) -> Tensor:
    """Every pixel's own coordinates, (height, width, 2)."""
    xs, ys = (torch.arange(n, dtype=torch.float32, device=device) for n in (width_px, height_px))
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1)


def sample(pictures: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """Read pictures (n, c, H, W) at points (n, h, w, 2), giving (n, c, h, w). The border extends outward."""
    size = points.new_tensor([pictures.shape[3], pictures.shape[2]])
    return F.grid_sample(pictures, (2 * points + 1) / size - 1, mode, padding_mode="border", align_corners=False)


@dataclass(frozen=True)
class Frame:
    """A picture centred on a box and upright with it, `span` box widths across."""

    width_px: int
    height_px: int
    span: float

    def to_source(self, points: Tensor, boxes: Tensor) -> Tensor:
        """Carry points (n, k, 2) from this frame to the picture that the boxes (n, 4) lie in."""
        centred = (points - self._centre(points)) * self._step(boxes)
        return _rotate(centred, boxes[:, 3:]) + boxes[:, None, :2]

    def from_source(self, points: Tensor, boxes: Tensor) -> Tensor:
        """The inverse of `to_source`."""
        upright = _rotate(points - boxes[:, None, :2], -boxes[:, 3:])
        return upright / self._step(boxes) + self._centre(points)

    def box_to_source(self, inner: Tensor, boxes: Tensor) -> Tensor:
        """As `to_source`, for boxes (n, 4) in this frame."""
        centre = self.to_source(inner[:, None, :2], boxes)[:, 0]
        return torch.column_stack([centre, inner[:, 2] * self._step(boxes).flatten(), inner[:, 3] + boxes[:, 3]])

    def box_from_source(self, outer: Tensor, boxes: Tensor) -> Tensor:
        """The inverse of `box_to_source`."""
        centre = self.from_source(outer[:, None, :2], boxes)[:, 0]
        return torch.column_stack([centre, outer[:, 2] / self._step(boxes).flatten(), outer[:, 3] - boxes[:, 3]])

    def grid(self, boxes: Tensor) -> Tensor:
        """Where each of this frame's pixels lies, (n, h, w, 2), in the picture that the boxes (n, 4) lie in."""
        pixels = pixel_grid(self.width_px, self.height_px, boxes.device).view(1, -1, 2)
        return self.to_source(pixels, boxes).view(-1, self.height_px, self.width_px, 2)

    def crop(self, pictures: Tensor, boxes: Tensor, mode: str = "bilinear") -> Tensor:
        """Cut one box from each picture. Nothing is smoothed: pool pictures that are much finer than the frame."""
        return sample(pictures, self.grid(boxes), mode)

    def centre_box(self) -> Tensor:
        """The box (1, 4) that this frame was cut around, in the frame's own pixels."""
        return torch.tensor([[(self.width_px - 1) / 2, (self.height_px - 1) / 2, self.width_px / self.span, 0.0]])

    def _centre(self, like: Tensor) -> Tensor:
        return like.new_tensor([self.width_px - 1, self.height_px - 1]) / 2

    def _step(self, boxes: Tensor) -> Tensor:
        return boxes[:, None, 2:3] * (self.span / self.width_px)


def shrink_boxes(boxes: Tensor, factor: int) -> Tensor:
    """Boxes (n, 4) in the coordinates of their pictures pooled by `factor`."""
    centre = (boxes[:, :2] + 0.5) / factor - 0.5
    return torch.column_stack([centre, boxes[:, 2] / factor, boxes[:, 3]])


# Each face is cut from its photo once, to a CANVAS; every later stage reads that.
CANVAS = Frame(320, 320, 2.6)
# The output picture, in which the eyes lie 44 px above the mouth.
PORTRAIT = Frame(160, 160, 160 / 44 / WIDTH_IN_EYE_MOUTH)
