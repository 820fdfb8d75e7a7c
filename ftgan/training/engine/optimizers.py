"""AdamW, and optionally Muon for the larger convolution kernels; or SGD."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer

from ftgan.training.engine.task import Objective, Settings


class Muon(Optimizer):
    """Momentum whose singular values are evened out (Jordan et al., 2024). Torch's own takes no convolutions."""

    MOMENTUM = 0.95

    def __init__(self, kernels: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(kernels, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for kernel in group["params"]:
            if kernel.grad is None:
                continue
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            momentum.lerp_(kernel.grad, 1 - self.MOMENTUM)
            update = _even_out(kernel.grad.lerp(momentum, self.MOMENTUM).flatten(1))
            # Scaled to the size of a typical Adam step, so that one learning rate serves both.
            size = 0.2 * max(update.shape) ** 0.5
            kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.view_as(kernel), alpha=group["lr"] * size)


def _even_out(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations, which bring every singular value near 1."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def make_optimizers(objective: Objective, settings: Settings) -> list[Optimizer]:
    weights = [weight for weight in objective.parameters() if weight.requires_grad]
    if settings.sgd_momentum:
        return [SGD(weights, momentum=settings.sgd_momentum, weight_decay=settings.weight_decay)]
    muon = settings.muon and objective.learning_rate is None
    by_muon = [muon and weight.ndim == 4 and min(weight.shape[:2]) >= 16 for weight in weights]
    kernels, others = (
        [w for w, chosen in zip(weights, by_muon, strict=True) if chosen == side] for side in (True, False)
    )
    betas = objective.betas or (settings.adam_beta1, settings.adam_beta2)
    adam = AdamW(others, betas=betas, weight_decay=settings.weight_decay, fused=True)
    return [adam, Muon(kernels, settings.weight_decay)] if kernels else [adam]
