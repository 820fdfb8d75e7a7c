"""A compact FAN-style keypoint network: one hourglass whose way down is ResNet-18, up to `layer3`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alignment.backbones.resnet import ResNetTrunk, conv_block
from alignment.geometry.frames import Frame
from alignment.geometry.maps import pixel_grid
from alignment.keypoints.network import KeypointArchitecture, KeypointNetwork

HEATMAP_STRIDE = 4


def heatmap_centres(logits: Tensor) -> Tensor:
    """The place of each heatmap cell, (cells, 2), in the crop's pixels."""
    cells = pixel_grid(logits.shape[3], logits.shape[2], logits.device).view(-1, 2)
    return (cells + 0.5) * HEATMAP_STRIDE - 0.5


def soft_argmax(logits: Tensor) -> Tensor:
    """Heatmap logits (n, k, h, w) to points (n, k, 2) in the crop's pixels. Unlike an argmax, it has a gradient."""
    weights = logits.flatten(2).float().softmax(-1)
    # A product and a sum, since autocast would round a matrix product to a few bits.
    return torch.stack([(weights * axis).sum(-1) for axis in heatmap_centres(logits).T], -1)


class Hourglass(KeypointNetwork):
    def __init__(self, architecture: KeypointArchitecture) -> None:
        super().__init__()
        self.architecture, self.count = architecture, architecture.points
        self.frame = Frame(architecture.size_px, architecture.size_px, architecture.span)
        narrow, wide = architecture.channels, architecture.channels * 2
        self.encoder = ResNetTrunk(3)
        self.waist = nn.Sequential(conv_block(256, wide, stride=2), conv_block(wide, wide))
        self.skips = nn.ModuleList([conv_block(256, wide, 1), conv_block(128, wide, 1), conv_block(64, narrow, 1)])
        self.ups = nn.ModuleList([conv_block(wide, wide), conv_block(wide, narrow), conv_block(narrow, narrow)])
        self.head = nn.Conv2d(narrow, architecture.points, 1)

    def forward(self, crops: Tensor) -> Tensor:
        """Crops in `frame` to heatmap logits (n, k, size / 4, size / 4)."""
        features = self.encoder(crops)[:0:-1]
        maps = self.waist(features[0])
        for feature, skip, up in zip(features, self.skips, self.ups, strict=True):
            maps = up(F.interpolate(maps, feature.shape[2:], mode="bilinear") + skip(feature))
        return self.head(maps)

    def read(self, crops: Tensor) -> Tensor:
        return soft_argmax(self(crops))
