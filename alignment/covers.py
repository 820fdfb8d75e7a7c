"""A small network that finds what covers a face: a hand, a phone, a microphone, a cup. Hair and glasses don't count."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from alignment.backbones.mobilenet import MobileNetTrunk
from alignment.backbones.resnet import conv_block
from alignment.geometry.frames import square_frame
from alignment.geometry.layouts import JAW, NOSE_TIP
from alignment.geometry.maps import constant, ramp, sample

# What the network reads, around a head's box; and its masks, which show the same.
COVER_FRAME = square_frame(128, 32)
MASK_FRAME = COVER_FRAME.resized(32)
# A face's area is sampled at these shares of the way from its jaw to its nose.
_TOWARDS_THE_NOSE = (0.06, 0.2, 0.35, 0.5, 0.7)
# By the network's odds: where a mask starts, and where it is whole.
_MASK_ODDS = (0.3, 0.6)


@dataclass(frozen=True)
class CoverArchitecture:
    channels: PositiveInt = 24
    """At the finest of its three scales. The coarsest has twice as many."""


class CoverNetwork(nn.Module):
    """A U-Net whose way down is MobileNetV3."""

    def __init__(self, architecture: CoverArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths = [2 * architecture.channels, architecture.channels, architecture.channels, architecture.channels // 2]
        self.encoder = MobileNetTrunk()
        self.skips = nn.ModuleList(map(conv_block, MobileNetTrunk.CHANNELS[::-1], widths, [1] * 3))
        self.ups = nn.ModuleList(map(conv_block, widths, widths[1:]))
        self.head = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, crops: Tensor) -> Tensor:
        """Crops in the `COVER_FRAME` to logits (n, 1, h, w) in the `MASK_FRAME`, positive on what is in the way."""
        maps = None
        for feature, skip, up in zip(self.encoder(crops)[::-1], self.skips, self.ups, strict=True):
            coarser = 0 if maps is None else F.interpolate(maps, feature.shape[2:], mode="bilinear")
            maps = up(skip(feature) + coarser)
        return self.head(maps).float()


def cover_crops(canvases: Tensor, boxes: Tensor) -> Tensor:
    """They are cut twice as fine and then reduced, so that they don't alias."""
    return F.avg_pool2d(COVER_FRAME.resized(2 * COVER_FRAME.width_px).crop(canvases, boxes), 2)


def cover_masks(logits: Tensor) -> Tensor:
    return ramp(logits.sigmoid(), *_MASK_ODDS)


def covered_shares(masks: Tensor, boxes: Tensor, keypoints: Tensor) -> Tensor:
    """(n,): how much of each face below the eyes is under its mask. Boxes and keypoints are in one picture's pixels."""
    points = MASK_FRAME.from_source(keypoints, boxes)
    shares = constant(_TOWARDS_THE_NOSE, points.device).view(-1, 1, 1)
    places = torch.lerp(points[:, None, JAW], points[:, None, None, NOSE_TIP], shares)
    return sample(masks, places).mean((1, 2, 3))


def read_covers(masks: Tensor, boxes: Tensor, places: Tensor) -> Tensor:
    """(n, 1, h, w): the masks at places (n, h, w, 2) of the pictures that their boxes lie in, widened by a cell."""
    widened = F.pad(F.max_pool2d(masks, 3, 1, 1), [1] * 4)
    return sample(widened, MASK_FRAME.from_source(places.flatten(1, 2), boxes).view_as(places) + 1)
