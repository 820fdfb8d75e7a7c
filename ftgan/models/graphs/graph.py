"""Running an ONNX graph on torch's tensors, through ONNX Runtime."""

from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

# Its errors are raised as well as logged.
_FATAL_ONLY = 4

PLACEHOLDER_DOMAIN = "ftgan"
CALLED_GRAPHS: ContextVar[list["Graph"] | None] = ContextVar("called graphs", default=None)
"""While code is exported: the graphs that it calls. Each call leaves a placeholder, which the exporter replaces."""


class Graph:
    """It has one output, in float32, with a row for each row of its arguments."""

    def __init__(self, model: bytes, rows_at_once: int = 1) -> None:
        self.model, self._rows_at_once = model, rows_at_once
        self._session = open_session(model)
        self._names = [one.name for one in self._session.get_inputs()]

    def __reduce__(self) -> tuple[type, tuple[bytes, int]]:
        return Graph, (self.model, self._rows_at_once)

    def __call__(self, *arguments: Tensor) -> Tensor:
        if (called := CALLED_GRAPHS.get()) is not None:
            return self._placeholder(called, arguments)
        outputs = [self._session.run(None, feed)[0] for feed in feeds(self._names, arguments, self._rows_at_once)]
        return torch.from_numpy(outputs[0] if len(outputs) == 1 else np.concatenate(outputs))

    def _placeholder(self, called: list["Graph"], arguments: Sequence[Tensor]) -> Tensor:
        if self not in called:
            called.append(self)
        name = f"{PLACEHOLDER_DOMAIN}::Graph{called.index(self)}"
        shape = arguments[0].shape[0], *self._row_shape(arguments)
        return torch.onnx.ops.symbolic(name, arguments, dtype=torch.float32, shape=shape, version=1)

    def _row_shape(self, arguments: Sequence[Tensor]) -> Sequence[int]:
        """Of the output. Where that depends on the arguments' sizes, it is learnt from a run on zeros."""
        declared = self._session.get_outputs()[0].shape[1:]
        if declared and all(isinstance(side, int) for side in declared):
            return declared
        zeros = [np.zeros((1, *argument.shape[1:]), np.float32) for argument in arguments]
        return self._session.run(None, dict(zip(self._names, zeros, strict=True)))[0].shape[1:]


_LOADED = WeakValueDictionary[tuple[bytes, int], Graph]()


def shared_graph(model: bytes, rows_at_once: int = 1) -> Graph:
    """A graph never changes, so all the frontalizers and matchers of a process share one copy."""
    key = model, rows_at_once
    return _LOADED.get(key) or _LOADED.setdefault(key, Graph(model, rows_at_once))


def feeds(names: Sequence[str], arguments: Sequence[Tensor], rows_at_once: int = 1) -> list[dict[str, np.ndarray]]:
    """A graph's inputs for each few rows. An argument with a single row serves all."""
    arrays = dict(zip(names, (argument.detach().contiguous().numpy() for argument in arguments), strict=True))
    starts = range(0, max(1, *map(len, arguments)), rows_at_once)
    return [
        {name: rows if len(rows) == 1 else rows[start : start + rows_at_once] for name, rows in arrays.items()}
        for start in starts
    ]


def open_session(model: bytes, simplified_file: Path | None = None, keep_int8: bool = True) -> Any:
    """With `simplified_file`, it also writes there the model with its constants folded, in ONNX's own operators."""
    import onnxruntime

    # For a program that imported it before ftgan could switch its reports off.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # It runs in its caller's thread. Threads of its own would compete with torch's.
    options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
    if simplified_file:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(simplified_file)
    if not keep_int8:
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
