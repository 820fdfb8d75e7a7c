"""From a part of a torch network to its ONNX graph. Only a start that finds none in the cache imports this."""

import copy
import io
import logging
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch
from torch import Tensor, nn

from ftgan.models.graphs.runner import Graph, Part, feeds

_OPSET = 20


class _Method(nn.Module):
    """Of a copy of the part's network."""

    def __init__(self, part: Part) -> None:
        super().__init__()
        self.network, self._name = copy.deepcopy(part.network), part.method

    def forward(self, *arguments: Tensor) -> Tensor:
        return getattr(self.network, self._name)(*arguments)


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


def _equalize_channels(method: _Method, part: Part, calls: Sequence[tuple[Tensor, ...]]) -> None:
    layers = method.network.named_modules()
    convs = {name: one for name, one in layers if isinstance(one, nn.Conv2d) and not name.startswith(part.float_layers)}
    extremes = defaultdict[nn.Module, list[Tensor]](list)

    def note(conv: nn.Module, _: object, maps: Tensor) -> None:
        extremes[conv] += [maps.amin((2, 3), keepdim=True), maps.amax((2, 3), keepdim=True)]

    with ExitStack() as hooks:
        for conv in convs.values():
            hooks.enter_context(conv.register_forward_hook(note))
        for call in calls:
            method(*call)
    for name, conv in convs.items():
        if conv in extremes:
            method.network.set_submodule(name, _Equalized(conv, torch.cat(extremes[conv])))


@torch.no_grad()
def derive(part: Part, calls: Sequence[tuple[Tensor, ...]]) -> bytes:
    """`calls` are typical arguments."""
    method, names = _Method(part).eval(), [f"argument_{i}" for i in range(len(calls[0]))]
    if part.equalize_channels:
        _equalize_channels(method, part, calls)
    first_face = tuple(argument[:1].contiguous() for argument in calls[0])
    sizes = {name: [2, 3] for name, one in zip(names, first_face, strict=True) if part.any_size and one.ndim == 4}
    with _quiet():
        # The tracing exporter takes a tenth of the time of its successor, and needs no further package.
        torch.onnx.export(
            method, first_face, file := io.BytesIO(),  # type: ignore[arg-type]
            input_names=names, dynamic_axes=sizes, opset_version=_OPSET, dynamo=False,
        )  # fmt: skip
        if not part.int8_operators:
            return file.getvalue()
        quantized = _quantize(file.getvalue(), part, [feed for call in calls for feed in feeds(names, call)])
    wanted = method(*calls[0])
    error = (Graph(quantized)(*calls[0]) - wanted).square().mean().sqrt()
    return quantized if error <= part.tolerance * wanted.std() else file.getvalue()


def _quantize(exported: bytes, part: Part, samples: Sequence[dict]) -> bytes:
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    remaining, model = iter(samples), onnx.load_from_string(exported)

    class Samples(CalibrationDataReader):
        def get_next(self) -> dict | None:
            return next(remaining, None)

    in_float = [node.name for node in model.graph.node if any(f"/{name}" in node.name for name in part.float_layers)]
    with TemporaryDirectory() as folder:
        quantize_static(
            model,
            file := Path(folder) / "int8.onnx",
            Samples(),
            op_types_to_quantize=list(part.int8_operators),
            nodes_to_exclude=in_float,
            per_channel=True,
            activation_type=QuantType.QUInt8,
            # Weights of 7 bits, since with 8 the sums overflow on an x86 CPU without VNNI.
            reduce_range=True,
        )
        return file.read_bytes()


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantiser logs advice to the root logger, which would gain a handler from that if it had none."""
    root, handler = logging.getLogger(), logging.NullHandler()

    def is_others(record: logging.LogRecord) -> bool:
        return "onnxruntime" not in record.pathname

    root.addHandler(handler)
    root.addFilter(is_others)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        root.removeHandler(handler)
        root.removeFilter(is_others)
