"""Making new people: one person's eyes, nose or mouth and jaw are blended into another's face, in both views alike."""

import torch
from torch import Tensor

from alignment.geometry.frames import CANVAS, Frame
from alignment.geometry.maps import constant, sample
from ftgan.training.faces.bending import bend, cells, nearness, spread_over

# The part that each keypoint belongs to: 0 brows and eyes, 1 nose, 2 mouth and jaw, 3 temples.
_PARTS = [3] * 2 + [2] * 13 + [3] * 2 + [0] * 11 + [1] * 8 + [0] * 12 + [2] * 20
# In eye-to-mouth units.
_BEND_REACH, _PART_REACH = 0.364, 0.224
_CHEEKS = [2, 3, 13, 14]
# Only the middle of a canvas holds face.
_MARGIN_PX = 64
_WINDOW = Frame(CANVAS.width_px - 2 * _MARGIN_PX, CANVAS.height_px - 2 * _MARGIN_PX, 1)


def morph_shares(count: int) -> Tensor:
    """(count, 68, 1): how much of the donor each keypoint takes. A part is mostly wholly one person's."""
    shares = (2.4 * torch.rand(count, 4) - 0.5).clamp(0, 1)
    shares[:, 3] = 0
    return shares[:, constant(_PARTS).long(), None]


def skin_colour(canvases: Tensor, keypoints: Tensor) -> Tensor:
    """(n, 3, 1, 1): the mean colour of a front between its nose and its cheeks' outline."""
    steps = torch.linspace(0.3, 0.7, 8).view(8, 1)
    points = torch.lerp(keypoints[:, constant(_CHEEKS).long(), None], keypoints[:, None, None, 29], steps)
    return sample(canvases[:, :3], points).mean((2, 3), keepdim=True) + 0.01


def morph(canvases: Tensor, keypoints: Tensor, donors: Tensor, donor_keypoints: Tensor, shares: Tensor) -> None:
    """Blend the donors' parts into canvases (n, 4, 320, 320), bent onto their keypoints. Hair and backdrop stay."""
    window, points = canvases[..., _MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX], keypoints - _MARGIN_PX
    donated = sample(donors, bend(_WINDOW, points, donor_keypoints, _BEND_REACH), "bicubic").clamp_(0, 1)
    near = nearness(cells(_WINDOW), points, _PART_REACH * CANVAS.unit_px)
    within = (cells(_WINDOW) - _WINDOW.centre_box()[0, :2]).abs().amax(2, keepdim=True) < _WINDOW.width_px / 2 - 1
    mask = spread_over(_WINDOW, within * (near @ shares) / (near.sum(2, keepdim=True) + 0.1))
    window[:, :3].lerp_(donated[:, :3], mask * (1 - window[:, 3:]) * (1 - donated[:, 3:]))
