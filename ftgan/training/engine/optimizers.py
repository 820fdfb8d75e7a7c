"""AdamW, and optionally Muon for the larger convolution kernels; or SGD."""

from collections import defaultdict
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
        # Kernels of one shape go together, since a GPU takes as long over one as over all.
        alike = defaultdict(list)
        for kernel in group["params"]:
            if kernel.grad is not None:
                alike[kernel.shape].append(kernel)
        for kernels in alike.values():
            updates = _even_out(torch.stack([self._look_ahead(kernel) for kernel in kernels]).flatten(2))
            # Scaled to the size of a typical Adam step, so that one learning rate serves both.
            size = 0.2 * max(updates.shape[1:]) ** 0.5
            for kernel, update in zip(kernels, updates, strict=True):
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.view_as(kernel), alpha=group["lr"] * size)

    def _look_ahead(self, kernel: Any) -> Tensor:
        """Advance the kernel's momentum, and give Nesterov's step."""
        if "momentum" not in self.state[kernel]:
            self.state[kernel]["momentum"] = torch.zeros_like(kernel)
        momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - self.MOMENTUM)
        return kernel.grad.lerp(momentum, self.MOMENTUM)


def _even_out(matrices: Tensor) -> Tensor:
    """Newton-Schulz iterations on (n, rows, columns), which bring every singular value near 1."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        grams = matrices @ matrices.mT
        matrices = 3.4445 * matrices + (2.0315 * grams @ grams - 4.775 * grams) @ matrices
    return matrices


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
