"""The adversarial loss: both PatchGANs, and the pool of earlier made pictures that they also see."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from alignment.geometry.frames import Frame
from ftgan.models.cyclegan import PatchDiscriminator
from ftgan.training.engine.task import Objective, Scored


class RealAndMade(NamedTuple):
    real: Tensor
    made: Tensor


Shown = dict[str, RealAndMade]
"""What the generators' step hands to the discriminators, by their names."""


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
        for view, (real, made) in shown.items():
            pooled = self.pools[view](made, (step - self.warm_steps) * len(made))
            on_real, on_made = self.networks[view](torch.cat([real, pooled])).chunk(2)
            losses[f"discriminator_{view}"] = (_least_squares(on_real, 1) + _least_squares(on_made, 0)) / 2
        return Scored(losses)
