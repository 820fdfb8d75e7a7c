"""The optional last stage: a picture is adjusted until FaceNet sees in it the person that it sees in the photo."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import constant, grey_like, per_picture, pixel_grid, ramp, sample
from alignment.geometry.oval import FACE_OVAL
from ftgan.models.recognizers import load_facenet
from ftgan.pipeline.locate import Located
from ftgan.pipeline.warp import levelled
from ftgan.runtime.devices import fast_precision
from recognition.facenet import CROP_SCALE, SIZE_PX

# Where MTCNN puts the face of a PORTRAIT: x, y, width and height.
_PORTRAIT_FACE = (33.0, 14.0, 94.0, 125.0)

# FaceNet also sees the levelled photo, in crops of these sizes against the detector's.
_LEVELLED_SCALES = (1.0, 1.12)


class Grid(NamedTuple):
    """One set of unknowns, spread smoothly over the PORTRAIT."""

    cells: int
    unit: float
    """How much a value of 1 does: in eye-to-mouth units for a flow, and as a logarithm for a gain."""


_FLOWS = Grid(8, 0.035), Grid(16, 0.015)
_GAINS = Grid(10, 0.04), Grid(20, 0.04), Grid(40, 0.05)
# The flows and the gains are added up at this resolution.
_FIELD = PORTRAIT.resized(80)
_STEP, _MOMENTUM = 0.25, 0.6
# Skin is redder where it is darker, so red takes less of a gain.
_GAIN_RGB = (0.8, 1.05, 1.15)
# Each step moves FaceNet's crop by these pixels and scales it by this factor, so that no change suits one crop alone.
_JITTERS = (
    (0, 0, 1.0), (3, -2, 1.05), (-3, 2, 0.96), (-2, -3, 1.08), (2, 3, 1.0), (0, -1, 1.03),
    (0, 0, 1.06), (-3, -2, 1.01), (3, 2, 1.1), (2, -3, 0.98), (-2, 3, 1.06), (0, -1, 1.03),
)  # fmt: skip
# Nearer the front, the picture is more and more the photo itself.
_STRENGTH_DEGREES = (10, 60)


class Refiner:
    def __init__(self, device: torch.device) -> None:
        self._device, self._facenet = device, load_facenet("facenet", device)

    @torch.no_grad()
    def identities(self, faces: Sequence[Located]) -> Tensor:
        """(n, 512), of unit length: who FaceNet sees in each photo, as it is and levelled, and in a mirror."""
        rectangles = torch.stack([face.canvas_rectangle for face in faces]).to(self._device)
        views, level = [_facenet_crops(torch.cat([face.canvas for face in faces]), rectangles)], levelled(faces)
        views += [_facenet_crops(*level, scale) for scale in _LEVELLED_SCALES]
        return F.normalize(torch.stack([self._embed(crops) + self._embed(crops.flip(3)) for crops in views]).sum(0))

    def __call__(self, pictures: Tensor, frame: Frame, identities: Tensor, yaws: Tensor) -> Tensor:
        """RGB or RGBA pictures in any frame. All that changes is a smooth, symmetric flow and shading of the face."""
        portraits = _as_portraits(pictures[:, :3], frame)
        strengths = per_picture(ramp(yaws.abs(), *_STRENGTH_DEGREES))
        shapes = [(2, grid.cells) for grid in _FLOWS] + [(1, grid.cells) for grid in _GAINS]
        unknowns = [pictures.new_zeros(len(pictures), channels, cells, cells) for channels, cells in shapes]
        velocities = list(map(torch.zeros_like, unknowns))
        for jitter in _JITTERS:
            gradients = self._gradients(portraits, unknowns, identities, jitter)
            for values, velocity, gradient in zip(unknowns, velocities, gradients, strict=True):
                spread = gradient.square().mean((1, 2, 3), keepdim=True).sqrt()
                # Bounded, since the few cells that matter most would otherwise become blotches.
                velocity.lerp_((gradient / (spread + 1e-12)).tanh(), 1 - _MOMENTUM)
                values += _STEP * strengths * velocity
        return _adjusted(pictures, frame, unknowns).clamp(0, 1)

    @torch.enable_grad()
    def _gradients(
        self, portraits: Tensor, unknowns: Sequence[Tensor], identities: Tensor, jitter: tuple[float, float, float]
    ) -> tuple[Tensor, ...]:
        """Of each picture's likeness to its identity."""
        unknowns = [values.detach().requires_grad_() for values in unknowns]
        (x, y, width, height), (right, down, scale) = _PORTRAIT_FACE, jitter
        rectangles = portraits.new_tensor([[x + right, y + down, width, height]]).expand(len(portraits), 4)
        seen = self._embed(_facenet_crops(_adjusted(portraits, PORTRAIT, unknowns), rectangles, scale))
        return torch.autograd.grad((seen * identities).sum(), unknowns)

    def _embed(self, crops: Tensor) -> Tensor:
        with fast_precision(self._device):
            return self._facenet.describe(255 * crops).float()


def _facenet_crops(pictures: Tensor, rectangles: Tensor, scale: float = 1) -> Tensor:
    """What FaceNet's own pipeline cuts around rectangles (n, 4), but with a gradient."""
    steps = (pixel_grid(SIZE_PX, SIZE_PX, pictures.device) + 0.5) / SIZE_PX - 0.5
    corners, sizes = rectangles[:, None, None].split(2, dim=3)
    return sample(pictures, corners + sizes * (0.5 + scale * CROP_SCALE * steps) - 0.5)


def _as_portraits(pictures: Tensor, frame: Frame) -> Tensor:
    if frame == PORTRAIT:
        return pictures
    alike = frame.resized(round(frame.width_px * PORTRAIT.unit_px / frame.unit_px))
    reduced = F.interpolate(pictures, alike.size, mode="bicubic", antialias=True)
    return PORTRAIT.crop(reduced, alike.centre_box().to(pictures.device).expand(len(pictures), 4))


def _adjusted(pictures: Tensor, frame: Frame, unknowns: Sequence[Tensor]) -> Tensor:
    device, grids = pictures.device, (*_FLOWS, *_GAINS)
    fields = [
        grid.unit * F.interpolate(values, _FIELD.size, mode="bicubic")
        for grid, values in zip(grids, unknowns, strict=True)
    ]
    flow, gain = (torch.stack(part).sum(0) for part in (fields[: len(_FLOWS)], fields[len(_FLOWS) :]))
    radius = FACE_OVAL.radius(_FIELD, device)
    face = ramp(radius, zero=1.0, one=0.75)
    flow = (flow + flow.flip(3) * flow.new_tensor([-1, 1]).view(2, 1, 1)) / 2 * ramp(radius, zero=1.35, one=1.0)
    gain = (gain + gain.flip(3)) / 2
    # The face as a whole gets neither lighter nor darker.
    gain = face * (gain - (gain * face).sum((2, 3), keepdim=True) / face.sum())
    places = _FIELD.from_units(frame.unit_grid(device)).expand(len(pictures), -1, -1, -1)
    flow, gain = sample(torch.cat([flow, gain], 1), places).split(2, dim=1)
    moved = pixel_grid(frame.width_px, frame.height_px, device) + frame.unit_px * flow.permute(0, 2, 3, 1)
    pictures = sample(pictures, moved, "bicubic")
    shaded = pictures[:, :3] * (gain * constant(_GAIN_RGB, device).view(3, 1, 1)).exp()
    return torch.cat([grey_like(pictures[:, :3], shaded), pictures[:, 3:]], 1)
