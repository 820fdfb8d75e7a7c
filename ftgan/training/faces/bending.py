"""Smooth maps that bring one set of keypoints onto another."""

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry import layouts as layout
from alignment.geometry.boxes import PORTRAIT, Frame, true_box

_CELL_PX = 6


def nearness(a: Tensor, b: Tensor, reach_px: float) -> Tensor:
    """(n, j, k): 1 where points (n, j, 2) lie on points (n, k, 2), falling off as a Gaussian."""
    return (-((torch.cdist(a, b) / reach_px) ** 2) / 2).clamp(min=-40).exp()


def cells(frame: Frame) -> Tensor:
    """(1, k, 2): a coarse lattice over a square frame, from corner to corner."""
    along = torch.linspace(0, frame.width_px - 1, frame.width_px // _CELL_PX)
    return torch.stack(torch.meshgrid(along, along, indexing="xy"), -1).view(1, -1, 2)


def spread_over(frame: Frame, values: Tensor) -> Tensor:
    """Values (n, k, c) at the frame's `cells` to maps (n, c, h, w)."""
    maps = values.mT.unflatten(2, (frame.width_px // _CELL_PX, -1))
    return F.interpolate(maps, (frame.height_px, frame.width_px), mode="bilinear", align_corners=True)


def bend(frame: Frame, points: Tensor, targets: Tensor, reach_px: float) -> Tensor:
    """A map (n, h, w, 2) that takes `points` (n, 68, 2) of the frame close to `targets` in another picture."""
    ours, theirs = true_box(points), true_box(targets)
    start, places = PORTRAIT.from_source(points, ours), PORTRAIT.from_source(cells(frame), ours)
    kernel = nearness(start, start, reach_px) + 0.15 * torch.eye(layout.COUNT)
    amounts = torch.linalg.solve(kernel, PORTRAIT.from_source(targets, theirs) - start)
    bent = places + nearness(places, start, reach_px) @ amounts
    return spread_over(frame, PORTRAIT.to_source(bent, theirs)).permute(0, 2, 3, 1)


def shape_noise(shapes: Tensor) -> Tensor:
    """Symmetric shifts (n, 68, 2) of about one pixel, which neighbouring keypoints share."""
    noise = F.normalize(nearness(shapes, shapes, 18), dim=2) @ torch.randn_like(shapes)
    return (noise + layout.mirror(noise, 1)) * torch.rand(len(shapes), 1, 1) / 2**0.5
