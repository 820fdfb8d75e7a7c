"""Which loaded batch each step trains on."""

import weakref

import torch

from ftgan.training.engine.loading import POOL_BATCHES, batch_numbers, stream

CPU = torch.device("cpu")


def test_without_reuse_each_step_has_a_batch_of_its_own():
    assert batch_numbers(range(5, 400), 1, seed=0) == list(range(5, 400))


def test_reused_batches_are_recent_ones_of_the_same_stage():
    numbers = batch_numbers(range(70, 4070), 4, seed=0)
    assert numbers[::4] == list(range(70, 1070))
    ages = [70 + place // 4 - number for place, number in enumerate(numbers)]
    assert (min(numbers), min(ages), max(ages)) == (70, 0, POOL_BATCHES - 1)


def test_each_batch_is_loaded_once_and_let_go_after_its_last_step():
    numbers, loads, alive = batch_numbers(range(2000), 4, seed=0), [], weakref.WeakValueDictionary()

    def load(number):
        loads.append(number)
        return torch.tensor(number)

    for number, batch in zip(numbers, stream(load, numbers, (0,), 0, CPU), strict=True):
        alive[number] = batch
        assert batch == number
        assert len(alive) <= POOL_BATCHES
    assert loads == list(range(500))
