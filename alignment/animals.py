"""Telling an animal's face from a person's, with an ImageNet classifier. A face detector takes both for faces."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from alignment.backbones.mobilenet import small_classifier
from alignment.backbones.resnet import imagenet_input
from alignment.geometry.frames import Frame

# What it reads, around a face's true box. With fewer pixels, it no longer knows some monkeys.
ANIMAL_FRAME = Frame(224, 224, 1.5)
# ImageNet's first classes are its animals. It has no class for people.
_ANIMAL_CLASSES = 398
# Lacking that class, it spreads the odds of some people thinly over many animals. A real one's are on a few.
_SURELY_SOME_ANIMAL, _SURELY_ONE_OF_THREE = 0.75, 0.42


@dataclass(frozen=True)
class AnimalArchitecture:
    """It has no settings: it is MobileNetV3-Small, as its makers trained it."""


class AnimalClassifier(nn.Module):
    def __init__(self, architecture: AnimalArchitecture) -> None:
        super().__init__()
        self.architecture, self.mobilenet = architecture, small_classifier()

    def forward(self, crops: Tensor) -> Tensor:
        """Crops in the `ANIMAL_FRAME` to scores (n,), which are 1 or more for an animal."""
        odds = self.mobilenet(imagenet_input(crops)).float().softmax(1)[:, :_ANIMAL_CLASSES]
        return torch.minimum(odds.sum(1) / _SURELY_SOME_ANIMAL, odds.topk(3).values.sum(1) / _SURELY_ONE_OF_THREE)
