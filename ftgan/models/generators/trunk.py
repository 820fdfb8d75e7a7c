"""The layers of the generators that are fed the warp: down by 4, the residual blocks, and up again."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alignment.geometry.frames import Frame
from alignment.geometry.maps import per_picture
from alignment.head.far_side import fill_hidden
from ftgan.models.generators.cyclegan import Residual

_DILATIONS = (1, 2, 4)
_LAYOUT_GAIN = 4


def conv3(in_channels: int, out_channels: int, stride: int = 1, dilation: int = 1, gain: float = 1) -> nn.Conv2d:
    conv = nn.Conv2d(in_channels, out_channels, 3, stride, dilation, dilation)
    with torch.no_grad():
        nn.init.kaiming_normal_(conv.weight).mul_(gain)
    return conv


def _upsampler(in_channels: int, out_channels: int) -> nn.Sequential:
    """A stride-½ convolution. Its four phases start equal, so that it starts without a checkerboard."""
    conv = conv3(in_channels, 4 * out_channels, gain=0.5)
    with torch.no_grad():
        conv.weight.copy_(conv.weight[:out_channels].repeat_interleave(4, 0))
        conv.get_parameter("bias").zero_()
    return nn.Sequential(conv, nn.PixelShuffle(2))


def centred(pictures: Tensor) -> Tensor:
    """About zero for skin, and bounded for a background that is many times brighter."""
    # This is 3 tanh((4x − 2) / 3), which takes longer.
    return (pictures * (8 / 3) - 4 / 3).sigmoid() * 6 - 3


def stack(*maps: Tensor) -> Tensor:
    return torch.cat(maps, 1).contiguous(memory_format=torch.channels_last)


def layout_maps(layout: Tensor, frame: Frame) -> Tensor:
    """A trunk's learnt layout, at the size of its features in this frame."""
    return _LAYOUT_GAIN * F.interpolate(layout, [math.ceil(side / 4) for side in frame.size], mode="bilinear")


class TrunkRunners(NamedTuple):
    """What stands in for a trunk's two heavy methods."""

    encode: Callable[..., Tensor]
    decode: Callable[..., Tensor]


class Trunk(nn.Module):
    """Reads pictures, steers the warp at a quarter of their size, and then decides each pixel."""

    def __init__(self, channels: int, blocks: int, steering: int, outputs: int, layout_cells: int) -> None:
        super().__init__()
        half, wide = 2 * channels, 4 * channels
        self.down = nn.ModuleList([conv3(12, half, stride=2), conv3(half, wide, stride=2)])
        # Faces are aligned, so what belongs at each place can be learnt outright.
        self.layout = nn.Parameter(torch.zeros(1, wide, layout_cells, layout_cells))
        # Only the blocks' branches are normalised, so that skin tone and exposure pass through.
        self.blocks = nn.Sequential(
            *(
                Residual(
                    conv3(wide, wide, dilation=_DILATIONS[i % len(_DILATIONS)]),
                    nn.GroupNorm(4, wide),
                    nn.ReLU(inplace=True),
                    conv3(wide, wide, gain=0.1),
                )
                for i in range(blocks)
            )
        )
        self.steer = conv3(wide, steering, gain=0.01)
        self.up = nn.ModuleList([_upsampler(wide, half), _upsampler(half, channels)])
        self.detail = nn.ModuleList([conv3(6, half, stride=2), conv3(6, channels)])
        self.head = conv3(channels, outputs, gain=0.02)

    def encode(self, crop: Tensor, warp: Tensor, hidden: Tensor, yaw: Tensor, side: Tensor, layout: Tensor) -> Tensor:
        """Features at a quarter of the size. The `layout` is from `layout_maps`.

        `side` is a map from about −1 at the face's left to 1 at its right.
        """
        turn = per_picture(yaw / 45 - 1).expand_as(hidden)
        pictures = centred(crop), centred(fill_hidden(warp, hidden)), centred(warp) / 2
        maps = self.down[1](self.down[0](stack(*pictures, hidden, turn, side.expand_as(hidden))).relu())
        return self.blocks(maps + layout)

    def decode(self, features: Tensor, moved: Tensor, crop: Tensor) -> Tensor:
        """The outputs (n, outputs, h, w), from the features and the two pictures that they will be applied to."""
        pixels = stack(centred(moved), centred(crop))
        for up, detail in zip(self.up, self.detail, strict=True):
            features = F.leaky_relu(up(features) + detail(pixels), 0.1)
        return self.head(features).float().contiguous()
