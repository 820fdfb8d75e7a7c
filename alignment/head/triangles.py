"""Piecewise affine maps: one affine map on each triangle of a set of points."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import Delaunay
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.maps import pixel_grid, to_device

# Symmetric points have several Delaunay meshes. A slight shear picks one, where rounding errors otherwise would.
_SHEAR = np.array([[1, 0], [0.01, 1]])


@dataclass(frozen=True)
class Triangulation:
    """Where each pixel of a frame lies among a set of points."""

    corners: Tensor
    """(h, w, 3): the points of the pixel's triangle."""
    weights: Tensor
    """(h, w, 3): its barycentric weights. They are all 0 for a pixel that is in no triangle."""

    @staticmethod
    def of(points: Tensor, frame: Frame) -> "Triangulation":
        """The Delaunay triangulation of points (k, 2), in the frame's pixels and on the CPU."""
        delaunay = Delaunay(points.numpy() @ _SHEAR)
        pixels = pixel_grid(frame.width_px, frame.height_px, points.device).numpy() @ _SHEAR
        triangles = delaunay.find_simplex(pixels)
        transforms = delaunay.transform[triangles]
        first_two = np.einsum("hwij,hwj->hwi", transforms[:, :, :2], pixels - transforms[:, :, 2])
        weights = np.concatenate([first_two, 1 - first_two.sum(2, keepdims=True)], 2)
        weights[triangles < 0] = 0
        return Triangulation(torch.from_numpy(delaunay.simplices[triangles]).long(), torch.from_numpy(weights).float())

    def to(self, device: torch.device) -> "Triangulation":
        return Triangulation(to_device(self.corners, device), to_device(self.weights, device))

    def interpolate(self, values: Tensor) -> Tensor:
        """Maps (n, c, h, w) of the values (n, k, c) that the points carry."""
        by_point = values.transpose(0, 1).flatten(1)
        corners, weights = self.corners.flatten(0, 1).unbind(1), self.weights.flatten(0, 1).split(1, dim=1)
        first, second, third = (
            by_point.index_select(0, own) * shares for own, shares in zip(corners, weights, strict=True)
        )
        return (first + second + third).T.reshape(len(values), -1, *self.corners.shape[:2])


def piecewise_affine(points: Tensor, targets: Tensor, frame: Frame) -> Tensor:
    """Each pixel's image (h, w, 2) under the map that takes `points` (k, 2) to `targets`, on the CPU.

    The map is affine on each Delaunay triangle of `points`. Pixels outside them all stay where they are.
    """
    shifts = Triangulation.of(points, frame).interpolate((targets - points)[None])[0]
    return pixel_grid(frame.width_px, frame.height_px, points.device) + shifts.permute(1, 2, 0)
