"""What the training loop needs to know about a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from ftgan.data.layouts import Photo
from ftgan.errors import FtganError
from ftgan.training.crops import CropStore

Batch = dict[str, Tensor]


@dataclass(frozen=True)
class Settings:
    """What every kind of training has. Each task adds its own."""

    steps: int = 1000
    batch_size: int = 16
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    muon: bool = False
    """Move the larger convolution kernels with Muon, and only the other weights with AdamW."""
    average_share: float = 0.05
    """The saved model averages the weights over about this share of the steps."""
    balance: float = 0.5
    """0 draws every photo equally often, and 1 every person."""
    validate_every: int = 250
    validation_photos: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "validate_every", "validation_photos"):
            if getattr(self, name) < 1:
                raise FtganError(f"Setting '{name}' must be at least 1.")


@dataclass(frozen=True)
class Data:
    store: CropStore
    train: Sequence[Photo]
    val: Sequence[Photo]


class Objective(nn.Module):
    """Holds the weights that one optimiser moves. Calling it on a batch and a step gives named, weighted losses."""

    betas = (0.9, 0.99)

    def active(self, step: int) -> bool:
        return True


class Task(ABC):
    """Randomness comes from torch's global generator, which the loop seeds at every step."""

    network: nn.Module
    """The part that is saved for use."""
    objectives: Sequence[Objective]
    """Optimised in turn, on the same batch."""
    validates: bool
    """Whether there are val photos that it can use."""

    @abstractmethod
    def batch(self, step: int) -> Batch:
        """Random training samples, on the CPU."""

    @abstractmethod
    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """The error of a CPU copy of `network` on the val people, and sample pictures (n, 3, h, w)."""
