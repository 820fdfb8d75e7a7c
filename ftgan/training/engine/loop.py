"""The one training loop: steps, with the checkpoints, curves and validation around them."""

import copy
import logging
from collections.abc import Callable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter
from torchvision.utils import make_grid

from alignment.geometry.canvas import to_picture
from ftgan.files.writing import replacing
from ftgan.runtime.terminal import progress
from ftgan.training.engine.checkpoints import CHECKPOINT, restore_checkpoint, save_checkpoint
from ftgan.training.engine.task import Task
from ftgan.training.engine.trainer import Trainer

log = logging.getLogger(__name__)

SO_FAR = "so-far.safetensors"
# A model from a warm start has not met the whole objective, so it must be clearly better to be chosen.
WARM_HANDICAP = 1.03
# However short the last stage is, it is validated about this often.
_LAST_STAGE_VALIDATIONS = 4


class _Best(nn.Module):
    """The weights with the lowest validation error so far. `step` is 0 until there are any."""

    error: Tensor
    step: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        self.register_buffer("error", torch.tensor(0.0, dtype=torch.float64))
        self.register_buffer("step", torch.tensor(0))

    def offer(self, network: nn.Module, error: float, step: int) -> None:
        if not self.step or error < self.error:
            self.network.load_state_dict(network.state_dict())
            self.error.fill_(error)
            self.step.fill_(step)


def run_loop(
    trainer: Trainer, run: Path, checkpoint_every: int, workers: int, save: Callable[[Path, nn.Module], None]
) -> nn.Module:
    """Start or resume, and return the averaged network: the best on val, or else the last."""
    task, writes = trainer.task, trainer.accelerator.is_main_process
    best = _Best(trainer.average)
    state = nn.ModuleDict({"objectives": trainer.objectives, "average": trainer.average, "best": best})
    optimizers = list(chain(*trainer.optimizers))
    if (run / CHECKPOINT).exists():
        trainer.step = restore_checkpoint(run, state, optimizers)
        log.info(f"Resuming from step {trainer.step}.")
    with ExitStack() as stack:
        curves = stack.enter_context(SummaryWriter(run / "curves", purge_step=trainer.step + 1)) if writes else None
        for values in progress(trainer.run(workers), "Training", task.steps, trainer.step):
            if curves is None:
                continue
            step = trainer.step
            for name, value in values.items():
                curves.add_scalar(name, value, step)
            if _validation_due(step, task, trainer.settings.validate_every):
                _validate(trainer, best, run, curves)
            if step % checkpoint_every == 0 or step == task.steps:
                curves.flush()
                save_checkpoint(run, step, state, optimizers)
                save(run / SO_FAR, best.network if best.step else trainer.average)
    if not best.step:
        return trainer.average
    log.info(f"The best on val is step {int(best.step)}.")
    return best.network


def _validation_due(step: int, task: Task, every: int) -> bool:
    if step > task.warm_steps > 0:
        return (task.steps - step) % min(every, -(-(task.steps - task.warm_steps) // _LAST_STAGE_VALIDATIONS)) == 0
    return step % every == 0 or step == task.steps


def _validate(trainer: Trainer, best: _Best, run: Path, curves: SummaryWriter) -> None:
    task, step = trainer.task, trainer.step
    torch.manual_seed(trainer.settings.seed)
    with torch.no_grad():
        error, samples = task.validate(trainer.average)
    grid = make_grid(samples.clamp(0, 1), nrow=12)
    curves.add_image("samples", grid, step)
    with replacing(run / "samples" / f"{step:07}.png") as partial:
        to_picture(grid).save(partial, "PNG")
    if task.validates:
        log.info(f"Step {step}: validation error {error:.4f}")
        curves.add_scalar("validation/error", error, step)
        warm = step <= task.warm_steps < task.steps
        best.offer(trainer.average, error * WARM_HANDICAP if warm else error, step)
