"""Piecewise affine maps: one affine map on each triangle of a set of points."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import Delaunay
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.maps import pixel_grid


def piecewise_affine(points: Tensor, targets: Tensor, frame: Frame) -> Tensor:
    """For each pixel of the frame, (h, w, 2), its image under the map that takes `points` to `targets`.

    The map is affine on each Delaunay triangle of `points`. Pixels outside them all stay where they are.
    """
    # Symmetric points have several Delaunay meshes. A slight shear picks one, where rounding errors otherwise would.
    triangles = torch.from_numpy(Delaunay((points + 0.01 * points.flip(1) * torch.tensor([1, 0])).numpy()).simplices)
    corners = F.pad(points.double(), (0, 1), value=1)[triangles]
    solid = torch.linalg.det(corners).abs() > 1e-6
    # (x, y, 1) times a triangle's matrix gives the weights of its three corners.
    weights = torch.linalg.inv(corners[solid])
    maps = torch.cat([weights @ targets.double()[triangles[solid]], torch.eye(3, 2)[None]]).float()
    grid = pixel_grid(frame.width_px, frame.height_px)
    own = maps.index_select(0, _triangle_of_pixels(weights.numpy(), frame)).view(*grid.shape[:2], 3, 2)
    return grid[..., :1] * own[..., 0, :] + grid[..., 1:] * own[..., 1, :] + own[..., 2, :]


def _triangle_of_pixels(weights: np.ndarray, frame: Frame) -> Tensor:
    """(h·w,): the triangle in which a pixel's three weights are positive, or else the number of triangles.

    Each triangle covers one run of each row. SciPy's search is slower, and sets BLAS threads spinning.
    """
    across, down, constant = (weights[:, i, :, None] for i in range(3))
    across = np.where(np.abs(across) < 1e-12, 1e-12, across)
    crossings = -(down * np.arange(frame.height_px) + constant + 1e-9) / across
    first = np.ceil(np.where(across > 0, crossings, 0).max(1).clip(min=0))
    last = np.floor(np.where(across < 0, crossings, np.inf).min(1).clip(max=frame.width_px - 1))
    triangle, row = np.nonzero(first <= last)
    starts, lengths = first[triangle, row].astype(int), (last - first + 1)[triangle, row].astype(int)
    pixels = np.repeat(row * frame.width_px + starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
    found = np.full(frame.height_px * frame.width_px, len(weights))
    found[pixels] = np.repeat(triangle, lengths)
    return torch.from_numpy(found)
