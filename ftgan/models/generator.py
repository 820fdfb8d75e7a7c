"""FT-GAN's generator. Each design has 2 stride-2 convolutions, 9 residual blocks and 2 upsampling layers."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import per_picture
from ftgan.models.cyclegan import PixelGenerator
from ftgan.models.guided import GuidedGenerator
from ftgan.runtime.settings import Share

# The near cheek of a face that looks left: its top left and bottom right corners, in eye-to-mouth units.
_CHEEK = ((0.19, -0.35), (0.74, 0.74))
# Every face is tinted so that its cheek has this colour.
_STANDARD_SKIN_RGB = (0.62, 0.48, 0.43)


@dataclass(frozen=True)
class GeneratorArchitecture:
    channels: PositiveInt = 16
    """At full size. The residual blocks have four times as many."""
    blocks: NonNegativeInt = 9
    guided: bool = True
    """Whether it is fed the 3D warp. Otherwise it is CycleGAN's generator, on raw pixels."""
    kept: Share = 0.0
    """A guided generator's face is this share of the photo's own pixels, whatever it would rather paint."""


class Views(NamedTuple):
    """A `Generator`'s arguments. Pictures are in 0..1, and in its frame."""

    crop: Tensor
    """(n, 3, h, w): the face as it is."""
    warp: Tensor
    """(n, 3, h, w): the same pixels, moved to the wanted view."""
    hidden: Tensor
    """(n, 1, h, w): 1 where the warp has nothing true to show."""
    yaw: Tensor
    """(n,): the side view's, in degrees."""


class Generator(nn.Module):
    def __init__(self, architecture: GeneratorArchitecture, frame: Frame = PORTRAIT) -> None:
        super().__init__()
        self.architecture, self.frame = architecture, frame
        size = architecture.channels, architecture.blocks
        self.body = GuidedGenerator(*size, architecture.kept) if architecture.guided else PixelGenerator(*size)

    def forward(self, crop: Tensor, warp: Tensor, hidden: Tensor, yaw: Tensor) -> Tensor:
        """From `Views` to a new view (n, 3, h, w), in about 0..1."""
        if not self.architecture.guided:
            return (self.body(2 * crop - 1).float() + 1) / 2
        # It only ever sees faces that look to the left, and of one skin tone.
        crop, warp, hidden = (_flip_right_lookers(maps, yaw) for maps in (crop, warp, hidden))
        tone = _skin_tone(self.frame, warp)
        return _flip_right_lookers(self.body(self.frame, crop / tone, warp / tone, hidden, yaw.abs()) * tone, yaw)


def _flip_right_lookers(maps: Tensor, yaw: Tensor) -> Tensor:
    return torch.where(per_picture(yaw < 0), maps.flip(3), maps)


def _skin_tone(frame: Frame, warp: Tensor) -> Tensor:
    """(n, 3, 1, 1): what to divide a face by, and to multiply the result by afterwards."""
    (left, top), (right, bottom) = (
        [round(units * frame.unit_px + (side - 1) / 2) for units, side in zip(corner, frame.size[::-1], strict=True)]
        for corner in _CHEEK
    )
    cheek = warp[..., top:bottom, left:right].mean((2, 3), keepdim=True)
    return (cheek + 0.03) / warp.new_tensor(_STANDARD_SKIN_RGB).view(3, 1, 1)
