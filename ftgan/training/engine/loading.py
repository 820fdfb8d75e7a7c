"""Bringing each step's batch to the device: the workers that load it, and the pool from which it is used again."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch.utils.data import DataLoader, Dataset

from ftgan.training.engine.stopping import ignore_sigterm
from ftgan.training.engine.task import Loaded

POOL_BATCHES = 128
"""A batch is only used again while it is among this many of the latest."""


def reseed(*numbers: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))


def batch_numbers(stage: range, reuse: int, seed: int) -> list[int]:
    """The batch that each of a stage's steps trains on. One step in `reuse` takes a new one, and the rest a recent one.

    They are numbered from the stage's first step, so that a task can tell which stage a batch is for.
    """
    newest, since = np.divmod(np.arange(len(stage)), reuse)
    ages = np.random.default_rng([seed, stage.start]).integers(np.minimum(newest + 1, POOL_BATCHES))
    return (stage.start + newest - ages * (since > 0)).tolist()


class _Batches(Dataset[Loaded]):
    def __init__(self, load: Callable[[int], Loaded], seeds: tuple[int, ...]) -> None:
        self._load, self._seeds = load, seeds

    def __getitem__(self, number: int) -> Loaded:
        reseed(*self._seeds, number)
        return self._load(number)


def stream(
    load: Callable[[int], Loaded], numbers: Sequence[int], seeds: tuple[int, ...], workers: int, device: torch.device
) -> Iterator[Loaded]:
    """The batches of those numbers, which are the same with any number of workers. Each is loaded once."""
    # A dict keeps its keys in the order in which they first came.
    last_uses = {number: place for place, number in enumerate(numbers)}
    loader = DataLoader(
        _Batches(load, seeds),
        batch_size=None,
        sampler=list(last_uses),
        num_workers=workers,
        # A forked worker would share the SQLite connection, and outlive a killed run holding its lock.
        multiprocessing_context="spawn" if workers else None,
        worker_init_fn=ignore_sigterm,
        pin_memory=device.type == "cuda",
    )
    new, pool = iter(loader), {}
    for place, number in enumerate(numbers):
        if number not in pool:
            pool[number] = send_to_device(next(new), device, non_blocking=device.type == "cuda")
        yield pool.pop(number) if place == last_uses[number] else pool[number]
