"""Quantization: turning a graph's convolutions to int8."""

import copy
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from torch import Tensor, nn


class _Equalized(nn.Module):
    """A convolution whose output channels have one range until they are scaled back, so that each gets all 8 bits."""

    def __init__(self, conv: nn.Conv2d, outputs: Tensor) -> None:
        super().__init__()
        low, high = outputs.amin((0, 2, 3)), outputs.amax((0, 2, 3))
        self.conv, self._middle, self._reach = conv, (low + high) / 2, (high - low) / 2 + 1e-6
        conv.weight.div_(2 * self._reach.view(-1, 1, 1, 1))
        conv.get_parameter("bias").sub_(self._middle).div_(self._reach)

    def forward(self, maps: Tensor) -> Tensor:
        # The quantiser rounds a tensor for all that read it. Doubling gives it one that no skip connection reads.
        return self.conv(maps * 2) * self._reach.view(-1, 1, 1) + self._middle.view(-1, 1, 1)


def with_equalized_channels(
    network: nn.Module, method: str, float_layers: tuple[str, ...], calls: Sequence[tuple[Tensor, ...]]
) -> nn.Module:
    """A copy that gives the same results. The `calls` of its `method` show each channel's range."""
    network = copy.deepcopy(network)
    layers = network.named_modules()
    convs = {name: one for name, one in layers if isinstance(one, nn.Conv2d) and not name.startswith(float_layers)}
    extremes = defaultdict[nn.Module, list[Tensor]](list)

    def note(conv: nn.Module, _: object, maps: Tensor) -> None:
        extremes[conv] += [maps.amin((2, 3), keepdim=True), maps.amax((2, 3), keepdim=True)]

    with ExitStack() as hooks:
        for conv in convs.values():
            hooks.enter_context(conv.register_forward_hook(note))
        for call in calls:
            getattr(network, method)(*call)
    for name, conv in convs.items():
        if conv in extremes:
            network.set_submodule(name, _Equalized(conv, torch.cat(extremes[conv])))
    return network


def quantized(
    model: onnx.ModelProto, operators: Sequence[str], float_layers: Sequence[str], samples: Sequence[dict]
) -> bytes:
    """`samples` are typical inputs, which set the ranges."""
    remaining = iter(samples)

    class Samples(CalibrationDataReader):
        def get_next(self) -> dict | None:
            return next(remaining, None)

    with TemporaryDirectory() as folder, _without_advice():
        quantize_static(
            model,
            file := Path(folder) / "int8.onnx",
            Samples(),
            op_types_to_quantize=list(operators),
            nodes_to_exclude=[node.name for node in model.graph.node if node.name.startswith(tuple(float_layers))],
            per_channel=True,
            activation_type=QuantType.QUInt8,
            # Weights of 7 bits, since with 8 the sums overflow on an x86 CPU without VNNI.
            reduce_range=True,
        )
        return file.read_bytes()


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser logs advice to the root logger, which would gain a handler from that if it had none."""
    root, handler = logging.getLogger(), logging.NullHandler()

    def is_others(record: logging.LogRecord) -> bool:
        return "onnxruntime" not in record.pathname

    root.addHandler(handler)
    root.addFilter(is_others)
    try:
        yield
    finally:
        root.removeHandler(handler)
        root.removeFilter(is_others)
