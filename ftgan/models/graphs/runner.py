"""A stage calls each of its networks through a `Runner`. On a CPU that is a graph, mostly in int8, and elsewhere torch.

A graph is derived from the network's torch definition when it is first needed, and is then kept in the user's cache.
"""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

from ftgan.models.graphs.cache import cache_file, read_cached, write_cached
from ftgan.models.graphs.graph import Graph, shared_graph
from ftgan.models.graphs.recipe import Recipe
from ftgan.runtime.devices import float32_only

log = logging.getLogger(__name__)

_WHOLE_NETWORK_IN_FLOAT32 = Recipe()


class Runner:
    """Runs one method of a frozen network."""

    def __init__(self, network: nn.Module, weights_digest: str, recipe: Recipe = _WHOLE_NETWORK_IN_FLOAT32) -> None:
        self.network, self.weights_digest, self.recipe = network, weights_digest, recipe
        self.graph: Graph | None = None
        """What runs in torch's place, once `load_graphs` has given it one."""
        self.recorded_calls: list[tuple[Tensor, ...]] | None = None
        """While `load_graphs` calibrates: the arguments of each call."""

    def __call__(self, *arguments: Tensor) -> Tensor:
        if self.graph:
            return self.graph(*arguments)
        if self.recorded_calls is not None:
            self.recorded_calls.append(arguments)
        return getattr(self.network, self.recipe.method)(*arguments)

    @property
    def cache_file(self) -> Path:
        return cache_file(f"{type(self.network).__name__} {self.weights_digest} {self.recipe}", type(self.network))


def load_graphs(runners: Sequence[Runner], device: torch.device, run_calibration: Callable[[], object]) -> None:
    """On a CPU, give each runner its graph. `run_calibration` calls them on typical faces, to show their ranges."""
    if device.type != "cpu" or float32_only():
        return
    models = {runner: read_cached(runner.cache_file) for runner in runners}
    if missing := [runner for runner in runners if models[runner] is None]:
        # These imports take seconds.
        from ftgan.models.graphs.deriving import derive

        _announce_once()
        for runner, calls in zip(missing, _record_calls(missing, run_calibration), strict=True):
            # Some are never called, such as the steps of an aligner that takes none.
            if calls:
                models[runner] = model = derive(runner.network, runner.recipe, calls)
                write_cached(runner.cache_file, model)
    for runner, loaded in models.items():
        runner.graph = shared_graph(loaded, runner.recipe.rows_at_once) if loaded else None


def _record_calls(runners: Sequence[Runner], run_calibration: Callable[[], object]) -> list[list[tuple[Tensor, ...]]]:
    calls: list[list[tuple[Tensor, ...]]] = [[] for _ in runners]
    for runner, own in zip(runners, calls, strict=True):
        runner.recorded_calls = own
    run_calibration()
    for runner in runners:
        runner.recorded_calls = None
    return calls


@cache
def _announce_once() -> None:
    log.info("Preparing the models for this computer, which can take a minute. Later starts take seconds.")
