"""DeepFace's 3D alignment: a piecewise affine warp to the front, with the hidden side filled from the visible one."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import Delaunay
from torch import Tensor

from alignment.geometry.boxes import PORTRAIT, WIDTH_IN_EYE_MOUTH, Frame, pixel_grid
from alignment.geometry.layouts import JAW, MIRRORED
from alignment.head.face3d import Pose

_UNIT_PX = PORTRAIT.width_px / PORTRAIT.span / WIDTH_IN_EYE_MOUTH

# Points around the face, for the right half of the head: (keypoint, x, y, z from it). They run round
# the back of the head as they go outward, so that a profile unrolls into hair, ear and neck.
_SURROUND = (
    (27, 0.0, -0.55, 0.03),
    (27, 0.0, -1.0, 0.17),
    (27, 0.0, -1.7, 0.75),
    (24, 0.0, -0.6, 0.2),
    (24, 0.1, -1.35, 0.9),
    (26, 0.1, -0.55, 0.45),
    (16, -0.05, -0.65, 0.0),
    (16, 0.2, -0.65, 0.6),
    (16, 0.0, -1.65, 0.6),
    (16, 0.24, 0.0, 0.55),
    (14, 0.18, 0.0, 0.5),
    (12, 0.1, 0.2, 0.6),
    (12, 0.1, 1.3, 0.8),
    (8, 0.0, 0.1, 0.75),
    (8, 0.0, 0.8, 1.3),
    (16, 1.3, -2.2, 0.6),
    (16, 1.3, 0.0, 0.9),
    (16, 1.3, 2.4, 0.6),
    (27, 0.0, -2.2, 1.0),
)
# The far half starts to be replaced at the first yaw, and is wholly replaced from the second.
MIRROR_DEGREES = (20.0, 27.0)


@dataclass(frozen=True)
class Mesh:
    """Matching points in a photo and in the frontal PORTRAIT: the 68 keypoints, then the surround."""

    posed: Tensor
    frontal: Tensor
    yaw: float

    def to_front(self) -> Tensor:
        """Where each PORTRAIT pixel lies in the photo, (160, 160, 2)."""
        return piecewise_affine(self.frontal, self.posed)

    def from_front(self) -> Tensor:
        """The reverse, for a mesh whose posed points are in a PORTRAIT too. Where halves overlap, the near one wins."""
        side = (self.frontal[:, 0] - self.frontal[:, 0].mean()) * math.copysign(1, self.yaw)
        visible = (side > -1) | (abs(self.yaw) < MIRROR_DEGREES[1])
        return piecewise_affine(self.posed[visible], self.frontal[visible])


def build_mesh(keypoints: Tensor, pose: Pose, front: Tensor) -> Mesh:
    """The mesh of one face, from its keypoints (68, 2), the pose fitted to them, and their frontal places."""
    both = [*_SURROUND, *((MIRRORED[i], -x, y, z) for i, x, y, z in _SURROUND if MIRRORED[i] != i)]
    anchors, offsets = [row[0] for row in both], torch.tensor([row[1:] for row in both])
    # What lies behind the far outline can't be seen, so there the surround stays flat and reads what is beside it.
    offsets[pose.shape[anchors, 0] * math.copysign(1, pose.yaw) < -0.8, 2] = 0
    keypoints = _slide_to_outline(keypoints, pose)
    posed = torch.cat([keypoints, keypoints[anchors] + pose.project(offsets) - pose.origin])
    frontal = torch.cat([front, front[anchors] + offsets[:, :2] * _UNIT_PX])
    # At profile the middle of the face is its outline: read a little inside it, to keep the background out.
    middle = torch.exp(-(((frontal[:, :1] - frontal[:, 0].mean()) / (0.15 * _UNIT_PX)) ** 2))
    inward = pose.scale * pose.rotation[:2, 2] * 0.05 * math.sin(math.radians(pose.yaw)) ** 4
    return Mesh(posed + middle * inward, frontal, pose.yaw)


def _slide_to_outline(keypoints: Tensor, pose: Pose) -> Tensor:
    """Move the far jaw's points out from behind the cheek, taking each slice of the head for an ellipse."""
    turn, jaw = math.radians(pose.yaw), pose.shape[JAW]
    across = jaw[:, 0].abs() * math.cos(turn)
    deep = (jaw[:, 2] - jaw[:, 2].min()) * math.sin(turn)
    slide = (torch.hypot(across, deep) - across) * jaw[:, 0].sign() * (jaw[:, 0] * turn < 0)
    return torch.cat([keypoints[JAW] + pose.scale * slide[:, None] * pose.upright[:, 0], keypoints[JAW.stop :]])


def piecewise_affine(points: Tensor, targets: Tensor, frame: Frame = PORTRAIT) -> Tensor:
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


def ramp(values: Tensor, zero: float, one: float) -> Tensor:
    """0 at the value `zero`, going to 1 at `one`, and level beyond both."""
    return ((values - zero) / (one - zero)).clamp(0, 1)


def _areas(sources: Tensor, cell_px: int) -> Tensor:
    """The photo's area behind each cell. It falls to zero at the outline, and below zero behind it."""
    across, down = (torch.gradient(sources, dim=axis)[0] for axis in (2, 1))
    return F.avg_pool2d((across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0])[:, None], cell_px)


def visibility(sources: Tensor, cell_px: int) -> Tensor:
    """(n, 1, h, w): how large the photo shows each cell of `to_front` maps, against its mirror image."""
    area = _areas(sources, cell_px)
    return area / area.flip(3).clamp(min=1e-3)


def hidden_side(sources: Tensor, yaws: Tensor) -> Tensor:
    """How much of each pixel (n, 1, 160, 160) to take from the other half, given `to_front` maps (n, 160, 160, 2)."""
    area = F.interpolate(_areas(sources, 8), scale_factor=8, mode="bilinear")
    squeezed = (1.5 - 5 * area / area.flip(3).clamp(min=1e-3)).clamp(0, 1)
    yaws = yaws.view(-1, 1, 1, 1)
    turned = ramp(yaws.abs(), *MIRROR_DEGREES)
    x = torch.linspace(-1, 1, PORTRAIT.width_px, device=sources.device)
    far = (0.5 - yaws.sign() * x / 0.05).clamp(0, 1)
    return far * torch.maximum(turned, squeezed)


def fill_hidden(warped: Tensor, hidden: Tensor) -> Tensor:
    return torch.lerp(warped, warped.flip(3), hidden.to(warped.dtype))
