"""A small network that says whether a box holds an upright face, and what is wrong with it."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from alignment.backbones.resnet import ResNetTrunk, conv_block
from alignment.geometry.frames import Frame

# The height of a detector's box around a face, in eye-to-mouth units.
FACE_HEIGHT = 2.67
# The blur that counts as 1: a standard deviation of this share of the face's height.
FULL_BLUR = 0.04
# Crops are cut twice as fine as the network reads them, so that reducing them doesn't alias.
FINE_FRAME = Frame(192, 192, 1.45)


class Findings(NamedTuple):
    """Each is from 0 to 1."""

    face: float = 1.0
    """That it is a human face, and upright in its box."""
    blur: float = 0.0
    """Of any kind, too few pixels included, as a share of `FULL_BLUR`."""
    noise: float = 0.0
    """Grain, or the blocks of hard compression."""
    eyes_covered: float = 0.0
    mouth_covered: float = 0.0
    misplaced: float = 0.0
    """That the box, and so the keypoints that gave it, are well off the face."""


@dataclass(frozen=True)
class QualityArchitecture:
    channels: PositiveInt = 64


class QualityNetwork(nn.Module):
    """ResNet-18 up to `layer3` says what lies where. The statistics of its first layer say how sharp that is."""

    def __init__(self, architecture: QualityArchitecture) -> None:
        super().__init__()
        self.architecture, channels = architecture, architecture.channels
        self.encoder = ResNetTrunk(3)
        self.content = nn.Sequential(conv_block(256, channels, 1), conv_block(channels, channels, stride=2))
        self.sharpness = conv_block(64, channels // 2, stride=2)
        self.head = nn.Sequential(
            nn.Linear(9 * channels + channels // 2, 2 * channels),
            nn.ReLU(),
            nn.Linear(2 * channels, len(Findings._fields)),
        )

    def forward(self, crops: Tensor) -> Tensor:
        """Crops (n, 3, 96, 96) to the logits of their `Findings`, (n, 6)."""
        middle = _middle(crops)
        # A dim face is judged as it would be in good light.
        spread = middle.std((2, 3), keepdim=True).mean(1, keepdim=True)
        levelled = 0.5 + 0.15 * (crops - middle.mean((1, 2, 3), keepdim=True)) / (spread + 0.005)
        _, first, _, last = self.encoder(levelled.clamp(-0.2, 1.2))
        sharpness = self.sharpness(_middle(first)).mean((2, 3))
        return self.head(torch.cat([self.content(last).flatten(1), sharpness], 1)).float()


def quality_crops(canvases: Tensor, boxes: Tensor) -> Tensor:
    """What the network reads, around one true box on each canvas."""
    return F.avg_pool2d(FINE_FRAME.crop(canvases, boxes), 2)


def _middle(maps: Tensor) -> Tensor:
    rim = maps.shape[2] // 6
    return maps[..., rim:-rim, rim:-rim]
