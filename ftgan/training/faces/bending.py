"""Smooth maps that bring one set of keypoints onto another."""

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry import layouts
from alignment.geometry.boxes import true_box
from alignment.geometry.frames import UNITS, Frame

_CELL_PX = 6
_STIFFNESS, _NOISE_REACH = 0.15, 0.41


def nearness(a: Tensor, b: Tensor, reach: float) -> Tensor:
    """(n, j, k): 1 where points (n, j, 2) lie on points (n, k, 2), falling off as a Gaussian."""
    return (-((torch.cdist(a, b) / reach) ** 2) / 2).clamp(min=-40).exp()


def cells(frame: Frame) -> Tensor:
    """(1, k, 2): a coarse lattice over a square frame, from corner to corner."""
    along = torch.linspace(0, frame.width_px - 1, frame.width_px // _CELL_PX)
    return torch.stack(torch.meshgrid(along, along, indexing="xy"), -1).view(1, -1, 2)


def spread_over(frame: Frame, values: Tensor) -> Tensor:
    """Values (n, k, c) at the frame's `cells` to maps (n, c, h, w)."""
    maps = values.mT.unflatten(2, (frame.width_px // _CELL_PX, -1))
    return F.interpolate(maps, (frame.height_px, frame.width_px), mode="bilinear", align_corners=True)


def bend(frame: Frame, points: Tensor, targets: Tensor, reach: float) -> Tensor:
    """A sampling grid (n, h, w, 2) that takes `points` (n, 68, 2) of the frame close to `targets` in another picture.

    Each point pulls on what lies within about `reach` eye-to-mouth units.
    """
    own_boxes, target_boxes = true_box(points), true_box(targets)
    start, places = UNITS.from_source(points, own_boxes), UNITS.from_source(cells(frame), own_boxes)
    kernel = nearness(start, start, reach) + _STIFFNESS * torch.eye(layouts.COUNT)
    # The kernel is positive definite, so nothing need wait for a check of the solution.
    amounts = torch.linalg.solve_ex(kernel, UNITS.from_source(targets, target_boxes) - start).result
    bent = places + nearness(places, start, reach) @ amounts
    return spread_over(frame, UNITS.to_source(bent, target_boxes)).permute(0, 2, 3, 1)


def shape_noise(fronts: Tensor) -> Tensor:
    """Symmetric shifts of about 1 for frontal keypoints (n, 68, 2) in eye-to-mouth units. Neighbours share them."""
    noise = F.normalize(nearness(fronts, fronts, _NOISE_REACH), dim=2) @ torch.randn_like(fronts)
    return (noise + layouts.mirror(noise, 1)) * torch.rand(len(fronts), 1, 1) / 2**0.5
