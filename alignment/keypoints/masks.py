"""A small network that tells a person from what is behind them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from alignment.backbones.resnet import ResNetTrunk, conv_block


@dataclass(frozen=True)
class MaskArchitecture:
    size_px: PositiveInt = 128
    """Canvases are reduced to this."""
    channels: PositiveInt = 16
    """At the finest of its four scales. Each coarser one has as many more."""


class MaskNetwork(nn.Module):
    """A U-Net whose way down is ResNet-18, up to `layer3`."""

    def __init__(self, architecture: MaskArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths = [architecture.channels * multiple for multiple in (4, 3, 2, 1, 1)]
        self.encoder = ResNetTrunk(3)
        self.skips = nn.ModuleList(map(conv_block, (256, 128, 64, 64), widths, [1] * 4))
        self.ups = nn.ModuleList(map(conv_block, widths, widths[1:]))
        self.head = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, canvases: Tensor, runner: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """Pictures (n, 3, h, w) that show as much as a canvas, to logits (n, 1, h, w) that are positive on people.

        A `runner` stands in for `at_own_size`.
        """
        small = F.interpolate(canvases, self.architecture.size_px, mode="bilinear", antialias=True)
        return F.interpolate((runner or self.at_own_size)(small), canvases.shape[2:], mode="bilinear")

    def at_own_size(self, small: Tensor) -> Tensor:
        """The same for pictures of `size_px`, with logits at half that."""
        maps = None
        for feature, skip, up in zip(self.encoder(small)[::-1], self.skips, self.ups, strict=True):
            coarser = 0 if maps is None else F.interpolate(maps, feature.shape[2:], mode="bilinear")
            maps = up(skip(feature) + coarser)
        return self.head(maps).float()
