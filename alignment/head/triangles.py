"""Piecewise affine maps: one affine map on each triangle of a set of points."""

import torch
import torch.nn.functional as F
from scipy.spatial import Delaunay
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from alignment.geometry.frames import Frame

# Triangles reach this share of their size past their edges, so that rounding leaves no pixel between two.
_OVERLAP = 1e-3


def piecewise_affine(points: Tensor, targets: Tensor, frame: Frame, device: torch.device | None = None) -> Tensor:
    """Each pixel's image (..., h, w, 2) under the map that takes `points` (..., k, 2) to `targets`.

    The map is affine on each Delaunay triangle of `points`. Pixels outside them all stay where they are.
    The points are on the CPU, and all that is done for each pixel is done on the `device`.
    """
    batch_shape = points.shape[:-2]
    points, targets = (values.reshape(-1, *points.shape[-2:]) for values in (points, targets))
    triangles = torch.arange(len(points)).view(-1, 1, 1), pad_sequence(list(map(_delaunay, points)), batch_first=True)
    corners = F.pad(points.double(), (0, 1), value=1)[triangles]
    solid = torch.linalg.det(corners).abs() > 1e-6
    # (x, y, 1) times a triangle's matrix gives the weights of its three corners. A flat one holds no pixel.
    nowhere = torch.tensor([[0.0], [0.0], [-1.0]])
    weights = torch.where(solid[..., None, None], torch.linalg.inv_ex(corners).inverse, nowhere)
    maps = torch.cat([weights @ targets.double()[triangles], torch.eye(3, 2).expand(len(points), 1, 3, 2)], 1)
    weights, maps = (values.float().to(device, non_blocking=True) for values in (weights, maps.flatten(2).mT))

    own = maps.gather(2, _triangle_of_pixels(weights, frame).flatten(1)[:, None].expand(-1, 6, -1))
    across, down, offset = own.view(-1, 3, 2, *frame.size).unbind(1)
    ys, xs = (torch.arange(side, dtype=torch.float32, device=device) for side in frame.size)
    return offset.addcmul(across, xs).addcmul_(down, ys[:, None]).movedim(1, 3).view(*batch_shape, *frame.size, 2)


def _delaunay(points: Tensor) -> Tensor:
    # Symmetric points have several Delaunay meshes. A slight shear picks one, where rounding errors otherwise would.
    return torch.from_numpy(Delaunay((points + 0.01 * points.flip(1) * torch.tensor([1, 0])).numpy()).simplices).long()


def _triangle_of_pixels(weights: Tensor, frame: Frame) -> Tensor:
    """(n, h, w): the triangle in which a pixel's three weights are positive, or else the number of triangles.

    Each triangle covers one run of each row. Of the runs that have begun at a pixel, it is in the one that ends last.
    """
    count, device, (height, width) = weights.shape[1], weights.device, frame.size
    across, down, offset = weights.permute(2, 3, 0, 1)[..., None, :].contiguous()
    across = torch.where(across.abs() < 1e-12, 1e-12, across)
    crossings = (offset + _OVERLAP).addcmul(down, torch.arange(height, device=device)[:, None]) / -across
    first = (crossings * (across > 0)).amax(0).ceil().clamp(0, width)
    last = (crossings + torch.where(across > 0, torch.inf, 0)).amin(0).floor().clamp(-1, width - 1)
    # One number says both where a run ends and whose it is.
    runs = last.int() * count + torch.arange(count, dtype=torch.int32, device=device)
    begun = runs.new_full((len(runs), height, width + 1), -1).scatter_reduce_(2, first.long(), runs, "amax")
    longest = begun[..., :width].cummax(2).values
    return torch.where(longest >= count * torch.arange(width, device=device), longest % count, count).long()
