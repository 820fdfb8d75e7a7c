"""Oriented face boxes.

A box is (centre x, centre y, width, roll): pixels, and radians clockwise on screen. An offset
moves a box in its own axes: (x shift, y shift, log of the scale, roll), shifts in box widths.
"""

import math

import torch
from torch import Tensor

from alignment.geometry.layouts import EYES, MOUTH
from alignment.geometry.maps import constant

ASPECT = 56 / 46
QUARTER_TURN = math.pi / 2
# The true box, in eye-to-mouth units: the distance from the eyes' midpoint to the mouth's centre.
WIDTH_IN_EYE_MOUTH = 2.3
CENTRE_BELOW_EYES = 0.4
# Where MTCNN puts its rectangle on a front, in the same units from the true box's centre: x, y, width and height.
_USUAL_RECTANGLE = (-1.06, -1.49, 2.14, 2.84)


def rotate(points: Tensor, radians: Tensor) -> Tensor:
    """Points (..., 2), turned clockwise on screen about (0, 0)."""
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


def usual_rectangles(keypoints: Tensor) -> Tensor:
    """(n, 4): the x, y, width and height that a detector would give for upright faces (n, 68, 2)."""
    boxes = true_box(keypoints)
    rectangles = constant(_USUAL_RECTANGLE, boxes.device) * boxes[:, 2:3] / WIDTH_IN_EYE_MOUTH
    return torch.cat([boxes[:, :2] + rectangles[:, :2], rectangles[:, 2:]], 1)


def move(boxes: Tensor, offsets: Tensor) -> Tensor:
    """Apply offsets (n, 4) to boxes (n, 4)."""
    centre = boxes[:, :2] + rotate(offsets[:, :2], boxes[:, 3]) * boxes[:, 2:3]
    return torch.cat([centre, boxes[:, 2:3] * offsets[:, 2:3].exp(), boxes[:, 3:] + offsets[:, 3:]], 1)


def invert(offsets: Tensor) -> Tensor:
    """The offsets (n, 4) that undo these."""
    shift = -rotate(offsets[:, :2], -offsets[:, 3]) / offsets[:, 2:3].exp()
    return torch.cat([shift, -offsets[:, 2:]], 1)


def corner_error(found: Tensor, true: Tensor) -> Tensor:
    """Mean distance between the corners of two sets of boxes (n,), in widths of the true box."""
    unit = found.new_tensor([[-1, -ASPECT], [1, -ASPECT], [1, ASPECT], [-1, ASPECT]]) / 2
    a, b = (box[:, None, :2] + rotate(unit, box[:, 3:]) * box[:, None, 2:3] for box in (found, true))
    return (a - b).norm(dim=-1).mean(1) / true[:, 2]


def shrink_boxes(boxes: Tensor, factor: int) -> Tensor:
    """Boxes (n, 4) in the coordinates of their pictures pooled by `factor`."""
    centre = (boxes[:, :2] + 0.5) / factor - 0.5
    return torch.cat([centre, boxes[:, 2:3] / factor, boxes[:, 3:]], 1)
