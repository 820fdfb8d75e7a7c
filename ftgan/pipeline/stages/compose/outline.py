"""A face's outline, as its distance from the new face's centre in each direction. Lengths are in eye-to-mouth units."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import ConvexHull
from torch import Tensor

from alignment.geometry.layouts import JAW

_DIRECTIONS = np.linspace(-np.pi, np.pi, 180, endpoint=False)
# Above the jaw's ends, the outline closes over the forehead at this height above the brows.
_FOREHEAD = 0.5
_BROWS = slice(17, 27)


@dataclass(frozen=True)
class Outline:
    radii: np.ndarray
    """One for each of the `_DIRECTIONS`."""

    @staticmethod
    def around(points: Tensor) -> "Outline":
        """The convex hull of points (k, 2), which must lie all around the origin."""
        normals, offsets = np.split(ConvexHull(points.numpy()).equations, [2], axis=1)
        nearing = normals @ np.stack([np.cos(_DIRECTIONS), np.sin(_DIRECTIONS)])
        return Outline((np.abs(offsets) / nearing.clip(min=1e-6)).min(0))

    @staticmethod
    def of_front(keypoints: Tensor) -> "Outline":
        jaw, angles = keypoints[JAW], torch.linspace(0, torch.pi, 13)[1:-1]
        half_width, ends, top = jaw[-1, 0], jaw[-1, 1], keypoints[_BROWS, 1].min() - _FOREHEAD
        # The forehead is squarer than an ellipse, so that it holds the brows' outer ends.
        forehead = torch.stack([half_width * angles.cos(), ends + (top - ends) * angles.sin() ** 0.7], 1)
        return Outline.around(torch.cat([jaw, forehead]))

    def excess_over(self, other: "Outline", smoothing_degrees: float) -> "Outline":
        """How much further out this one is in each direction."""
        steps = smoothing_degrees * len(_DIRECTIONS) / 360
        return Outline(gaussian_filter1d(self.radii - other.radii, steps, mode="wrap"))

    def towards(self, places: Tensor) -> Tensor:
        """(1, 1, h, w): the radius in the direction of each place (h, w, 2)."""
        angles = torch.atan2(places[..., 1], places[..., 0]).cpu().numpy()
        radii = np.interp(angles, _DIRECTIONS, self.radii, period=2 * np.pi)
        return torch.from_numpy(radii).float().to(places.device)[None, None]

    def distance(self, places: Tensor) -> Tensor:
        """(1, 1, h, w): how far outside it each place (h, w, 2) is. Inside, that is under 0."""
        return places.norm(dim=-1) - self.towards(places)
