"""One training step. Samples and learning rate are functions of the step, so a run resumes exactly."""

import copy
import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from ftgan.errors import DivergedError, FtganError
from ftgan.models.storage.weights import channels_last
from ftgan.training.engine.loading import batch_numbers, reseed, stream
from ftgan.training.engine.optimizers import make_optimizers
from ftgan.training.engine.task import Settings, Task

_LOADING, _TRAINING = range(2)


def rate_schedule(step: int, steps: int) -> float:
    """A short ramp, a plateau to half-way, then a straight line towards zero."""
    return min((step + 1) / (0.03 * steps + 1), 1, 2 * (steps - step) / steps)


class Trainer:
    def __init__(self, task: Task, settings: Settings, accelerator: Accelerator) -> None:
        self.task, self.settings, self.accelerator = task, settings, accelerator
        self.step = 0
        # From here on every step has the same shapes, so cuDNN's search for the fastest kernels pays.
        torch.backends.cudnn.benchmark = True
        self.objectives = nn.ModuleList(task.objectives).to(accelerator.device).train()
        if settings.channels_last:
            channels_last(self.objectives)
        self.average = copy.deepcopy(task.network).eval().requires_grad_(False)
        self.optimizers = [make_optimizers(objective, settings) for objective in task.objectives]
        if settings.compile:
            for network in task.compilable:
                network.compile()
        self._prepared = [accelerator.prepare(objective) for objective in task.objectives]

    def run(self, workers: int) -> Iterator[dict[str, float]]:
        """Take the remaining steps, giving each one's losses."""
        task, settings = self.task, self.settings
        seeds, stages = (settings.seed, self.accelerator.process_index), pairwise((0, task.warm_steps, task.steps))
        numbers = [number for ends in stages for number in batch_numbers(range(*ends), settings.reuse, settings.seed)]
        try:
            for loaded in stream(task.load, numbers[self.step :], (*seeds, _LOADING), workers, self.accelerator.device):
                reseed(*seeds, _TRAINING, self.step)
                yield self._advance(loaded)
        except torch.OutOfMemoryError:
            raise FtganError("The GPU is out of memory. Free it, or set a lower batch_size.") from None

    def _advance(self, loaded: object) -> dict[str, float]:
        settings, accelerator = self.settings, self.accelerator
        with accelerator.device:
            batch = self.task.augment(loaded)
        rate_share = rate_schedule(self.step, self.task.steps)
        measured: dict[str, Tensor] = {}
        for number, objective in enumerate(self.task.objectives):
            if not objective.active(self.step):
                continue
            losses, batch = self._prepared[number](batch, self.step)
            objective.zero_grad()
            accelerator.backward(sum(losses.values()))
            norm = nn.utils.clip_grad_norm_(objective.parameters(), settings.clip_norm or math.inf)
            measured |= {f"loss/{name}": loss.detach() for name, loss in losses.items()} | {f"gradient/{number}": norm}
            for optimizer in self.optimizers[number]:
                optimizer.param_groups[0]["lr"] = rate_share * (objective.learning_rate or settings.learning_rate)
                optimizer.step()
        self.step += 1
        self._update_average()
        values = accelerator.reduce(torch.stack(list(measured.values())), "mean").tolist()
        if not math.isfinite(sum(values)):
            raise DivergedError(self.step)
        return dict(zip(measured, values, strict=True))

    def _update_average(self) -> None:
        weight = 1 / (1 + self.settings.average_share * self.step)
        latest = self.task.network.state_dict()
        for name, average in self.average.state_dict().items():
            average.lerp_(latest[name], weight) if average.is_floating_point() else average.copy_(latest[name])
