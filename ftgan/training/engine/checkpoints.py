"""A run's whole state in one file."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn
from torch.optim import Optimizer

from ftgan.errors import DivergedError
from ftgan.models.storage.weights import read_tensors, write_tensors

CHECKPOINT = "checkpoint.safetensors"


def save_checkpoint(run: Path, step: int, state: nn.Module, optimizers: Sequence[Optimizer]) -> None:
    tensors = dict(state.state_dict())
    for number, optimizer in enumerate(optimizers):
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{number}.{index}.{name}": value for name, value in moments.items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise DivergedError(step)
    write_tensors(run / CHECKPOINT, tensors, {"kind": "checkpoint", "step": str(step)})


def restore_checkpoint(run: Path, state: nn.Module, optimizers: Sequence[Optimizer]) -> int:
    """Fill `state` and the optimisers, and return the number of steps done."""
    tensors, metadata = read_tensors(run / CHECKPOINT, "checkpoint")
    for number, optimizer in enumerate(optimizers):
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
    state.load_state_dict(tensors)
    return int(metadata["step"])
