"""DeepFace's 3D alignment: from a photo's keypoints to the mesh that warps the face to the front."""

from collections.abc import Sequence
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
    (24, 0.0, -0.6, 0.2),
    (26, 0.1, -0.55, 0.45),
    (16, -0.05, -0.65, 0.0),
    (16, 0.2, -0.65, 0.6),
    (16, 0.0, -1.65, 0.6),
    (16, 0.24, 0.0, 0.55),
    (14, 0.18, 0.0, 0.5),
    (12, 0.1, 0.2, 0.6),
    (8, 0.0, 0.1, 0.75),
)
# The outermost of them.
_RIM = (
    (27, 0.0, -1.7, 0.75),
    (24, 0.1, -1.35, 0.9),
    (12, 0.1, 1.3, 0.8),
    (8, 0.0, 0.8, 1.3),
    (16, 1.3, -2.2, 0.6),
    (16, 1.3, 0.0, 0.9),
    (16, 1.3, 2.4, 0.6),
    (27, 0.0, -2.2, 1.0),
)
_INNER_POINTS, _RIM_POINTS = (
    [*half, *((MIRRORED[i], -x, y, z) for i, x, y, z in half if MIRRORED[i] != i)] for half in (_SURROUND, _RIM)
)
_ANCHORS = torch.tensor([row[0] for row in _INNER_POINTS + _RIM_POINTS])
_OFFSETS = torch.tensor([row[1:] for row in _INNER_POINTS + _RIM_POINTS])
# In eye-to-mouth units from the face's middle: what counts as on it, and as the far outline.
_MIDDLE, _FAR_OUTLINE = 0.023, -0.8
# The surround reaches at least this far every way. For a wider frame, its rim is repeated twice as far out.
_REACH = 2.0
# At profile the middle of the face is its outline. A band this wide is read this far inside, clear of the background.
_INSET_BAND, _INSET = 0.15, 0.05


@dataclass(frozen=True)
class Mesh:
    """Matching points (..., k, 2) in a picture and in the front: the 68 keypoints, then the surround."""

    posed: Tensor
    """In the picture's pixels."""
    frontal: Tensor
    """In eye-to-mouth units."""
    yaw: Tensor

    def to_front(self, frame: Frame, device: torch.device | None = None) -> Tensor:
        """The sampling grids (..., h, w, 2) of the warps: where each of the frame's pixels lies in the picture."""
        frontal, posed = self.frontal, self.posed
        if max(frame.size) / 2 > _REACH * frame.unit_px:
            frontal, posed = (
                torch.cat([points, 2 * points[..., -len(_RIM_POINTS) :, :] - points.mean(-2, keepdim=True)], -2)
                for points in (frontal, posed)
            )
        return piecewise_affine(frame.from_units(frontal), posed, frame, device)

    def from_front(self, frame: Frame, box: Tensor) -> Tensor:
        """The reverse, for one face and the frame cut around a box (1, 4). Where the halves overlap, the near wins."""
        side = self.frontal[:, 0] * self.yaw.sign()
        visible = (side > -_MIDDLE) | (self.yaw.abs() < MIRROR_DEGREES[1])
        posed = frame.from_source(self.posed[None], box)[0]
        return piecewise_affine(posed[visible], frame.from_units(self.frontal[visible]), frame)


@dataclass(frozen=True)
class Head:
    """The 3D face, fitted to a picture. For several, each tensor has a further first axis."""

    keypoints: Tensor
    """(68, 2), in the picture's pixels."""
    pose: Pose
    front: Tensor
    """(68, 2): where a frontal photo would show the keypoints, in eye-to-mouth units."""

    @staticmethod
    def fit(face3d: Face3D, keypoints: Tensor) -> "Head":
        pose = face3d.fit(keypoints)
        return Head(keypoints, pose, face3d.front(keypoints, pose))

    @staticmethod
    def stack(heads: Sequence["Head"]) -> "Head":
        return Head._of(*map(torch.stack, zip(*(head._tensors() for head in heads), strict=True)))

    def unbind(self) -> list["Head"]:
        """Each of several, on the CPU and in float32."""
        return list(map(Head._of, *(values.cpu().float() for values in self._tensors())))

    def mesh(self) -> Mesh:
        # In float64, so that a face has the same mesh in any batch.
        exact = Head._of(*(values.double() for values in self._tensors()))
        pose = exact.pose
        turn, scale = pose.yaws.deg2rad()[..., None, None], pose.scale[..., None, None]
        # What lies behind the far outline can't be seen, so there the surround stays flat and reads what is beside it.
        behind = pose.shape[..., _ANCHORS, :1] * torch.ones(()).copysign(turn) < _FAR_OUTLINE
        offsets = torch.where(behind, _OFFSETS * torch.tensor([1, 1, 0]), _OFFSETS).double()
        keypoints = _slide_to_outline(exact.keypoints, pose)
        surround = keypoints[..., _ANCHORS, :] + pose.project(offsets) - pose.origin[..., None, :]
        frontal = torch.cat([self.front, self.front[..., _ANCHORS, :] + _OFFSETS[:, :2]], -2)
        in_band = torch.exp(-((frontal[..., :1].double() / _INSET_BAND) ** 2))
        inward = scale * pose.rotation[..., None, :2, 2] * _INSET * turn.sin() ** 4
        return Mesh((torch.cat([keypoints, surround], -2) + in_band * inward).float(), frontal, self.pose.yaws)

    def _tensors(self) -> tuple[Tensor, ...]:
        return self.keypoints, self.front, self.pose.shape, self.pose.rotation, self.pose.scale, self.pose.origin

    @staticmethod
    def _of(keypoints: Tensor, front: Tensor, *pose: Tensor) -> "Head":
        return Head(keypoints, Pose(*pose), front)


def _slide_to_outline(keypoints: Tensor, pose: Pose) -> Tensor:
    """Move the far jaw's points out from behind the cheek, taking each slice of the head for an ellipse."""
    turn, (x, _, z) = pose.yaws.deg2rad()[..., None], pose.shape[..., JAW, :].unbind(-1)
    across, deep = x.abs() * turn.cos(), (z - z.amin(-1, keepdim=True)) * turn.sin()
    slide = pose.scale[..., None] * (torch.hypot(across, deep) - across) * x.sign() * (x * turn < 0)
    jaw = keypoints[..., JAW, :] + slide[..., None] * pose.upright[..., None, :, 0]
    return torch.cat([jaw, keypoints[..., JAW.stop :, :]], -2)
