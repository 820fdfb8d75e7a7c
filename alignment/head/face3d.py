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
    """One face's shape, and the camera that sees it."""

    shape: Tensor
    """(68, 3), symmetric."""
    rotation: Tensor
    """(3, 3); its rows are the picture's x, y and depth axes."""
    scale: Tensor
    """Pixels to a unit of the shape."""
    origin: Tensor
    """(2,): where the shape's origin falls in the picture."""

    def project(self, points: Tensor) -> Tensor:
        """Points (k, 3) of the head to pixels (k, 2)."""
        return self.scale * points @ self.rotation[:2].T + self.origin

    @property
    def yaw(self) -> float:
        """Degrees, positive when the face looks to the image's left. Rolling the picture doesn't change it."""
        depth = self.rotation[2]
        return float(torch.atan2(-depth[0], depth[2]).rad2deg())

    @property
    def pitch(self) -> float:
        """Degrees, positive when the camera sees the face from below, as when it looks up."""
        return float((-self.rotation[2, 1]).asin().rad2deg())

    @property
    def upright(self) -> Tensor:
        """(2, 2): its columns are the head's right and down in the picture, of unit length."""
        down = F.normalize(self.rotation[:2, 1], dim=0)
        return torch.stack([down.flip(0) * torch.tensor([1, -1]), down], 1)

    @property
    def box(self) -> Tensor:
        """A box (1, 4) that is centred on the head and upright with it, at any yaw."""
        down = self.rotation[:2, 1]
        return box_from_axis(self.origin[None], (down / down.norm() * self.scale)[None])


def fit_camera(shape: Tensor, keypoints: Tensor) -> Pose:
    """Fit an affine camera from `shape` (k, 3) to `keypoints` (k, 2), and keep its rotation and scale."""
    centred, seen = shape - shape.mean(0), keypoints - keypoints.mean(0)
    affine = torch.linalg.solve(centred.T @ centred, centred.T @ seen).T
    u, _, vh = torch.linalg.svd(affine, full_matrices=False)
    axes = u @ vh
    flat = centred @ axes.T
    scale = (flat * seen).sum() / flat.square().sum()
    rotation = torch.cat([axes, torch.linalg.cross(axes[0], axes[1])[None]])
    return Pose(shape, rotation, scale, keypoints.mean(0) - scale * axes @ shape.mean(0))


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
        """The camera and the most likely shape for one face's keypoints (68, 2)."""
        pose = fit_camera(self.mean, keypoints)
        prior = torch.eye(len(self.modes)) * self.architecture.noise**2
        for _ in range(3):
            basis = (self.modes @ pose.rotation[:2].T).flatten(1)
            residual = ((keypoints - pose.project(self.mean)) / pose.scale).flatten()
            amounts = torch.linalg.solve(basis @ basis.T + prior, basis @ residual)
            pose = fit_camera(self.mean + torch.einsum("m,mkd->kd", amounts, self.modes), keypoints)
        return pose

    def features(self, keypoints: Tensor, pose: Pose) -> Tensor:
        """(FEATURES,): a constant, what the fit leaves unexplained, the fitted shape, and the turn."""
        residual = (keypoints - pose.project(pose.shape)) / pose.scale @ pose.upright
        if pose.yaw < 0:
            residual = layouts.mirror(residual, 1)
        turn = pose.rotation[2, :1].abs()
        return torch.cat([torch.ones(1), residual.flatten(), (pose.shape - self.mean).flatten(), turn, turn**2])

    def front(self, keypoints: Tensor, pose: Pose) -> Tensor:
        """Where a frontal photo would show these keypoints: (68, 2), symmetric, in eye-to-mouth units.

        DeepFace adds the fit's residuals back to keep the person's own shape. Here a linear map
        does that, and also makes up for perspective and for how labels drift with yaw.
        """
        return STORED_FRONT.to_units((self.features(keypoints, pose) @ self.to_front).view(-1, 2))
