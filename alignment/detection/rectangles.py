"""What a detector finds, as rows (k, 5): a rectangle's x, y, width and height, and its confidence."""

import torch
from torch import Tensor

from alignment.geometry.boxes import rotate

# Rectangles are rounded to this, which hides the rounding errors of a batch.
_STEP_PX = 0.25
# Two rectangles are of one face if this share of the smaller lies within the other.
_SAME_FACE_SHARE = 0.7
# A rectangle that is dropped drops no others. Each round settles one more link of such a chain.
_SETTLING_ROUNDS = 3
# The true box, in heights of a detection.
_BOX_WIDTH, _CENTRE_BELOW_MIDDLE = 0.86, 0.03


def from_corners(boxes: Tensor) -> Tensor:
    """From MTCNN's rows (k, 6)."""
    rectangles = torch.cat([boxes[:, 1:3], boxes[:, 3:5] - boxes[:, 1:3]], 1)
    return torch.cat([(rectangles / _STEP_PX).round() * _STEP_PX, boxes[:, 5:]], 1)


def scaled(faces: Tensor, factor: float | Tensor) -> Tensor:
    return torch.cat([faces[:, :4] * factor, faces[:, 4:]], 1)


def shifted(faces: Tensor, shift_px: float) -> Tensor:
    """Moved as far across as down."""
    return torch.cat([faces[:, :2] + shift_px, faces[:, 2:]], 1)


def turned_about(faces: Tensor, middle_px: float, radians: Tensor) -> Tensor:
    """With their centres turned clockwise about the middle of a square picture."""
    halves = faces[:, 2:4] / 2
    return torch.cat([rotate(faces[:, :2] + halves - middle_px, radians) + middle_px - halves, faces[:, 2:]], 1)


def areas(faces: Tensor) -> Tensor:
    return faces[:, 2] * faces[:, 3]


def distinct(faces: Tensor) -> Tensor:
    """Without those that lie mostly within an earlier one, or around it."""
    low, high, area = faces[:, :2], faces[:, :2] + faces[:, 2:4], areas(faces)
    across, down = (torch.minimum(high[:, None], high) - torch.maximum(low[:, None], low)).clamp(min=0).unbind(2)
    is_same = across * down > _SAME_FACE_SHARE * torch.minimum(area[:, None], area)
    order = torch.ones_like(area).cumsum(0)
    repeats = (is_same & (order[:, None] < order)).float()
    kept = torch.ones_like(area)
    for _ in range(_SETTLING_ROUNDS):
        kept = ((kept[:, None] * repeats).sum(0) == 0).float()
    return faces[kept.nonzero()[:, 0]]


def by_size(faces: Tensor) -> Tensor:
    return faces[areas(faces).argsort(descending=True, stable=True)]


def first_guesses(rectangles: Tensor, heights_px: Tensor, rolls: Tensor) -> Tensor:
    """The boxes (n, 4) that are as near to the true ones as rectangles (n, 4) alone allow.

    `heights_px` (n,) are from brow to chin, and `rolls` (n,) say how the faces lie.
    """
    below = torch.stack([torch.zeros_like(heights_px), _CENTRE_BELOW_MIDDLE * heights_px], 1)
    centres = rectangles[:, :2] + rectangles[:, 2:] / 2 + rotate(below, rolls)
    return torch.column_stack([centres, _BOX_WIDTH * heights_px, rolls])
