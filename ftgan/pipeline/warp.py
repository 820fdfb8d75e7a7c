"""The second stage: moving each face's own pixels to where a frontal photo would show them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from alignment.geometry.canvas import within
from alignment.geometry.filling import fill_softly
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
# An outlined generator mends a far side itself, so for it that counts as hidden much later.
_TRULY_HIDDEN_DEGREES = (28, 52)


@dataclass(frozen=True)
class Warped:
    """A batch of faces, and the sampling grids (n, h, w, 2) that level them and that turn them to the front."""

    frame: Frame
    canvases: Tensor
    extents: Tensor
    yaws: Tensor
    fronts: Tensor
    """(n, 68, 2), in eye-to-mouth units."""
    level_grids: Tensor
    frontal_grids: Tensor

    @property
    def turned(self) -> Tensor:
        """(n,): False for a face that is only aligned."""
        return self.yaws.abs() >= NEAR_FRONTAL_DEGREES

    def pictures(self) -> Tensor:
        """(n, 3, h, w), in 0..1: the photos' own pixels, moved and mirrored."""
        turn, hidden = self._eased()
        warps = _filled(self.canvases, self.extents, turn.sampling_grids)
        return fill_hidden(warps, hidden, turn).clamp(0, 1)

    def eased_views(self) -> Views:
        """What a generator without an outline reads. Near the front, the warp is still the crop."""
        turn, hidden = self._eased()
        return Views(
            _read(self.canvases, self.level_grids), _read(self.canvases, turn.sampling_grids), hidden, self.yaws
        )

    def full_views(self) -> Views:
        """What an outlined generator reads."""
        crops, warps = (_read(self.canvases, grids) for grids in (self.level_grids, self.frontal_grids))
        return outlined_views(self.frame, crops, warps, self.yaws, self.extents, self.level_grids, self.frontal_grids)

    def _eased(self) -> tuple[Turn, Tensor]:
        grids = torch.lerp(self.level_grids, self.frontal_grids, share_at(self.yaws, TURN_DEGREES))
        # Turned all the way, a real far cheek looks swollen, so the whole far half counts as hidden by then.
        far_half = hidden_side(self.frame, grids, self.yaws.sign() * MIRROR_DEGREES[1])
        return Turn(self.frame, grids, self.fronts, self.yaws), share_at(self.yaws, FILL_DEGREES) * far_half


def align(faces: Sequence[Located], frame: Frame = PORTRAIT) -> Tensor:
    """Pictures (n, 3, h, w) of the faces as they are, centred and levelled."""
    return _filled(*_canvases(faces), _level_grids(faces, frame))


def warp(faces: Sequence[Located], frame: Frame = PORTRAIT) -> Warped:
    if not faces:
        raise FtganError("There is no face to warp.")
    yaws, fronts = torch.tensor([face.yaw for face in faces]), torch.stack([face.head.front for face in faces])
    frontal_grids = torch.stack([face.head.mesh().to_front(frame) for face in faces])
    yaws, fronts, frontal_grids = (values.to(faces[0].canvas.device) for values in (yaws, fronts, frontal_grids))
    return Warped(frame, *_canvases(faces), yaws, fronts, _level_grids(faces, frame), frontal_grids)


def outlined_views(
    frame: Frame,
    crops: Tensor,
    warps: Tensor,
    yaws: Tensor,
    extents: Tensor,
    level_grids: Tensor,
    frontal_grids: Tensor,
) -> Views:
    """What lies beyond a photo's edge is softly filled, and counts as hidden."""
    on_photo = within(extents, frontal_grids)
    hidden = torch.maximum(hidden_side(frame, frontal_grids, yaws, _TRULY_HIDDEN_DEGREES), 1 - on_photo)
    return Views(fill_softly(crops, within(extents, level_grids)), fill_softly(warps, on_photo), hidden, yaws)


def share_at(yaws: Tensor, degrees: tuple[float, float]) -> Tensor:
    """(n, 1, 1, 1): how far a step that comes in over these degrees has come."""
    return per_picture(ramp(yaws.abs(), *degrees))


def _level_grids(faces: Sequence[Located], frame: Frame) -> Tensor:
    return frame.grid(torch.cat([face.pose.box for face in faces]).to(faces[0].canvas.device))


def _canvases(faces: Sequence[Located]) -> tuple[Tensor, Tensor]:
    canvases = torch.cat([face.canvas for face in faces])
    return canvases, torch.stack([face.extent for face in faces]).to(canvases.device)


def _read(canvases: Tensor, sampling_grids: Tensor) -> Tensor:
    return sample(canvases, sampling_grids, "bicubic").clamp(0, 1)


def _filled(canvases: Tensor, extents: Tensor, sampling_grids: Tensor) -> Tensor:
    return fill_softly(_read(canvases, sampling_grids), within(extents, sampling_grids))
