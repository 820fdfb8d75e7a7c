"""FT-GAN's generator. Each design has 2 stride-2 convolutions, 9 residual blocks and 2 upsampling layers."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import constant, per_picture
from ftgan.models.generators.cyclegan import PixelGenerator
from ftgan.models.generators.guided import GuidedGenerator
from ftgan.models.generators.outlined import Layers, OutlinedGenerator, PaintedPerson
from ftgan.models.generators.trunk import TrunkRunners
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
    """Where the photo shows it well, a guided generator's face is this share of its pixels, and not paint."""
    outlined: bool = False
    """Whether a guided generator paints the person alone, before the photo's own surroundings."""
    own_hair: bool = False
    """Whether an outlined generator paints the scalp in the colour of the person's own hair, and in no other."""

    def __post_init__(self) -> None:
        if not self.guided:
            object.__setattr__(self, "outlined", False)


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
        self.body: nn.Module
        if architecture.outlined:
            self.body = OutlinedGenerator(*size, architecture.kept, architecture.own_hair, frame)
        else:
            self.body = GuidedGenerator(*size, architecture.kept) if architecture.guided else PixelGenerator(*size)

    @property
    def head_frame(self) -> Frame:
        """The widest that an outlined generator paints."""
        return self.frame.with_whole_head()

    def forward(self, crop: Tensor, warp: Tensor, hidden: Tensor, yaw: Tensor) -> Tensor:
        """From `Views` to a new view (n, 3, h, w), in about 0..1."""
        if not self.architecture.guided:
            return (self.body(2 * crop - 1).float() + 1) / 2
        frame, views = self.frame.with_size(*crop.shape[2:]), Views(crop, warp, hidden, yaw)
        if self.architecture.outlined:
            return self.paint_person(views).in_surroundings(frame, crop)
        left, tone = _looking_left(frame, views)
        return _flip_right_lookers(self.body(frame, left.crop / tone, left.warp / tone, *left[2:]) * tone, yaw)

    def paint_person(self, views: Views, runners: TrunkRunners | None = None) -> PaintedPerson:
        """An outlined generator's person, and the layers that make them: in its `frame`, or up to its `head_frame`."""
        frame = self.frame.with_size(*views.crop.shape[2:])
        left, tone = _looking_left(frame, views)
        person, layers = self.body(frame, *left, tone, runners)
        layers = Layers(*(_flip_right_lookers(maps, views.yaw) for maps in layers))
        across = torch.where(per_picture(views.yaw < 0), -1, 1) * layers.flow[:, :1]
        flow = torch.cat([across, layers.flow[:, 1:]], 1)
        return PaintedPerson(_flip_right_lookers(person, views.yaw), layers._replace(flow=flow))


def grown_from(start: Generator, architecture: GeneratorArchitecture) -> Generator:
    """A generator with another's weights. What an outline or a kept share adds to them starts at zero."""
    grown = Generator(architecture, start.frame)
    weights = start.state_dict()
    for name, own in grown.state_dict().items():
        given = weights[name][: len(own)]
        rim = (own.shape[-1] - given.shape[-1]) // 2 if name == "body.layout" else 0
        own.zero_()[: len(given)] = F.pad(given, [rim] * 4, "replicate") if rim else given
    return grown


def _looking_left(frame: Frame, views: Views) -> tuple[Views, Tensor]:
    """A generator only ever sees faces that look left, and of one skin tone. This gives those, and their tones."""
    crop, warp, hidden = (_flip_right_lookers(maps, views.yaw) for maps in views[:3])
    return Views(crop, warp, hidden, views.yaw.abs()), _skin_tone(frame, warp)


def _flip_right_lookers(maps: Tensor, yaw: Tensor) -> Tensor:
    return torch.where(per_picture(yaw < 0), maps.flip(3), maps)


def _skin_tone(frame: Frame, warp: Tensor) -> Tensor:
    """(n, 3, 1, 1): what to divide a face by, and to multiply the result by afterwards."""
    (left, top), (right, bottom) = (
        [round(units * frame.unit_px + (side - 1) / 2) for units, side in zip(corner, frame.size[::-1], strict=True)]
        for corner in _CHEEK
    )
    cheek = warp[..., max(0, top) : bottom, left:right].mean((2, 3), keepdim=True)
    return (cheek + 0.03) / constant(_STANDARD_SKIN_RGB, warp.device).view(3, 1, 1)
