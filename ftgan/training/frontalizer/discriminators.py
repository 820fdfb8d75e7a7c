"""The adversarial losses: both PatchGANs, with their pools of earlier pictures, and the heads on frozen features."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from alignment.geometry.frames import Frame
from ftgan.models.generators.cyclegan import PatchDiscriminator
from ftgan.training.engine.task import Objective, Scored

_RESNET_CHANNELS, _HEAD_CHANNELS = (64, 128, 256), 48


class RealAndMade(NamedTuple):
    real: Tensor
    made: Tensor


class Shown(NamedTuple):
    """What the generators' step hands to the discriminators."""

    pictures: dict[str, RealAndMade]
    """By view, for the PatchGANs."""
    features: list[RealAndMade]
    """The fronts, as each layer of the frozen ResNet sees them."""


def _least_squares(scores: Tensor, target: float) -> Tensor:
    return (scores.float() - target).square().mean()


class ImagePool(nn.Module):
    """Once it is full, it swaps half of the new pictures for earlier ones, which steadies a discriminator."""

    pictures: Tensor

    def __init__(self, size: int, frame: Frame) -> None:
        super().__init__()
        self.register_buffer("pictures", torch.zeros(size, 3, *frame.size).half())

    def forward(self, made: Tensor, seen_before: int) -> Tensor:
        size, shown = len(self.pictures), made.clone()
        for i, picture in enumerate(made):
            if seen_before + i < size:
                self.pictures[seen_before + i] = picture
            elif size and (slot := int(torch.randint(2 * size, ()))) < size:
                shown[i] = self.pictures[slot]
                self.pictures[slot] = picture
        return shown


class DiscriminatorObjective(Objective):
    """Both PatchGANs, against the pictures that the generators have just made."""

    betas = (0.5, 0.999)

    def __init__(self, channels: int, pool_size: int, warm_steps: int, frame: Frame) -> None:
        super().__init__()
        self.warm_steps = warm_steps
        self.networks = nn.ModuleDict({view: PatchDiscriminator(channels) for view in ("frontal", "posed")})
        self.pools = nn.ModuleDict({view: ImagePool(pool_size, frame) for view in ("frontal", "posed")})

    def active(self, step: int) -> bool:
        return step >= self.warm_steps

    def fooled(self, view: str, made: Tensor) -> Tensor:
        """The generator's side of the adversarial loss. It leaves no gradient on the discriminator."""
        scores = self.networks[view].requires_grad_(False)(made)
        self.networks[view].requires_grad_(True)
        return _least_squares(scores, 1)

    def forward(self, shown: Shown, step: int) -> Scored:
        losses = {}
        for view, (real, made) in shown.pictures.items():
            pooled = self.pools[view](made, (step - self.warm_steps) * len(made))
            on_real, on_made = self.networks[view](torch.cat([real, pooled])).chunk(2)
            losses[f"discriminator_{view}"] = (_least_squares(on_real, 1) + _least_squares(on_made, 0)) / 2
        return Scored(losses, shown)


class FeatureDiscriminator(Objective):
    """A small patch head on each layer of the frozen ResNet. It learns in minutes what makes a picture look real."""

    betas, learning_rate = (0.0, 0.99), 1e-3

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(map(_patch_head, _RESNET_CHANNELS[:layers]))

    def fooled(self, made: Sequence[Tensor]) -> Tensor:
        """The generator's side. It leaves no gradient on the heads."""
        self.heads.requires_grad_(False)
        scores = [head(maps).float() for head, maps in zip(self.heads, made, strict=True)]
        self.heads.requires_grad_(True)
        return torch.stack([F.softplus(-own).mean() for own in scores]).sum()

    def forward(self, shown: Shown, step: int) -> Scored:
        hinges = []
        for head, features in zip(self.heads, shown.features, strict=True):
            on_real, on_made = head(torch.cat(features)).float().chunk(2)
            hinges.append((1 - on_real).relu().mean() + (1 + on_made).relu().mean())
        return Scored({"discriminator_features": torch.stack(hinges).mean()}, shown)


def _patch_head(in_channels: int) -> nn.Sequential:
    first, second = (
        spectral_norm(nn.Conv2d(channels, _HEAD_CHANNELS, 3)) for channels in (in_channels, _HEAD_CHANNELS)
    )
    return nn.Sequential(first, nn.LeakyReLU(0.2), second, nn.LeakyReLU(0.2), nn.Conv2d(_HEAD_CHANNELS, 1, 1))
