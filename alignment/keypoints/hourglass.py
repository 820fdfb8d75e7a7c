"""A compact FAN-style keypoint network: one hourglass whose way down is ResNet-18, up to `layer3`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import resnet18

from alignment.geometry.boxes import Frame, pixel_grid
from alignment.keypoints.network import KeypointArchitecture, KeypointNetwork

HEATMAP_STRIDE = 4


class ResNetTrunk(nn.Module):
    """ResNet-18's stem and first `depth` layers, under torchvision's parameter names."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        resnet = resnet18()
        self.conv1, self.bn1 = resnet.conv1, resnet.bn1
        self.layers = [getattr(resnet, f"layer{i + 1}") for i in range(depth)]
        for i, layer in enumerate(self.layers):
            self.add_module(f"layer{i + 1}", layer)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """The stem's features, at half size, then each layer's."""
        mean = pictures.new_tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
        deviation = pictures.new_tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
        normalised = ((pictures - mean) / deviation).contiguous(memory_format=torch.channels_last)
        features = [self.bn1(self.conv1(normalised)).relu()]
        maps = F.max_pool2d(features[0], 3, 2, 1)
        for layer in self.layers:
            maps = layer(maps)
            features.append(maps)
        return features


def _block(before: int, after: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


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
        self.waist = nn.Sequential(_block(256, wide, stride=2), _block(wide, wide))
        self.skips = nn.ModuleList([_block(256, wide, 1), _block(128, wide, 1), _block(64, narrow, 1)])
        self.ups = nn.ModuleList([_block(wide, wide), _block(wide, narrow), _block(narrow, narrow)])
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
