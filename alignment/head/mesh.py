"""DeepFace's 3D alignment: from a photo's keypoints to the mesh that warps the face to the front."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.layouts import JAW, MIRRORED
from alignment.head.face3d import Face3D, Pose
from alignment.head.far_side import MIRROR_DEGREES
from alignment.head.triangles import piecewise_affine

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
# In eye-to-mouth units from the face's middle: what counts as on it, and as the far outline.
_MIDDLE, _FAR_OUTLINE = 0.023, -0.8
# The surround reaches at least this far every way. For a wider frame, its rim is repeated twice as far out.
_REACH = 2.0
# At profile the middle of the face is its outline. A band this wide is read this far inside, clear of the background.
_INSET_BAND, _INSET = 0.15, 0.05


@dataclass(frozen=True)
class Mesh:
    """Matching points (k, 2) in a picture and in the front: the 68 keypoints, then the surround."""

    posed: Tensor
    """In the picture's pixels."""
    frontal: Tensor
    """In eye-to-mouth units."""
    yaw: float

    def to_front(self, frame: Frame) -> Tensor:
        """The sampling grid (h, w, 2) of the warp: where each of the frame's pixels lies in the picture."""
        frontal, posed = self.frontal, self.posed
        if max(frame.size) / 2 > _REACH * frame.unit_px:
            rim = frontal.abs().amax(1) > _REACH
            frontal, posed = (torch.cat([points, 2 * points[rim] - points.mean(0)]) for points in (frontal, posed))
        return piecewise_affine(frame.from_units(frontal), posed, frame)

    def from_front(self, frame: Frame, box: Tensor) -> Tensor:
        """The reverse, for the frame cut around a box (1, 4). Where the halves overlap, the near one wins."""
        side = self.frontal[:, 0] * math.copysign(1, self.yaw)
        visible = (side > -_MIDDLE) | (abs(self.yaw) < MIRROR_DEGREES[1])
        posed = frame.from_source(self.posed[None], box)[0]
        return piecewise_affine(posed[visible], frame.from_units(self.frontal[visible]), frame)


@dataclass(frozen=True)
class Head:
    """The 3D face, fitted to one picture."""

    keypoints: Tensor
    """(68, 2), in the picture's pixels."""
    pose: Pose
    front: Tensor
    """(68, 2): where a frontal photo would show the keypoints, in eye-to-mouth units."""

    @staticmethod
    def fit(face3d: Face3D, keypoints: Tensor) -> "Head":
        pose = face3d.fit(keypoints)
        return Head(keypoints, pose, face3d.front(keypoints, pose))

    def mesh(self) -> Mesh:
        pose = self.pose
        both = [*_SURROUND, *((MIRRORED[i], -x, y, z) for i, x, y, z in _SURROUND if MIRRORED[i] != i)]
        anchors, offsets = [row[0] for row in both], torch.tensor([row[1:] for row in both])
        # What lies behind the far outline can't be seen, so there the surround stays flat and reads what is beside it.
        offsets[pose.shape[anchors, 0] * math.copysign(1, pose.yaw) < _FAR_OUTLINE, 2] = 0
        keypoints = _slide_to_outline(self.keypoints, pose)
        posed = torch.cat([keypoints, keypoints[anchors] + pose.project(offsets) - pose.origin])
        frontal = torch.cat([self.front, self.front[anchors] + offsets[:, :2]])
        in_band = torch.exp(-((frontal[:, :1] / _INSET_BAND) ** 2))
        inward = pose.scale * pose.rotation[:2, 2] * _INSET * math.sin(math.radians(pose.yaw)) ** 4
        return Mesh(posed + in_band * inward, frontal, pose.yaw)


def _slide_to_outline(keypoints: Tensor, pose: Pose) -> Tensor:
    """Move the far jaw's points out from behind the cheek, taking each slice of the head for an ellipse."""
    turn, jaw = math.radians(pose.yaw), pose.shape[JAW]
    across = jaw[:, 0].abs() * math.cos(turn)
    deep = (jaw[:, 2] - jaw[:, 2].min()) * math.sin(turn)
    slide = (torch.hypot(across, deep) - across) * jaw[:, 0].sign() * (jaw[:, 0] * turn < 0)
    return torch.cat([keypoints[JAW] + pose.scale * slide[:, None] * pose.upright[:, 0], keypoints[JAW.stop :]])
