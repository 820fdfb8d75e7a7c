"""The second stage: moving each face's own pixels to where a frontal photo would show them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from alignment.covers import read_covers
from alignment.geometry.canvas import cut_canvas, photo_extents, to_tensors, within
from alignment.geometry.filling import fill_softly
from alignment.geometry.frames import CANVAS, PORTRAIT, Frame
from alignment.geometry.maps import per_picture, sample, to_device
from alignment.head.far_side import MIRROR_DEGREES, Turn, fill_hidden, hidden_side
from alignment.head.mesh import Head, Mesh
from alignment.head.mouth import without_cold_mouths
from ftgan.errors import FtganError
from ftgan.models.generators.generator import Views
from ftgan.pipeline.options import NEAR_FRONTAL_DEGREES
from ftgan.pipeline.stages.locate.located import Located

# An outlined generator mends a far side itself, so for it that counts as hidden much later.
_TRULY_HIDDEN_DEGREES = (28, 52)


@dataclass(frozen=True)
class Warped:
    """A batch of faces, and the sampling grids (n, h, w, 2) that level them and that turn them to the front."""

    frame: Frame
    canvases: Tensor
    """As fine as the frame needs. The grids and the extents are in CANVAS's pixels all the same."""
    extents: Tensor
    yaws: Tensor
    fronts: Tensor
    """(n, 68, 2), in eye-to-mouth units."""
    level_grids: Tensor
    frontal_grids: Tensor
    head_boxes: Tensor
    covers: Tensor
    """Around those boxes: 1 on what is in the way."""
    min_yaw: float = NEAR_FRONTAL_DEGREES
    """A face that is turned by fewer degrees is only aligned."""
    faces: Sequence[Located] = ()
    """Where they came from, for warping them again in another frame."""

    @staticmethod
    def of(
        frame: Frame, canvases: Tensor, extents: Tensor, covers: Tensor, heads: Head, mesh: Mesh, yaws: Tensor
    ) -> "Warped":
        """From tensors alone. The `mesh` and the `yaws` are those of the `heads`."""
        device = canvases.device
        yaws, fronts, boxes = (to_device(values, device) for values in (yaws, heads.front, heads.pose.box))
        grids = frame.grid(boxes), mesh.to_front(frame, device)
        return Warped(frame, canvases, extents, yaws, fronts, *grids, boxes, covers)

    @property
    def turned(self) -> Tensor:
        """(n,): False for a face that is only aligned."""
        return self.yaws.abs() >= self.min_yaw

    def pictures(self) -> Tensor:
        """(n, 3, h, w), in 0..1: the photos' own pixels, moved and mirrored."""
        turned = per_picture(self.turned.float())
        grids = torch.lerp(self.level_grids, self.frontal_grids, turned)
        warps = fill_softly(_read(self.canvases, grids), self.seen(grids))
        turn = Turn(self.frame, grids, self.fronts, self.yaws)
        return fill_hidden(warps, turned * self._far_half(grids), turn).clamp(0, 1)

    def aligned(self) -> Tensor:
        """(n, 3, h, w), in 0..1: the faces as they are, centred and levelled."""
        return _filled(self.canvases, self.extents, self.level_grids).clamp(0, 1)

    def plain_views(self) -> Views:
        """What a generator without an outline reads."""
        crops, warps = (_read(self.canvases, grids) for grids in (self.level_grids, self.frontal_grids))
        return Views(crops, warps, self._far_half(self.frontal_grids), self.yaws)

    def outlined_views(self) -> Views:
        """What an outlined generator reads."""
        crops, warps = (_read(self.canvases, grids) for grids in (self.level_grids, self.frontal_grids))
        crops_seen, seen = map(self.seen, (self.level_grids, self.frontal_grids))
        return outlined_views(self.frame, crops, warps, self.yaws, self.frontal_grids, crops_seen, seen)

    def seen(self, sampling_grids: Tensor) -> Tensor:
        """(n, 1, h, w): 0 where the grids read beyond a photo's edge, or read what covers a turned face."""
        covered = read_covers(self.covers, self.head_boxes, sampling_grids) * per_picture(self.turned)
        return within(self.extents, sampling_grids) * (1 - covered)

    def _far_half(self, sampling_grids: Tensor) -> Tensor:
        """Turned all the way, a real far cheek looks swollen, so the whole far half counts as hidden."""
        return hidden_side(self.frame, sampling_grids, self.yaws.sign() * MIRROR_DEGREES[1])


def align(faces: Sequence[Located], frame: Frame = PORTRAIT) -> Tensor:
    """Pictures (n, 3, h, w) of the faces as they are, centred and levelled."""
    boxes = to_device(torch.cat([face.pose.box for face in faces]), faces[0].canvas.device)
    return _filled(*_canvases(faces, frame), frame.grid(boxes))


def levelled(faces: Sequence[Located]) -> tuple[Tensor, Tensor]:
    """The canvases, each turned about its detector's rectangle until the face is level; and those rectangles (n, 4)."""
    canvases = torch.cat([face.canvas for face in faces])
    corners, sizes = torch.stack([face.canvas_rectangle for face in faces]).split(2, dim=1)
    boxes = CANVAS.centre_box().repeat(len(faces), 1)
    boxes[:, :2], boxes[:, 3] = corners + sizes / 2 - 0.5, torch.cat([face.pose.box[:, 3] for face in faces])
    rectangles = torch.cat([(CANVAS.width_px - sizes) / 2, sizes], 1)
    return CANVAS.crop(canvases, boxes.to(canvases.device), "bicubic"), rectangles.to(canvases.device)


def warp(faces: Sequence[Located], frame: Frame = PORTRAIT, min_yaw: float = NEAR_FRONTAL_DEGREES) -> Warped:
    if not faces:
        raise FtganError("There is no face to warp.")
    heads, covers = Head.stack([face.head for face in faces]), torch.cat([face.cover for face in faces])
    yaws = torch.tensor([face.yaw for face in faces])
    warped = Warped.of(frame, *_canvases(faces, frame), covers, heads, heads.mesh(), yaws)
    return replace(warped, min_yaw=min_yaw, faces=faces)


def outlined_views(
    frame: Frame, crops: Tensor, warps: Tensor, yaws: Tensor, frontal_grids: Tensor, crops_seen: Tensor, seen: Tensor
) -> Views:
    """`crops_seen` and `seen` (n, 1, h, w) are 0 where the crops and the warps are covered, or beyond a photo's edge.

    There a warp is taken from its other side. Where that doesn't show either, it is softly filled and counts as hidden.
    """
    turned_away = hidden_side(frame, frontal_grids, yaws, _TRULY_HIDDEN_DEGREES)
    warps, seen = _from_the_other_side(warps, seen, turned_away)
    return Views(
        fill_softly(crops, crops_seen),
        without_cold_mouths(frame, fill_softly(warps, seen), yaws),
        torch.maximum(turned_away, 1 - seen),
        yaws,
    )


def _from_the_other_side(warps: Tensor, seen: Tensor, turned_away: Tensor) -> tuple[Tensor, Tensor]:
    """The warps with their gaps filled by their mirror images, and where they then show something true."""
    borrowed = (1 - seen) * (seen * (1 - turned_away)).flip(3)
    return fill_hidden(warps, borrowed / (seen + borrowed + 1e-6)), seen + borrowed


def _canvases(faces: Sequence[Located], frame: Frame) -> tuple[Tensor, Tensor]:
    """A frame that is finer than CANVAS gets canvases cut anew from the photos."""
    canvases = torch.cat([face.canvas for face in faces])
    if frame.unit_px > CANVAS.unit_px:
        fine = (cut_canvas(face.photo, face.window[0], PORTRAIT.unit_px / frame.unit_px) for face in faces)
        canvases = to_tensors(list(fine), canvases.device)
    extents = photo_extents([face.photo for face in faces], torch.cat([face.window for face in faces]))
    return canvases, to_device(extents, canvases.device)


def _read(canvases: Tensor, sampling_grids: Tensor) -> Tensor:
    fineness = canvases.shape[3] / CANVAS.width_px
    return sample(canvases, sampling_grids * fineness + (fineness - 1) / 2, "bicubic").clamp(0, 1)


def _filled(canvases: Tensor, extents: Tensor, sampling_grids: Tensor) -> Tensor:
    return fill_softly(_read(canvases, sampling_grids), within(extents, sampling_grids))
