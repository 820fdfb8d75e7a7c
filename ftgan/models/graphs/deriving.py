"""From one method of a torch network to its graph."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ftgan.models.graphs.exporter import to_onnx
from ftgan.models.graphs.graph import Graph, feeds
from ftgan.models.graphs.prelus import with_quick_prelus
from ftgan.models.graphs.quantizing import quantized, with_equalized_channels
from ftgan.models.graphs.recipe import Recipe

_PICTURE_AXES = {2: "height", 3: "width"}


class _Method(nn.Module):
    """The exporter only calls `forward`."""

    def __init__(self, network: nn.Module, name: str) -> None:
        super().__init__()
        self.network, self._name = network, name

    def forward(self, *arguments: Tensor) -> Tensor:
        return getattr(self.network, self._name)(*arguments)


@torch.no_grad()
def derive(network: nn.Module, recipe: Recipe, calls: Sequence[tuple[Tensor, ...]]) -> bytes:
    """`calls` are typical arguments."""
    int8 = recipe.int8
    if int8 and int8.equalize_channels:
        network = with_equalized_channels(network, recipe.method, int8.float_layers, calls)
    method = _Method(network, recipe.method).eval()
    largest_call = max(calls, key=lambda call: call[0].numel())
    inputs = {f"argument_{i}": one[: recipe.rows_at_once].contiguous() for i, one in enumerate(largest_call)}
    model = to_onnx(method, inputs, ["result"], {name: _free_axes(recipe, name, one) for name, one in inputs.items()})
    in_float32 = with_quick_prelus(model).SerializeToString()
    if not int8:
        return in_float32

    in_float = [f"network.{name}" for name in int8.float_layers]
    in_int8 = quantized(model, int8.operators, in_float, [feed for call in calls for feed in feeds([*inputs], call)])
    wanted = method(*calls[0])
    error = (Graph(in_int8)(*calls[0]) - wanted).square().mean().sqrt()
    return in_int8 if error <= int8.tolerance * wanted.std() else in_float32


def _free_axes(recipe: Recipe, name: str, example: Tensor) -> dict[int, str]:
    axes = {0: "rows"} if recipe.rows_at_once > 1 else {}
    if recipe.any_size and example.ndim == 4:
        axes |= {axis: f"{name}_{side}" for axis, side in _PICTURE_AXES.items()}
    return axes
