"""The one training loop: steps, with the checkpoints, curves and validation around them."""

import copy
import logging
from collections.abc import Callable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from alignment.geometry.canvas import to_tensor
from ftgan.files.writing import replacing
from ftgan.runtime.terminal import progress
from ftgan.training.engine.checkpoints import CHECKPOINT, restore_checkpoint, save_checkpoint
from ftgan.training.engine.samples import sample_grid
from ftgan.training.engine.stopping import EXIT_STATUS, noting_sigterm
from ftgan.training.engine.task import Task
from ftgan.training.engine.trainer import Trainer

log = logging.getLogger(__name__)

SO_FAR = "so-far.safetensors"
# A model from a warm start has not met the whole objective, so it must be clearly better to be chosen.
WARM_HANDICAP = 1.03
# However short the last stage is, it is validated about this often.
_LAST_STAGE_VALIDATIONS = 4
_PROGRESS_LINES = 10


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


class Outcome(NamedTuple):
    network: nn.Module
    """Averaged over steps: the best on val, or else the last."""
    improved: bool = True
    """False if it is the starting model, which nothing beat."""
    verdict: str = ""
    """How it compares with the starting model."""


def run_loop(
    trainer: Trainer,
    run: Path,
    checkpoint_every: int,
    workers: int,
    save: Callable[[Path, nn.Module], None],
    fine_tuning: bool = False,
) -> Outcome:
    """Start or resume."""
    task, writes = trainer.task, trainer.accelerator.is_main_process
    best, start = _Best(trainer.average), copy.deepcopy(trainer.average) if fine_tuning else None
    state = nn.ModuleDict({"objectives": trainer.objectives, "average": trainer.average, "best": best})
    optimizers = list(chain(*trainer.optimizers))
    if (run / CHECKPOINT).exists():
        trainer.step = restore_checkpoint(run, state, optimizers)
        log.info(f"Resuming from step {trainer.step}.")
    with ExitStack() as stack:
        curves = stack.enter_context(SummaryWriter(run / "curves", purge_step=trainer.step + 1)) if writes else None
        start_error = _validate(trainer, start, 0, run, curves) if start and curves else None
        stop = stack.enter_context(noting_sigterm())
        for values in progress(trainer.run(workers), "Training", task.steps, trainer.step, lines=_PROGRESS_LINES):
            if curves is None:
                continue
            step = trainer.step
            for name, value in values.items():
                curves.add_scalar(name, value, step)
            if _validation_due(step, task, trainer.settings.validate_every):
                error = _validate(trainer, trainer.average, step, run, curves)
                if error is not None:
                    best.offer(trainer.average, error * _handicap(step, task), step)
            stopping = stop.is_set() and step < task.steps
            if step % checkpoint_every == 0 or step == task.steps or stopping:
                curves.flush()
                save_checkpoint(run, step, state, optimizers)
                save(run / SO_FAR, best.network if best.step else trainer.average)
            if stopping:
                log.info(f"Stopped and saved at step {step}. The same command resumes.")
                raise SystemExit(EXIT_STATUS)
    if not best.step:
        unknown = "With no val photo, it is not known whether it is better than the starting model."
        return Outcome(trainer.average, verdict=unknown if start else "")
    log.info(f"Of the trained steps, the best on val is step {int(best.step)}.")
    if start is None or start_error is None:
        return Outcome(best.network)
    return _better_of(start, start_error, best.network, float(best.error) / _handicap(int(best.step), task))


def _better_of(start: nn.Module, start_error: float, trained: nn.Module, error: float) -> Outcome:
    change = f"{abs(error - start_error) / max(start_error, 1e-9):.1%}"
    figures = f"a val error of {error:.4f} against {start_error:.4f}"
    if error < start_error:
        return Outcome(trained, True, f"It is {change} better than the starting model: {figures}.")
    return Outcome(start, False, f"It is the starting model, since training's best was {change} worse: {figures}.")


def _handicap(step: int, task: Task) -> float:
    return WARM_HANDICAP if step <= task.warm_steps < task.steps else 1


def _validation_due(step: int, task: Task, every: int) -> bool:
    if step > task.warm_steps > 0:
        return (task.steps - step) % min(every, -(-(task.steps - task.warm_steps) // _LAST_STAGE_VALIDATIONS)) == 0
    return step % every == 0 or step == task.steps


def _validate(trainer: Trainer, network: nn.Module, step: int, run: Path, curves: SummaryWriter) -> float | None:
    """Draw the samples. Gives the error, if there are val photos."""
    task = trainer.task
    torch.manual_seed(trainer.settings.seed)
    with torch.no_grad():
        error, samples = task.validate(network)
    grid = sample_grid(samples, task.sample_labels)
    curves.add_image("samples", to_tensor(grid), step)
    with replacing(run / "samples" / f"{step:07}.png") as partial:
        grid.save(partial, "PNG")
    if not task.validates:
        return None
    log.info(f"Step {step}: validation error {error:.4f}")
    curves.add_scalar("validation/error", error, step)
    return error
