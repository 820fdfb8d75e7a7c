"""Which photos each process sees at each step, and the workers that load them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ftgan.data.layouts import Photo
from ftgan.training.engine.task import Data, Loaded, Settings
from ftgan.training.faces.crops import Crops


class Sampler:
    """Shuffles the photos anew for each epoch, and deals them out so that no two processes get the same one.

    With `balance`, an epoch has fewer photos of the people who have most.
    """

    def __init__(self, photos: Sequence[Photo], settings: Settings, data: Data) -> None:
        counts = Counter(photo.person for photo in photos)
        weights = np.array([counts[photo.person] ** -settings.balance for photo in photos])
        self._chances = weights / weights.max()
        self._seed, self._rank = settings.seed, data.rank
        per_epoch = max(1, int(self._chances.sum()) // (settings.batch_size * data.processes))
        self._shape = per_epoch, data.processes, settings.batch_size
        self._epoch, self._order = -1, np.empty(0, int)

    def draw(self, step: int) -> list[int]:
        """Indices into the photos."""
        epoch, within = divmod(step, self._shape[0])
        if epoch != self._epoch:
            random = np.random.default_rng([self._seed, epoch])
            order = random.permutation(len(self._chances))
            # Systematic sampling: a photo is taken when the running sum of chances passes a whole number.
            taken = np.diff((self._chances[order].cumsum() + random.random()).astype(int), prepend=0) > 0
            self._epoch, self._order = epoch, np.resize(random.permutation(order[taken]), self._shape)
        return self._order[within, self._rank].tolist()


class LoadedViews(NamedTuple):
    crops: Crops
    photos: Tensor
    """(n,): their places in `data.train`."""


class SingleViews:
    """Loads each step's crops. With `mirror`, half are flipped."""

    def __init__(self, settings: Settings, data: Data, mirror: bool = True) -> None:
        self._store, self._rows, self._mirror = data.store, data.store.rows(data.train), mirror
        self._sampler = Sampler(data.train, settings, data)

    def __call__(self, step: int) -> LoadedViews:
        drawn = self._sampler.draw(step)
        crops = self._store.load(self._rows[drawn])
        crops = crops.mirrored(torch.rand(len(drawn)) < 0.5) if self._mirror else crops
        return LoadedViews(crops, torch.tensor(drawn))


def reseed(*numbers: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))


class _Steps(Dataset[Loaded]):
    def __init__(self, load: Callable[[int], Loaded], seeds: tuple[int, ...]) -> None:
        self._load, self._seeds = load, seeds

    def __getitem__(self, step: int) -> Loaded:
        reseed(*self._seeds, step)
        return self._load(step)


def stream(load: Callable[[int], Loaded], steps: range, seeds: tuple[int, ...], workers: int) -> Iterator[Loaded]:
    """Each step's samples, which are the same with any number of workers."""
    # A forked worker would share the SQLite connection, and outlive a killed run holding its lock.
    context = "spawn" if workers else None
    yield from DataLoader(
        _Steps(load, seeds),
        batch_size=None,
        sampler=steps,
        num_workers=workers,
        multiprocessing_context=context,
        pin_memory=torch.cuda.is_available(),
    )
