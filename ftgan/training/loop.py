"""The one training loop. Samples and learning rate are functions of the step, so a run resumes exactly."""

import copy
import math
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter
from torchvision.utils import make_grid

from alignment.canvas import to_picture
from ftgan.errors import FtganError
from ftgan.files import replacing
from ftgan.model_files import channels_last, read_tensors, write_tensors
from ftgan.terminal import progress, say
from ftgan.training.optimizers import make_optimizers
from ftgan.training.task import Settings, Task

CHECKPOINT = "checkpoint.safetensors"


def rate_schedule(step: int, steps: int) -> float:
    """A short ramp, a plateau to half-way, then a straight line towards zero."""
    return min((step + 1) / (0.03 * steps + 1), 1, 2 * (steps - step) / steps)


class Loop:
    def __init__(self, task: Task, settings: Settings, run: Path, accelerator: Accelerator) -> None:
        self.task, self.settings, self.run, self.accelerator = task, settings, run, accelerator
        self.step = 0
        objectives = channels_last(nn.ModuleList(task.objectives)).to(accelerator.device).train()
        self.average = copy.deepcopy(task.network).eval().requires_grad_(False)
        self.state = nn.ModuleDict({"objectives": objectives, "average": self.average})
        self.optimizers = [make_optimizers(objective, settings) for objective in task.objectives]
        if (run / CHECKPOINT).exists():
            self._restore()
        self.prepared = [accelerator.prepare(objective) for objective in task.objectives]

    def train(self, checkpoint_every: int) -> nn.Module:
        """Run the remaining steps, and return the network with averaged weights."""
        steps = self.settings.steps
        curves = (
            SummaryWriter(self.run / "curves", purge_step=self.step + 1) if self.accelerator.is_main_process else None
        )
        for _ in progress(range(self.step, steps), "Training", steps, self.step):
            losses = self._advance()
            if curves is None:
                continue
            for name, value in losses.items():
                curves.add_scalar(f"loss/{name}", value, self.step)
            if self.step % checkpoint_every == 0 or self.step == steps:
                self._save()
            if self.task.validates and (self.step % self.settings.validate_every == 0 or self.step == steps):
                curves.add_scalar("validation/error", self._validate(), self.step)
        if curves is not None:
            curves.close()
        return self.average

    def _advance(self) -> dict[str, float]:
        settings, accelerator = self.settings, self.accelerator
        seeds = np.random.SeedSequence([settings.seed, self.step, accelerator.process_index])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        batch = {name: value.to(accelerator.device) for name, value in self.task.batch(self.step).items()}
        logged = {}
        for objective, prepared, optimizers in zip(self.task.objectives, self.prepared, self.optimizers, strict=True):
            if not objective.active(self.step):
                continue
            losses: dict[str, Tensor] = prepared(batch, self.step)
            logged.update({name: float(loss.detach()) for name, loss in losses.items()})
            objective.zero_grad()
            accelerator.backward(sum(losses.values()))
            gradient_norm = float(nn.utils.clip_grad_norm_(objective.parameters(), 1.0))
            if not math.isfinite(gradient_norm + sum(logged.values())):
                raise FtganError(
                    f"The loss is not finite at step {self.step + 1}; the last checkpoint is unchanged. "
                    "Start a new run with a lower learning_rate."
                )
            rate = settings.learning_rate * rate_schedule(self.step, settings.steps)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()
        self.step += 1
        self._update_average()
        return logged

    def _update_average(self) -> None:
        weight = 1 / (1 + self.settings.average_share * self.step)
        latest = self.task.network.state_dict()
        for name, average in self.average.state_dict().items():
            average.copy_(average.lerp(latest[name], weight) if average.is_floating_point() else latest[name])

    def _validate(self) -> float:
        torch.manual_seed(self.settings.seed)
        with torch.no_grad():
            error, samples = self.task.validate(copy.deepcopy(self.average).cpu())
        with replacing(self.run / "samples" / f"{self.step:07}.png") as partial:
            to_picture(make_grid(samples, nrow=12)).save(partial, "PNG")
        say(f"Step {self.step}: validation error {error:.4f}")
        return error

    def _save(self) -> None:
        tensors = dict(self.state.state_dict())
        for number, optimizer in enumerate(chain(*self.optimizers)):
            for index, moments in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer.{number}.{index}.{name}": value for name, value in moments.items()}
        write_tensors(self.run / CHECKPOINT, tensors, {"kind": "checkpoint", "step": str(self.step)})

    def _restore(self) -> None:
        tensors, metadata = read_tensors(self.run / CHECKPOINT, "checkpoint")
        self.step = int(metadata["step"])
        for number, optimizer in enumerate(chain(*self.optimizers)):
            saved = optimizer.state_dict()
            weights = optimizer.param_groups[0]["params"]
            for key in [key for key in tensors if key.startswith(f"optimizer.{number}.")]:
                index, name = key.split(".")[2:]
                value = tensors.pop(key)
                if name != "step":
                    # The fused optimiser needs each moment laid out in memory as its weight is.
                    value = torch.empty_like(weights[int(index)]).copy_(value)
                saved["state"].setdefault(int(index), {})[name] = value
            optimizer.load_state_dict(saved)
        self.state.load_state_dict(tensors)
        say(f"Resuming from step {self.step}.")
