"""The paper's own networks, which are CycleGAN's: a generator on raw pixels, and the PatchGAN discriminator."""

from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.layers(maps)


def _instance_norm(channels: int) -> nn.Module:
    """On a CPU, torch's InstanceNorm2d gives a wrong gradient for a single channels-last sample."""
    return nn.GroupNorm(channels, channels, affine=False)


def _start_small(network: nn.Module) -> None:
    """CycleGAN's starting weights."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, 0, 0.02)
            nn.init.zeros_(layer.get_parameter("bias"))


class PixelGenerator(nn.Sequential):
    """Pictures (n, 3, h, w) in −1..1 to others."""

    def __init__(self, channels: int, blocks: int) -> None:
        def conv(in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
            padding = nn.ReflectionPad2d(kernel // 2)
            return [padding, nn.Conv2d(in_channels, out_channels, kernel, stride), _instance_norm(out_channels)]

        def up(in_channels: int) -> list[nn.Module]:
            return [
                nn.ConvTranspose2d(in_channels, in_channels // 2, 3, 2, 1, 1),
                _instance_norm(in_channels // 2),
                nn.ReLU(),
            ]

        wide = 4 * channels
        super().__init__(
            *conv(3, channels, 7),
            nn.ReLU(),
            *conv(channels, 2 * channels, stride=2),
            nn.ReLU(),
            *conv(2 * channels, wide, stride=2),
            nn.ReLU(),
            *(Residual(*conv(wide, wide), nn.ReLU(), *conv(wide, wide)) for _ in range(blocks)),
            *up(wide),
            *up(2 * channels),
            *conv(channels, 3, 7)[:2],
            nn.Tanh(),
        )
        _start_small(self)


class PatchDiscriminator(nn.Module):
    """Scores each 70×70 patch of pictures (n, 3, h, w): towards 1 for real, and 0 for made."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Conv2d(3, channels, 4, 2, 1), nn.LeakyReLU(0.2)]
        for in_channels, stride in ((channels, 2), (2 * channels, 2), (4 * channels, 1)):
            layers += [
                nn.Conv2d(in_channels, 2 * in_channels, 4, stride, 1),
                _instance_norm(2 * in_channels),
                nn.LeakyReLU(0.2),
            ]
        self.layers = nn.Sequential(*layers, nn.Conv2d(8 * channels, 1, 4, 1, 1))
        _start_small(self)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.layers(2 * pictures - 1)
