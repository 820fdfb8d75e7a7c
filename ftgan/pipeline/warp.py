"""The second stage: moving each face's own pixels to where a frontal photo would show them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import per_picture, ramp, sample
from alignment.head.far_side import MIRROR_DEGREES, Turn, fill_hidden, hidden_side
from ftgan.errors import FtganError
from ftgan.models.generator import Views
from ftgan.pipeline.locate import Located

# Below this yaw a face is only aligned: repainting it could only lose detail.
NEAR_FRONTAL_DEGREES = 15
# From there the face is turned, and then its hidden side is filled. Each comes in over a range, so that nothing jumps.
TURN_DEGREES = (NEAR_FRONTAL_DEGREES, 22)
FILL_DEGREES = (18, 21)


@dataclass(frozen=True)
class Warped:
    """A batch of faces. Pictures are (n, 3, h, w) in 0..1."""

    views: Views
    """What a generator is given."""
    turn: Turn

    @property
    def frame(self) -> Frame:
        return self.turn.frame

    @property
    def turned(self) -> Tensor:
        """(n,): False for a face that is only aligned."""
        return self.views.yaw.abs() >= NEAR_FRONTAL_DEGREES

    def pictures(self) -> Tensor:
        """The warps, with their hidden sides filled."""
        return fill_hidden(self.views.warp, self.views.hidden, self.turn).clamp(0, 1)


def align(faces: Sequence[Located], frame: Frame = PORTRAIT) -> Tensor:
    """Pictures (n, 3, h, w) of the faces as they are, centred and levelled."""
    return _read(faces, _level_grids(faces, frame))


def warp(faces: Sequence[Located], frame: Frame = PORTRAIT) -> Warped:
    if not faces:
        raise FtganError("There is no face to warp.")
    device = faces[0].canvas.device
    yaws = torch.tensor([face.yaw for face in faces], device=device)
    level_grids = _level_grids(faces, frame)
    frontal_grids = torch.stack([face.head.mesh().to_front(frame) for face in faces]).to(device)
    grids = torch.lerp(level_grids, frontal_grids, share_at(yaws, TURN_DEGREES))
    # Turned all the way, a real far cheek looks swollen, so the whole far half counts as hidden by then.
    far_half = hidden_side(frame, grids, yaws.sign() * MIRROR_DEGREES[1])
    views = Views(_read(faces, level_grids), _read(faces, grids), share_at(yaws, FILL_DEGREES) * far_half, yaws)
    return Warped(views, Turn(frame, grids, torch.stack([face.head.front for face in faces]).to(device), yaws))


def share_at(yaws: Tensor, degrees: tuple[float, float]) -> Tensor:
    """(n, 1, 1, 1): how far a step that comes in over these degrees has come."""
    return per_picture(ramp(yaws.abs(), *degrees))


def _level_grids(faces: Sequence[Located], frame: Frame) -> Tensor:
    return frame.grid(torch.cat([face.pose.box for face in faces]).to(faces[0].canvas.device))


def _read(faces: Sequence[Located], sampling_grids: Tensor) -> Tensor:
    return sample(torch.cat([face.canvas for face in faces]), sampling_grids, "bicubic").clamp(0, 1)
