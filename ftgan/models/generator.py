"""FT-GAN's networks. Each generator has 2 stride-2 convolutions, 9 residual blocks and 2 upsampling layers."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alignment.geometry.boxes import pixel_grid, sample
from alignment.head.mesh import fill_hidden


@dataclass(frozen=True)
class GeneratorArchitecture:
    channels: int = 16
    """At full size. The residual blocks have four times as many."""
    blocks: int = 9
    guided: bool = True
    """Whether it is fed the 3D warp. Otherwise it is CycleGAN's generator, on raw pixels."""
    kept: float = 0.0
    """A guided generator's face is this share of the photo's own pixels, whatever it would rather paint."""


class Views(NamedTuple):
    """A `Generator`'s arguments."""

    crop: Tensor
    warp: Tensor
    hidden: Tensor
    yaw: Tensor


class _Residual(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.layers(maps)


def _start_small(network: nn.Module) -> None:
    """CycleGAN's starting weights."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, 0, 0.02)
            nn.init.zeros_(layer.get_parameter("bias"))


class _PixelGenerator(nn.Sequential):
    def __init__(self, channels: int, blocks: int) -> None:
        def conv(before: int, after: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
            padding = nn.ReflectionPad2d(kernel // 2)
            return [padding, nn.Conv2d(before, after, kernel, stride), nn.InstanceNorm2d(after)]

        def up(before: int) -> list[nn.Module]:
            return [nn.ConvTranspose2d(before, before // 2, 3, 2, 1, 1), nn.InstanceNorm2d(before // 2), nn.ReLU()]

        wide = 4 * channels
        super().__init__(
            *conv(3, channels, 7),
            nn.ReLU(),
            *conv(channels, 2 * channels, stride=2),
            nn.ReLU(),
            *conv(2 * channels, wide, stride=2),
            nn.ReLU(),
            *(_Residual(*conv(wide, wide), nn.ReLU(), *conv(wide, wide)) for _ in range(blocks)),
            *up(wide),
            *up(2 * channels),
            *conv(channels, 3, 7)[:2],
            nn.Tanh(),
        )
        _start_small(self)


def _conv(before: int, after: int, stride: int = 1, dilation: int = 1, gain: float = 1) -> nn.Conv2d:
    conv = nn.Conv2d(before, after, 3, stride, dilation, dilation)
    with torch.no_grad():
        nn.init.kaiming_normal_(conv.weight).mul_(gain)
    return conv


def _upsampler(before: int, after: int) -> nn.Sequential:
    """A stride-½ convolution. Its four phases start equal, so that it starts without a checkerboard."""
    conv = _conv(before, 4 * after, gain=0.5)
    with torch.no_grad():
        conv.weight.copy_(conv.weight[:after].repeat_interleave(4, 0))
        conv.get_parameter("bias").zero_()
    return nn.Sequential(conv, nn.PixelShuffle(2))


def _centred(pictures: Tensor) -> Tensor:
    """About zero for skin, and bounded for a background that is many times brighter."""
    return 3 * torch.tanh((4 * pictures - 2) / 3)


def _broad(pictures: Tensor) -> Tensor:
    return F.interpolate(F.avg_pool2d(F.avg_pool2d(pictures, 8), 5, 1, 2), pictures.shape[2:], mode="bilinear")


def _stack(*maps: Tensor) -> Tensor:
    return torch.cat(maps, 1).contiguous(memory_format=torch.channels_last)


class _GuidedGenerator(nn.Module):
    """Corrects the warp with a smooth flow, then blends it with the crop and with pixels of its own."""

    LAYOUT_CELLS = 20
    FLOW_UNIT_PX = 4

    def __init__(self, channels: int, blocks: int, kept: float) -> None:
        super().__init__()
        self.kept = kept
        half, wide = 2 * channels, 4 * channels
        self.down = nn.ModuleList([_conv(12, half, stride=2), _conv(half, wide, stride=2)])
        # Faces are aligned, so what belongs at each place can be learnt outright.
        self.layout = nn.Parameter(torch.zeros(1, wide, self.LAYOUT_CELLS, self.LAYOUT_CELLS))
        # Only the blocks' branches are normalised, so that skin tone and exposure pass through.
        self.blocks = nn.Sequential(
            *(
                _Residual(
                    _conv(wide, wide, dilation=(1, 2, 4)[i % 3]),
                    nn.GroupNorm(4, wide),
                    nn.ReLU(inplace=True),
                    _conv(wide, wide, gain=0.1),
                )
                for i in range(blocks)
            )
        )
        self.steer = _conv(wide, 3, gain=0.01)
        self.up = nn.ModuleList([_upsampler(wide, half), _upsampler(half, channels)])
        self.detail = nn.ModuleList([_conv(6, half, stride=2), _conv(6, channels)])
        self.head = _conv(channels, 9, gain=0.02)

    def forward(self, crop: Tensor, warp: Tensor, hidden: Tensor, yaw: Tensor) -> Tensor:
        size = crop.shape[2:]
        turn = (yaw / 45 - 1).view(-1, 1, 1, 1).expand_as(hidden)
        grid = pixel_grid(size[1], size[0], crop.device)
        side = (grid[..., 0] / size[1] * 2 - 1).expand_as(hidden)
        maps = _stack(_centred(crop), _centred(fill_hidden(warp, hidden)), _centred(warp) / 2, hidden, turn, side)
        maps = self.down[1](self.down[0](maps).relu())
        maps = self.blocks(maps + 4 * F.interpolate(self.layout, maps.shape[2:], mode="bilinear"))

        steering = F.interpolate(self.steer(maps).float(), size, mode="bilinear")
        filled = fill_hidden(warp, (hidden * (1 + steering[:, 2:])).clamp(0, 1))
        moved = sample(filled, grid + self.FLOW_UNIT_PX * steering[:, :2].permute(0, 2, 3, 1), "bicubic")

        # What is behind the back of the head is borrowed from in front of the face.
        surroundings = fill_hidden(crop, hidden.flip(3))
        pixels = _stack(_centred(moved), _centred(surroundings))
        for up, detail in zip(self.up, self.detail, strict=True):
            maps = F.leaky_relu(up(maps) + detail(pixels), 0.1)
        shares, residual, paint = self.head(maps).float().contiguous().split(3, 1)
        shares = (2 * shares + shares.new_tensor([2, 0, 0]).view(3, 1, 1)).softmax(1)
        made = shares[:, :1] * (moved + residual / 4) + shares[:, 1:2] * surroundings + shares[:, 2:] * (paint + 1) / 2
        return self._keep(made, moved, grid, yaw.view(-1, 1, 1, 1)) if self.kept else made

    def _keep(self, made: Tensor, moved: Tensor, grid: Tensor, yaw: Tensor) -> Tensor:
        """Left to itself, it paints over whatever its few training people lacked, such as a beard or spectacles."""
        x, y = (grid - grid.new_tensor([79.5, 87])).unbind(-1)
        face = ((1.1 - ((x / 45) ** 2 + (y / 54) ** 2).sqrt()) / 0.3).clamp(0, 1)
        # Towards profile, the middle of the face is seen edge on.
        face = face * (1 - 0.8 * ((yaw - 45) / 30).clamp(0, 1) * (-((x / 12) ** 2)).exp())
        # The broad shading stays the generator's.
        ours, theirs = (_broad(picture.clamp(min=0) * face) + 0.01 for picture in (made, moved))
        # In training the share varies, unseen, so that it can't be cancelled and the flow must fit by itself.
        share = self.kept * 2 * torch.rand_like(yaw) if self.training else self.kept
        return torch.lerp(made, moved * (ours / theirs), (face * share).clamp(max=1))


class Generator(nn.Module):
    def __init__(self, architecture: GeneratorArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        size = architecture.channels, architecture.blocks
        self.body = _GuidedGenerator(*size, architecture.kept) if architecture.guided else _PixelGenerator(*size)

    def forward(self, crop: Tensor, warp: Tensor, hidden: Tensor, yaw: Tensor) -> Tensor:
        """A new view (n, 3, 160, 160), in about 0..1.

        `crop` is the face as it is, and `warp` the same pixels moved to the wanted view. `hidden`
        (n, 1, 160, 160) marks where the warp has nothing true to show. `yaw` (n,) is the side view's, in degrees.
        """
        if not self.architecture.guided:
            return (self.body(2 * crop - 1).float() + 1) / 2
        # It only ever sees faces that look to the left.
        right = (yaw < 0).view(-1, 1, 1, 1)
        crop, warp, hidden = (torch.where(right, maps.flip(3), maps) for maps in (crop, warp, hidden))
        # It also only sees one skin tone: each face's own is divided out, and multiplied back afterwards.
        height, width = crop.shape[2:]
        cheek = warp[..., height * 2 // 5 : height * 7 // 10, width * 11 // 20 : width * 7 // 10]
        tone = (cheek.mean((2, 3), keepdim=True) + 0.03) / crop.new_tensor([0.62, 0.48, 0.43]).view(3, 1, 1)
        made = self.body(crop / tone, warp / tone, hidden, yaw.abs()) * tone
        return torch.where(right, made.flip(3), made)


class PatchDiscriminator(nn.Module):
    """Scores each 70×70 patch of pictures (n, 3, h, w): towards 1 for real, and 0 for made."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Conv2d(3, channels, 4, 2, 1), nn.LeakyReLU(0.2)]
        for before, stride in ((channels, 2), (2 * channels, 2), (4 * channels, 1)):
            layers += [nn.Conv2d(before, 2 * before, 4, stride, 1), nn.InstanceNorm2d(2 * before), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*layers, nn.Conv2d(8 * channels, 1, 4, 1, 1))
        _start_small(self)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.layers(2 * pictures - 1)
