"""DeepFace's 3D alignment: from a photo's keypoints to the mesh that warps the face to the front."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from alignment.geometry.frames import PORTRAIT, Frame, square_frame
from alignment.geometry.layouts import JAW, MIRRORED
from alignment.geometry.maps import ramp, sample, to_device
from alignment.head.face3d import Face3D, Pose
from alignment.head.far_side import MIRROR_DEGREES
from alignment.head.template import MEAN_FRONT
from alignment.head.triangles import Triangulation, piecewise_affine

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
# The mean face is triangulated this much beyond a frame, in eye-to-mouth units, since a face's own shape differs.
_TEMPLATE_MARGIN = 0.25
# Each round finds more exactly which place of the mean face a pixel of the front stands for.
_INVERSION_ROUNDS = 2
# At profile the middle of the face is its outline. A band this wide is read this far inside, clear of the background.
_INSET_BAND, _INSET = 0.15, 0.05
# In two grooves it is read further inside still: each has a depth, and the heights at which that fades in and out.
_GROOVES = (0.07, (0.2, 0.3), (0.5, 0.42)), (0.1, (0.7, 0.84), (1.3, 1.1))
_GROOVE_BAND = 0.24


def _with_surround(fronts: Tensor) -> Tensor:
    return torch.cat([fronts, fronts[..., _ANCHORS, :] + _OFFSETS[:, :2]], -2)


def _with_outer_rim(points: Tensor) -> Tensor:
    """The rim is repeated twice as far out, so that the mesh covers a frame that shows the whole head."""
    return torch.cat([points, 2 * points[..., -len(_RIM_POINTS) :, :] - points.mean(-2, keepdim=True)], -2)


_MEAN_MESH = _with_outer_rim(_with_surround(MEAN_FRONT))


def _template_span(frame: Frame) -> int:
    """In a PORTRAIT's pixels. It is even, so that a PORTRAIT's pixels fall on the template's."""
    return 2 * round((max(frame.size) / 2 / frame.unit_px + _TEMPLATE_MARGIN) * PORTRAIT.unit_px)


@lru_cache(8)
def _mean_triangulation(side_px: int, device: torch.device) -> tuple[Frame, Triangulation]:
    frame = square_frame(side_px, PORTRAIT.unit_px)
    return frame, Triangulation.of(frame.from_units(_MEAN_MESH), frame).to(device)


@dataclass(frozen=True)
class Mesh:
    """Matching points (..., k, 2) in a picture and in the front: the 68 keypoints, then the surround."""

    posed: Tensor
    """In the picture's pixels."""
    frontal: Tensor
    """In eye-to-mouth units."""
    yaw: Tensor

    def to_front(self, frame: Frame, device: torch.device | None = None) -> Tensor:
        """The sampling grids (..., h, w, 2) of the warps: where each of the frame's pixels lies in the picture.

        The mean face's triangulation serves every face. It gives two maps over the mean face: where each place lies
        in the picture, and how far it is from where it lies in this face's front.
        """
        device = device or self.posed.device
        template_frame, triangulation = _mean_triangulation(_template_span(frame), device)
        frontal, posed = (
            _with_outer_rim(points.reshape(-1, *points.shape[-2:])) for points in (self.frontal, self.posed)
        )
        shifts = (frontal - _MEAN_MESH) * template_frame.unit_px
        shift_maps, posed_maps = (triangulation.interpolate(to_device(one, device)) for one in (shifts, posed))
        in_front = template_frame.from_units(frame.unit_grid(device))
        in_front = in_template = in_front + self._clear_of_the_grooves(frame, device) * template_frame.unit_px
        for _ in range(_INVERSION_ROUNDS):
            in_template = in_front - sample(shift_maps, in_template).permute(0, 2, 3, 1)
        return sample(posed_maps, in_template).permute(0, 2, 3, 1).view(*self.posed.shape[:-2], *frame.size, 2)

    def _clear_of_the_grooves(self, frame: Frame, device: torch.device) -> Tensor:
        """Shifts (n, h, w, 2) towards the near side, for the middle of the face above and below the lips.

        At profile, the mesh's straight edges bridge the grooves under the nose and the lower lip. The background that
        shows there would come out as a stud.
        """
        (x, y), turn = frame.unit_grid(device).unbind(-1), to_device(self.yaw, device).deg2rad().view(-1, 1, 1)
        depths = sum(depth * ramp(y, *top) * ramp(y, *bottom) for depth, top, bottom in _GROOVES)
        across = depths * ramp(x.abs(), zero=_GROOVE_BAND, one=0) * turn.sin() ** 5
        return torch.stack([across, torch.zeros_like(across)], -1)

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

    def mesh(self, dtype: torch.dtype = torch.float64) -> Mesh:
        """Worked out in float64, a face has the same mesh in any batch."""
        exact = Head._of(*(values.to(dtype) for values in self._tensors()))
        pose = exact.pose
        turn, scale = pose.yaws.deg2rad()[..., None, None], pose.scale[..., None, None]
        # What lies behind the far outline can't be seen, so there the surround stays flat and reads what is beside it.
        behind = pose.shape[..., _ANCHORS, :1] * torch.where(turn < 0, -1, 1) < _FAR_OUTLINE
        offsets = torch.where(behind, _OFFSETS * torch.tensor([1, 1, 0]), _OFFSETS).to(dtype)
        keypoints = _slide_to_outline(exact.keypoints, pose)
        surround = keypoints[..., _ANCHORS, :] + pose.project(offsets) - pose.origin[..., None, :]
        frontal = _with_surround(self.front)
        in_band = torch.exp(-((frontal[..., :1].to(dtype) / _INSET_BAND) ** 2))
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
    slide = pose.scale[..., None] * ((across**2 + deep**2).sqrt() - across) * x.sign() * (x * turn < 0)
    jaw = keypoints[..., JAW, :] + slide[..., None] * pose.upright[..., None, :, 0]
    return torch.cat([jaw, keypoints[..., JAW.stop :, :]], -2)
