"""What the training loop needs to know about a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from ftgan.data.layouts import Photo
from ftgan.runtime.settings import Amount, Share, UnderOne
from ftgan.training.faces.crops import CropStore
from ftgan.training.faces.turning import Turning
from recognition.interface import Recognizer

Loaded = TypeVar("Loaded")
"""A step's samples as they come from disk: a named tuple of tensors."""
Batch = TypeVar("Batch")
"""Those, augmented."""


@dataclass(frozen=True)
class Settings:
    """What every kind of training has. Each task adds its own."""

    steps: PositiveInt = 1000
    epochs: NonNegativeInt = 0
    """Above 0, this sets the run's length in place of `steps`."""
    batch_size: PositiveInt = 16
    """For each process."""
    reuse: PositiveInt = 1
    """How often a loaded batch is trained on, each time with new augmentation. For a GPU that outruns its workers."""
    learning_rate: Amount = 1e-3
    adam_beta1: UnderOne = 0.9
    adam_beta2: UnderOne = 0.99
    weight_decay: Amount = 0.01
    muon: bool = False
    """Move the larger convolution kernels with Muon, and only the other weights with AdamW."""
    sgd_momentum: UnderOne = 0.0
    """Above 0, SGD with this momentum moves all the weights, in place of AdamW and Muon."""
    clip_norm: Amount = 1.0
    """The largest gradient. 0 sets no limit."""
    average_share: Amount = 0.05
    """The saved model averages the weights over about this share of the steps."""
    balance: Amount = 0.5
    """0 draws every photo equally often, and 1 every person. More favours the people with few photos."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """auto is bf16 on a GPU that has it."""
    channels_last: bool = True
    compile: bool = False
    """Pass the networks through torch.compile."""
    val_share: UnderOne = 0.1
    """The share of the people that is held out for validation, if no people.csv splits them."""
    fewest_val_people: NonNegativeInt = 0
    """That share is raised to this many, if anyone is then left to train on."""
    validate_every: PositiveInt = 250
    validation_photos: PositiveInt = 200
    seed: NonNegativeInt = 0
    portrait_share: Share = 0.7
    """With both DATA and --portraits, the share of the samples that are portraits."""
    source_balance: Amount = 0.5
    """As `balance`, between the portraits' sources."""
    turning: Turning = field(default_factory=Turning)

    def length(self, photos: int, processes: int) -> int:
        """The run's steps, when an epoch has this many photos."""
        return self.epochs * max(1, photos // (self.batch_size * processes)) or self.steps


@dataclass(frozen=True)
class PortraitData:
    train: Sequence[Photo] = ()
    val: Sequence[Photo] = ()
    head: Path | None = None
    """The folder of the 3D head that turns them."""


@dataclass(frozen=True)
class Data:
    store: CropStore
    train: Sequence[Photo]
    val: Sequence[Photo] = ()
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    rank: int = 0
    """Which of the `processes` this is."""
    processes: int = 1
    portraits: PortraitData = field(default_factory=PortraitData)

    @property
    def all_train(self) -> list[Photo]:
        return [*self.train, *self.portraits.train]

    @property
    def all_val(self) -> list[Photo]:
        return [*self.val, *self.portraits.val]


class Scored(NamedTuple):
    losses: dict[str, Tensor]
    """Named and weighted."""
    handed_on: Any = None
    """What the next objective is called on."""


class Objective(nn.Module):
    """Holds the weights that one optimiser moves. Calling it on a batch and a step gives a `Scored`."""

    betas: tuple[float, float] | None = None
    """Adam's, if not the settings'."""
    learning_rate: float | None = None
    """With a rate of its own, Adam moves all its weights."""

    def active(self, step: int) -> bool:
        return True


class Task(ABC, Generic[Loaded, Batch]):
    """Randomness comes from torch's global generator, which the loop seeds at every step."""

    network: nn.Module
    """The part that is saved for use."""
    objectives: Sequence[Objective]
    """Optimised in turn. The first is given the batch."""
    compilable: Sequence[nn.Module]
    load: Callable[[int], Loaded]
    """A batch's samples by its number, on the CPU. It is pickled to the workers, so it holds no trained network."""
    steps: int
    validates: bool
    """Whether there are val photos that it can use."""
    sample_labels: Sequence[str]
    """What its sample pictures are, in turn."""
    warm_steps = 0
    """How many of the steps train on a part of the objective only."""

    @abstractmethod
    def augment(self, loaded: Loaded) -> Batch:
        """What the objectives take. Runs with the training device as torch's default, and leaves `loaded` as it is."""

    @abstractmethod
    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """The network's error, and sample pictures (n, 3, h, w): on val photos if it `validates`, else on train."""

    def loss_recognizers(self) -> list[Recognizer]:
        """Those that its losses use, and that can't judge the model fairly."""
        return []

    def finish(self, network: nn.Module) -> dict[str, str]:
        """Complete the chosen network in place, and give any notes to save with it."""
        return {}
