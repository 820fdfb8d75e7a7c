"""MobileNetV3, under torchvision's parameter names and with the batch norms of timm's weights."""

from torch import Tensor, nn
from torchvision.models import MobileNetV3, mobilenet_v3_large, mobilenet_v3_small

from alignment.backbones.resnet import read_layers

# The last layers of the large network at a quarter, an eighth and a sixteenth of a picture's size.
_LAYERS_READ = (3, 6, 12)


def small_classifier() -> MobileNetV3:
    return mobilenet_v3_small(norm_layer=nn.BatchNorm2d)


class MobileNetTrunk(nn.Module):
    """The large network, down to a sixteenth of a picture's size."""

    CHANNELS = (24, 40, 112)

    def __init__(self) -> None:
        super().__init__()
        self.features = mobilenet_v3_large(norm_layer=nn.BatchNorm2d).features[: _LAYERS_READ[-1] + 1]

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """Feature maps with `CHANNELS`, from the finest to the coarsest."""
        return read_layers(self.features, pictures, _LAYERS_READ)
