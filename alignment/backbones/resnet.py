"""The first layers of ResNet-18, which several networks and losses read pictures with."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import resnet18

from alignment.geometry.maps import constant


class ResNetTrunk(nn.Module):
    """ResNet-18's stem and first `depth` layers, under torchvision's parameter names."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        resnet = resnet18()
        self.conv1, self.bn1 = resnet.conv1, resnet.bn1
        self.layers = [getattr(resnet, f"layer{i + 1}") for i in range(depth)]
        for i, layer in enumerate(self.layers):
            self.add_module(f"layer{i + 1}", layer)

    def freeze_first_layers(self) -> None:
        for part in (self.conv1, self.bn1, self.layers[0]):
            part.requires_grad_(False)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """The stem's features, at half size, then each layer's."""
        features = [self.bn1(self.conv1(imagenet_input(pictures))).relu()]
        maps = F.max_pool2d(features[0], 3, 2, 1)
        for layer in self.layers:
            maps = layer(maps)
            features.append(maps)
        return features


def imagenet_input(pictures: Tensor) -> Tensor:
    """Pictures (n, 3, h, w) in 0..1, as networks that were trained on ImageNet take them."""
    mean = constant([0.485, 0.456, 0.406], pictures.device).view(3, 1, 1)
    deviation = constant([0.229, 0.224, 0.225], pictures.device).view(3, 1, 1)
    return ((pictures - mean) / deviation).contiguous(memory_format=torch.channels_last)


def read_layers(layers: nn.Sequential, pictures: Tensor, places: Sequence[int]) -> list[Tensor]:
    """What the layers at these places of an ImageNet network give, for pictures in 0..1."""
    maps, read = imagenet_input(pictures), []
    for place, layer in enumerate(layers):
        maps = layer(maps)
        if place in places:
            read.append(maps)
    return read


def conv_block(in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))
