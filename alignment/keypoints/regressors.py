"""The three networks of Hallac's "Facial Keypoint Detection with Neural Networks": grey pixels to coordinates."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn
from torchvision.models import resnet18

from alignment.geometry.frames import Frame
from alignment.keypoints.network import KeypointArchitecture, KeypointNetwork


def _plain(channels: Sequence[int], height_px: int, width_px: int, hidden: int, outputs: int) -> nn.Sequential:
    """Unpadded 3×3 convolutions, each with a ReLU and a 2×2 max-pool, then two fully connected layers."""
    layers: list[nn.Module] = []
    for in_channels, out_channels in zip((1, *channels), channels, strict=False):
        layers += [nn.Conv2d(in_channels, out_channels, 3), nn.MaxPool2d(2), nn.ReLU()]
        height_px, width_px = (height_px - 2) // 2, (width_px - 2) // 2
    features = channels[-1] * height_px * width_px
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def _nose(height_px: int, width_px: int, outputs: int) -> nn.Module:
    # It reads 80×60, which is pooled from a crop that is about as fine as the canvas.
    return nn.Sequential(nn.AvgPool2d(3), *_plain((16, 20, 32), height_px // 3, width_px // 3, 120, outputs))


def _five_layer(height_px: int, width_px: int, outputs: int) -> nn.Module:
    return _plain((16, 16, 32, 64, 64), height_px, width_px, 960, outputs)


def _resnet(height_px: int, width_px: int, outputs: int) -> nn.Module:
    network = resnet18(num_classes=outputs)
    network.conv1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    return network


# Each design's builder, and its crop's width over its height.
DESIGNS: dict[str, tuple[Callable[[int, int, int], nn.Module], float]] = {
    "nose": (_nose, 4 / 3),
    "five-layer": (_five_layer, 4 / 3),
    "resnet18": (_resnet, 1),
}


class Regressor(KeypointNetwork):
    def __init__(self, architecture: KeypointArchitecture) -> None:
        super().__init__()
        build, aspect = DESIGNS[architecture.design]
        self.architecture, self.count = architecture, architecture.points
        self.frame = Frame(round(architecture.size_px * aspect), architecture.size_px, architecture.span * aspect)
        self.layers = build(self.frame.height_px, self.frame.width_px, 2 * architecture.points)

    def forward(self, crops: Tensor) -> Tensor:
        """Crops in `frame` to points (n, k, 2) in their pixels."""
        # In quarters of the crop's height, from its centre.
        places = self.layers(4 * crops.mean(1, keepdim=True) - 2).float().unflatten(1, (-1, 2))
        return places * self.frame.height_px / 4 + self.frame.centre_box()[0, :2].to(places.device)
