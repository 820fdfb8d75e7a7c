"""The adversarial loss: both PatchGANs, and the pool of earlier made pictures that they also see."""

import torch
from torch import Tensor, nn

from alignment.geometry.boxes import PORTRAIT
from ftgan.models.generator import PatchDiscriminator
from ftgan.training.engine.task import Batch, Objective

VIEWS = ("frontal", "posed")


def _least_squares(scores: Tensor, target: float) -> Tensor:
    return (scores.float() - target).square().mean()


class ImagePool(nn.Module):
    """Once it is full, it swaps half of the new pictures for earlier ones, which steadies a discriminator."""

    pictures: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("pictures", torch.zeros(size, 3, PORTRAIT.height_px, PORTRAIT.width_px).half())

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

    def __init__(self, channels: int, pool_size: int, warm_steps: int) -> None:
        super().__init__()
        self.warm_steps = warm_steps
        self.networks = nn.ModuleDict({view: PatchDiscriminator(channels) for view in VIEWS})
        self.pools = nn.ModuleDict({view: ImagePool(pool_size) for view in VIEWS})
        self.made: dict[str, Tensor] = {}

    def active(self, step: int) -> bool:
        return step >= self.warm_steps

    def fooled(self, view: str, made: Tensor) -> Tensor:
        """The generator's side of the adversarial loss. It leaves no gradient on the discriminator."""
        self.made[view] = made.detach()
        scores = self.networks[view].requires_grad_(False)(made)
        self.networks[view].requires_grad_(True)
        return _least_squares(scores, 1)

    def forward(self, batch: Batch, step: int) -> dict[str, Tensor]:
        losses = {}
        for view, judge in self.networks.items():
            made = self.pools[view](self.made[view], (step - self.warm_steps) * len(batch[view]))
            on_real, on_made = judge(torch.cat([batch[view], made])).chunk(2)
            losses[f"discriminator_{view}"] = (_least_squares(on_real, 1) + _least_squares(on_made, 0)) / 2
        return losses
