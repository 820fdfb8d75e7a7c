"""The samples of the models that read one photo at a time: DATA's photos, portraits, and turned portraits."""

from typing import NamedTuple

import torch
from torch import Tensor

from ftgan.models.storage.head_model import load_head
from ftgan.training.engine.sampling import MixedSampler
from ftgan.training.engine.task import Data, Settings
from ftgan.training.faces.crops import Crops
from ftgan.training.faces.turning import turn_at_random


class LoadedViews(NamedTuple):
    crops: Crops
    photos: Tensor
    """The places in `data.train` of those that are from there, which come first."""


class SingleViews:
    """Loads each step's crops. With `mirror`, half are flipped. Of the frontal portraits, `turned_share` are turned."""

    def __init__(self, settings: Settings, data: Data, mirror: bool = True, turned_share: float = 0.7) -> None:
        portraits = data.portraits.train
        self._store, self._mirror, self._head = data.store, mirror, data.portraits.head
        self._turning, self._turned_share = settings.turning, turned_share
        self._rows, self._portrait_rows = data.store.rows(data.train), data.store.rows(portraits)
        self._frontal = [photo.frontal for photo in portraits]
        self._sampler = MixedSampler(data.train, portraits, settings, data)

    def __call__(self, step: int) -> LoadedViews:
        photos, portraits = self._sampler.draw(step)
        own = [self._store.load(self._rows[photos])] if photos else []
        crops = Crops.joined([*own, *map(self._portrait, portraits)])
        crops = crops.mirrored(torch.rand(len(crops.canvases)) < 0.5) if self._mirror else crops
        return LoadedViews(crops, torch.tensor(photos))

    def _portrait(self, index: int) -> Crops:
        crops = self._store.load([self._portrait_rows[index]])
        if self._head and self._frontal[index] and torch.rand(()) < self._turned_share:
            return turn_at_random(load_head(self._head), crops, self._turning)
        return crops
