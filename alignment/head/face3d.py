"""A generic 3D face, and the camera that carries it onto a photo's keypoints.

The face is measured in eye-to-mouth distances: x to the right, y down, z away from a camera in
front of it. The origin lies inside the head, behind the true box's centre.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor, nn

from alignment.geometry import layouts
from alignment.geometry.boxes import box_from_axis
from alignment.geometry.frames import square_frame
from alignment.geometry.maps import constant

# In a model file, `to_front` gives pixels of this frame.
STORED_FRONT = square_frame(160, 44)
FEATURES = 1 + 2 * layouts.COUNT + 3 * layouts.COUNT + 2


@dataclass(frozen=True)
class Face3DArchitecture:
    modes: NonNegativeInt = 16
    noise: NonNegativeFloat = 0.06
    """How far a keypoint is trusted, in eye-to-mouth distances. More keeps a fit nearer the mean face."""


@dataclass(frozen=True)
class Pose:
    """A face's shape, and the camera that sees it. For several faces, each tensor has a further first axis."""

    shape: Tensor
    """(68, 3), symmetric."""
    rotation: Tensor
    """(3, 3); its rows are the picture's x, y and depth axes."""
    scale: Tensor
    """Pixels to a unit of the shape."""
    origin: Tensor
    """(2,): where the shape's origin falls in the picture."""

    def project(self, points: Tensor) -> Tensor:
        """Points (..., k, 3) of the head to pixels (..., k, 2)."""
        return self.scale[..., None, None] * points @ self.rotation[..., :2, :].mT + self.origin[..., None, :]

    @property
    def yaws(self) -> Tensor:
        """Degrees, positive when a face looks to the image's left. Rolling the picture doesn't change it."""
        return torch.atan2(-self.rotation[..., 2, 0], self.rotation[..., 2, 2]).rad2deg()

    @property
    def yaw(self) -> float:
        """The same, for one face."""
        return float(self.yaws)

    @property
    def pitches(self) -> Tensor:
        """Degrees, positive when the camera sees a face from below, as when it looks up."""
        return (-self.rotation[..., 2, 1]).asin().rad2deg()

    @property
    def pitch(self) -> float:
        """The same, for one face."""
        return float(self.pitches)

    @property
    def upright(self) -> Tensor:
        """(..., 2, 2): its columns are the head's right and down in the picture, of unit length."""
        down = F.normalize(self.rotation[..., :2, 1], dim=-1)
        return torch.stack([down.flip(-1) * constant([1, -1], down.device), down], -1)

    @property
    def box(self) -> Tensor:
        """Boxes (n, 4), or (1, 4) for one face, that are centred on the head and upright with it, at any yaw."""
        down = F.normalize(self.rotation[..., :2, 1], dim=-1) * self.scale[..., None]
        return box_from_axis(self.origin.view(-1, 2), down.view(-1, 2))


def fit_camera(shape: Tensor, keypoints: Tensor) -> Pose:
    """Fit an affine camera from `shape` (..., k, 3) to `keypoints` (..., k, 2), and keep its rotation and scale."""
    middle, seen_middle = shape.mean(-2, keepdim=True), keypoints.mean(-2, keepdim=True)
    centred, seen = shape - middle, keypoints - seen_middle
    axes = _nearest_axes(_solve(centred.mT @ centred, centred.mT @ seen).mT)
    flat = centred @ axes.mT
    scale = (flat * seen).sum((-2, -1)) / flat.square().sum((-2, -1))
    rotation = torch.cat([axes, torch.linalg.cross(*axes.split(1, dim=-2))], -2)
    return Pose(shape, rotation, scale, (seen_middle - scale[..., None, None] * middle @ axes.mT)[..., 0, :])


def _solve(matrices: Tensor, right_sides: Tensor) -> Tensor:
    """For positive definite matrices. `torch.linalg.solve` would wait for a GPU, to check the result."""
    return torch.linalg.solve_ex(matrices, right_sides).result


def _nearest_axes(cameras: Tensor) -> Tensor:
    """The orthonormal rows that are nearest to those of (..., 2, 3). An SVD gives the same, but waits for a GPU."""
    x, y = cameras.unbind(-2)
    depth = F.normalize(torch.linalg.cross(x, y), dim=-1)
    x = F.normalize(x + torch.linalg.cross(y, depth), dim=-1)
    return torch.stack([x, torch.linalg.cross(depth, x)], -2)


class Face3D(nn.Module):
    """A mean shape, and the main ways in which people and smiles differ from it."""

    mean: Tensor
    modes: Tensor
    to_front: Tensor

    def __init__(self, architecture: Face3DArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.register_buffer("mean", torch.zeros(layouts.COUNT, 3))
        # Each mode is scaled to one standard deviation.
        self.register_buffer("modes", torch.zeros(architecture.modes, layouts.COUNT, 3))
        self.register_buffer("to_front", torch.zeros(FEATURES, layouts.COUNT * 2))

    def fit(self, keypoints: Tensor) -> Pose:
        """The camera and the most likely shape for each face's keypoints (..., 68, 2)."""
        pose = fit_camera(self.mean, keypoints)
        prior = torch.eye(len(self.modes), device=keypoints.device) * self.architecture.noise**2
        for _ in range(3):
            basis = (self.modes @ pose.rotation[..., None, :2, :].mT).flatten(-2)
            residual = (keypoints - pose.project(self.mean)).flatten(-2) / pose.scale[..., None]
            amounts = _solve(basis @ basis.mT + prior, basis @ residual[..., None])
            pose = fit_camera(self.mean + (amounts[..., None] * self.modes).sum(-3), keypoints)
        return pose

    def features(self, keypoints: Tensor, pose: Pose) -> Tensor:
        """(..., FEATURES): a constant, what the fit leaves unexplained, the fitted shape, and the turn."""
        residual = (keypoints - pose.project(pose.shape)) / pose.scale[..., None, None] @ pose.upright
        residual = torch.where(pose.yaws[..., None, None] < 0, layouts.mirror(residual, 1), residual)
        turn, shape = pose.rotation[..., 2, :1].abs(), pose.shape - self.mean
        return torch.cat([torch.ones_like(turn), residual.flatten(-2), shape.flatten(-2), turn, turn**2], -1)

    def front(self, keypoints: Tensor, pose: Pose) -> Tensor:
        """Where a frontal photo would show these keypoints: (..., 68, 2), symmetric, in eye-to-mouth units.

        DeepFace adds the fit's residuals back to keep the person's own shape. Here a linear map
        does that, and also makes up for perspective and for how labels drift with yaw.
        """
        return STORED_FRONT.to_units((self.features(keypoints, pose) @ self.to_front).view_as(keypoints))
