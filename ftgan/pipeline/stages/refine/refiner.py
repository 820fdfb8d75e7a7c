"""The optional last stage: a picture is adjusted until the guide sees in it the person that it sees in the photo."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.boxes import usual_rectangles
from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import constant, grey_like, per_picture, pixel_grid, ramp, sample
from alignment.geometry.oval import FACE_OVAL
from ftgan.runtime.devices import fast_precision
from recognition.interface import Guide


class Grid(NamedTuple):
    """One set of unknowns, spread smoothly over the PORTRAIT."""

    cells: int
    unit: float
    """How much a value of 1 does: in eye-to-mouth units for a flow, and as a logarithm for a gain."""


_FLOWS = Grid(8, 0.04), Grid(16, 0.015), Grid(32, 0.005)
_GAINS = Grid(10, 0.03), Grid(20, 0.04), Grid(40, 0.055), Grid(80, 0.05)
# The flows and the gains are added up at this resolution.
_FIELD = PORTRAIT.resized(80)
# Each half of the face takes this share of the other half's change, since a lopsided one looks like a fault.
_MIRRORED_SHARE = 0.35
# Skin is redder where it is darker, so red takes less of a gain.
_GAIN_RGB = (0.8, 1.05, 1.15)
# White takes this much less of a gain than black, or pale skin would come out blotchy.
_HIGHLIGHT_DAMPING = 0.8
# By the face oval's radius: where the flow and the gain are 0, and where they are whole.
_FLOW_RADIUS, _GAIN_RADIUS = (1.35, 1.0), (1.0, 0.75)

_FIRST_STEP, _STEP_DECAY, _MOMENTUM = 0.48, 0.9, 0.4
# Each step first takes back this share of the change so far. What the guide doesn't ask for again then fades.
_SHRINKAGE = 0.05
# There is a step for each of these. It moves the guide's crop across and down, and scales it, so that no change suits
# one crop alone. Every other crop is also mirrored.
_JITTERS = (
    (0, 0, 0), (1, -0.6, 1), (-1, 0.6, -1), (-0.6, -1, 0.6),
    (0.6, 1, -0.4), (0, -0.4, -0.8), (-0.8, 0, 0.8), (0.8, 0.4, 0),
)  # fmt: skip
# What a jitter of 1 does, in shares of the crop's side.
_JITTER_SHIFT, _JITTER_SCALING = 0.0175, 0.05
# A small turn loses less of the person, so its steps are smaller: by these yaws, from the least share to all.
_STRENGTH_DEGREES, _LEAST_STRENGTH = (15, 50), 0.45


class Refiner:
    def __init__(self, guide: Guide) -> None:
        self.guide = guide
        # A file whose network has no gradient is refused now, and not at the first turned face.
        guide.network.eval()

    def __call__(self, pictures: Tensor, frame: Frame, fronts: Tensor, identities: Tensor, yaws: Tensor) -> Tensor:
        """RGB or RGBA pictures in any frame. All that changes is a smooth flow and shading of the face.

        `fronts` (n, 68, 2) are the pictures' keypoints in eye-to-mouth units, and `identities` (n, d) the guide's
        embeddings to aim at.
        """
        portraits, keypoints = _as_portraits(pictures[:, :3], frame), PORTRAIT.from_units(fronts)
        crop_transforms = self.guide.crop_transforms(usual_rectangles(keypoints), keypoints)
        strengths = _LEAST_STRENGTH + (1 - _LEAST_STRENGTH) * per_picture(ramp(yaws.abs(), *_STRENGTH_DEGREES))
        shapes = [(2, grid.cells) for grid in _FLOWS] + [(1, grid.cells) for grid in _GAINS]
        unknowns = [pictures.new_zeros(len(pictures), channels, cells, cells) for channels, cells in shapes]
        velocities = list(map(torch.zeros_like, unknowns))
        for step in range(len(_JITTERS)):
            gradients = self._gradients(portraits, unknowns, self._crop_grids(crop_transforms, step), identities)
            for values, velocity, gradient in zip(unknowns, velocities, gradients, strict=True):
                spread = gradient.square().mean((1, 2, 3), keepdim=True).sqrt()
                # Bounded, since the few cells that matter most would otherwise become blotches.
                direction = (gradient / (spread + 1e-12)).tanh()
                velocity.lerp_(direction, 1 - _MOMENTUM if step else 1)
                values.mul_(1 - _SHRINKAGE).add_(_FIRST_STEP * _STEP_DECAY**step * strengths * velocity)
        pixels = pixel_grid(frame.width_px, frame.height_px, pictures.device).expand(len(pictures), -1, -1, -1)
        adjusted = _adjusted(pictures, frame, _fields(unknowns), pixels, "bicubic")
        return torch.cat([grey_like(pictures[:, :3], adjusted[:, :3]), adjusted[:, 3:]], 1).clamp(0, 1)

    def _crop_grids(self, transforms: Tensor, step: int) -> Tensor:
        jitter = constant(_JITTERS[step], transforms.device).expand(len(transforms), 3)
        jittered = self.guide.jittered(transforms, _JITTER_SHIFT * jitter[:, :2], 1 + _JITTER_SCALING * jitter[:, 2])
        grids = self.guide.crop_grids(jittered)
        return grids.flip(2) if step % 2 else grids

    @torch.enable_grad()
    def _gradients(
        self, portraits: Tensor, unknowns: Sequence[Tensor], crop_grids: Tensor, identities: Tensor
    ) -> list[Tensor]:
        """Of each picture's likeness to its identity. Only the guide's crop is adjusted for that."""
        unknowns = [values.detach().requires_grad_() for values in unknowns]
        crops = _adjusted(portraits, PORTRAIT, _fields(unknowns), crop_grids, "bilinear")
        with fast_precision(crops.device):
            crop_gradients = self.guide.gradient(crops.detach(), identities)
        (crops * crop_gradients).sum().backward()
        return [values.grad for values in unknowns if values.grad is not None]


def _as_portraits(pictures: Tensor, frame: Frame) -> Tensor:
    if frame == PORTRAIT:
        return pictures
    alike = frame.resized(round(frame.width_px * PORTRAIT.unit_px / frame.unit_px))
    reduced = F.interpolate(pictures, alike.size, mode="bicubic", antialias=True)
    return PORTRAIT.crop(reduced, alike.centre_box().to(pictures.device).expand(len(pictures), 4))


def _fields(unknowns: Sequence[Tensor]) -> Tensor:
    """(n, 3, h, w) over the `_FIELD`: the flow across and down, and the gain."""
    device = unknowns[0].device
    parts = [
        F.interpolate(grid.unit * values, _FIELD.size, mode="bicubic")
        for grid, values in zip((*_FLOWS, *_GAINS), unknowns, strict=True)
    ]
    fields = torch.cat([torch.stack(own).sum(0) for own in (parts[: len(_FLOWS)], parts[len(_FLOWS) :])], 1)
    mirrored = fields.flip(3) * constant([-1, 1, 1], device).view(3, 1, 1)
    flow, gain = torch.lerp(fields, mirrored, _MIRRORED_SHARE).split(2, dim=1)
    radius = FACE_OVAL.radius(_FIELD, device)
    face = ramp(radius, *_GAIN_RADIUS)
    # The face as a whole gets neither lighter nor darker.
    gain = face * (gain - (gain * face).sum((2, 3), keepdim=True) / face.sum())
    return torch.cat([flow * ramp(radius, *_FLOW_RADIUS), gain], 1)


def _adjusted(pictures: Tensor, frame: Frame, fields: Tensor, places: Tensor, mode: str) -> Tensor:
    """What the pictures show at `places` (n, h, w, 2) of their frame, once the fields have moved and shaded them."""
    flow, gain = sample(fields, _FIELD.from_units(frame.to_units(places)), mode).split(2, dim=1)
    moved = sample(pictures, places + frame.unit_px * flow.permute(0, 2, 3, 1), mode)
    # Any alpha is moved, but not shaded.
    channel_gains = constant([*_GAIN_RGB, 0][: pictures.shape[1]], pictures.device).view(-1, 1, 1)
    factors, brightness = (gain * channel_gains).exp(), moved[:, :3].mean(1, keepdim=True).clamp(0, 1)
    return moved * factors / (1 + _HIGHLIGHT_DAMPING * brightness * (factors - 1))
