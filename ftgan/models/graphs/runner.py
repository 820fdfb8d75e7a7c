"""Running parts of a network through ONNX Runtime, mostly in int8, which on a CPU is several times as fast as torch.

A part's graph is derived from its torch definition when it is first needed, and is then kept in the user's cache.
"""

import inspect
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from platformdirs import user_cache_path
from torch import Tensor, nn

from ftgan.files.digests import digest
from ftgan.files.writing import write_whole
from ftgan.runtime.devices import float32_only

log = logging.getLogger(__name__)

# Torch's exporter keeps its state in globals.
_DERIVING = threading.Lock()
# Its errors are raised as well as logged.
_FATAL_ONLY = 4


@dataclass(frozen=True)
class Part:
    """A method of a frozen network. Each of its arguments has a row for every face, or one for all."""

    network: nn.Module
    method: str
    weights_digest: str
    int8_operators: tuple[str, ...] = ("Conv", "Relu")
    """By ONNX's names. The others stay in float32."""
    float_layers: tuple[str, ...] = ()
    """So do these."""
    equalize_channels: bool = False
    """Give each channel its own range. It costs time, and is for convolutions that no batch norm follows."""
    tolerance: float = 0.1
    """If int8 changes its output by more than this share of the output's spread, it all stays in float32."""
    any_size: bool = False
    """Whether its pictures' sizes vary."""

    @property
    def cache_file(self) -> Path:
        recipe = (
            self.weights_digest,
            self.int8_operators,
            self.float_layers,
            self.equalize_channels,
            self.tolerance,
            self.any_size,
        )
        name = digest(f"{code_digest(type(self.network))} {self.method} {recipe}".encode())
        return cache_folder() / f"{name}.graph"


def resnet_part(network: nn.Module, method: str, weights_digest: str) -> Part:
    """For a network that keeps ImageNet's first layers as they are. Those lose too much in int8."""
    return Part(
        network, method, weights_digest, float_layers=("encoder/conv1", "encoder/Relu", "encoder/layer1", "head")
    )


def open_session(model: bytes, simplified_file: Path | None = None) -> Any:
    """With `simplified_file`, it also writes there the model with its constants folded, in ONNX's own operators."""
    import onnxruntime

    # For a program that imported it before ftgan could switch its reports off.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # It runs in its caller's thread. Threads of its own would compete with torch's, and gain nothing.
    options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
    if simplified_file:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(simplified_file)
        # Otherwise weights that are stored as integers would stay so.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


class Graph:
    """Stands in for a part. It takes the faces one by one, which keeps their maps in the CPU's cache."""

    def __init__(self, model: bytes) -> None:
        self._model, self._session = model, open_session(model)
        self._names = [one.name for one in self._session.get_inputs()]

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Graph, (self._model,)

    def __call__(self, *arguments: Tensor) -> Tensor:
        outputs = [self._session.run(None, feed)[0] for feed in feeds(self._names, arguments)]
        return torch.from_numpy(np.concatenate(outputs))


def feeds(names: Sequence[str], arguments: Sequence[Tensor]) -> list[dict[str, np.ndarray]]:
    """A graph's inputs for each face."""
    arrays = dict(zip(names, (argument.detach().contiguous().numpy() for argument in arguments), strict=True))
    faces = range(max(map(len, arguments)))
    return [{name: rows[face % len(rows)][None] for name, rows in arrays.items()} for face in faces]


def run_as_graphs(parts: Sequence[Part], run_calibration: Callable[[], object]) -> None:
    """Replace each part by its graph. `run_calibration` runs them on typical faces, to show their ranges."""
    if float32_only():
        return
    graphs = [_cached(part) for part in parts]
    if not all(graphs):
        from ftgan.models.graphs.deriving import derive

        _say_once(logging.INFO, "Preparing the models for this computer. Later starts are quicker.")
        for number, (part, calls) in enumerate(zip(parts, _record_calls(parts, run_calibration), strict=True)):
            if calls and not graphs[number]:
                with _DERIVING:
                    model = derive(part, calls)
                graphs[number] = Graph(model)
                write_cached(part.cache_file, model)
    for part, graph in zip(parts, graphs, strict=True):
        if graph:
            setattr(part.network, part.method, graph)


@cache
def _say_once(level: int, message: str) -> None:
    log.log(level, message)


def _cached(part: Part) -> Graph | None:
    model = read_cached(part.cache_file)
    return None if model is None else Graph(model)


def code_digest(*classes: type) -> str:
    """Stands for the code that graphs are derived from: the networks' packages, and the files of these classes."""
    files = [Path(inspect.getfile(one)) for one in classes]
    return digest(_packages_digest().encode() + b"".join(file.read_bytes() for file in files))


@cache
def _packages_digest() -> str:
    folders = [Path(__file__).parents[3] / name for name in ("alignment", "recognition", "ftgan/models")]
    return digest(b"".join(file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py"))))


def cache_folder() -> Path:
    return user_cache_path("ftgan") / "graphs"


def read_cached(file: Path) -> bytes | None:
    """None if it is missing or damaged. A graph with overwritten weights would still load, so it has a checksum."""
    try:
        content = file.read_bytes()
    except OSError:
        return None
    checksum, _, model = content.partition(b"\n")
    return model if checksum == digest(model).encode() else None


def write_cached(file: Path, model: bytes) -> None:
    try:
        write_whole(file, digest(model).encode() + b"\n" + model)
    except OSError:
        _say_once(logging.WARNING, f"{file.parent} can't be written, so each start is as slow.")


def _record_calls(parts: Sequence[Part], run_calibration: Callable[[], object]) -> list[list[tuple[Tensor, ...]]]:
    def recording(method: Callable[..., Tensor], calls: list[tuple[Tensor, ...]], *arguments: Tensor) -> Tensor:
        calls.append(arguments)
        return method(*arguments)

    calls: list[list[tuple[Tensor, ...]]] = [[] for _ in parts]
    for part, own in zip(parts, calls, strict=True):
        setattr(part.network, part.method, partial(recording, getattr(part.network, part.method), own))
    run_calibration()
    for part in parts:
        delattr(part.network, part.method)
    return calls
