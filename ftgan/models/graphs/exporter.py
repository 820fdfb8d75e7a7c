"""The one way from torch code to ONNX. It serves the CPU's graphs and `ftgan export` alike."""

import ast
import logging
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from onnx import helper
from torch import Tensor, nn

from ftgan.models.graphs.graph import CALLED_GRAPHS, Graph, open_session
from ftgan.models.graphs.placeholders import replace_placeholders
from ftgan.models.graphs.translations import TRANSLATIONS

OPSET = 20
# Torch's exporter keeps its state in globals.
_EXPORTING = threading.Lock()
_LAYER_NAMES = "pkg.torch.onnx.name_scopes"


def to_onnx(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    output_names: Sequence[str],
    free_axes: Mapping[str, Mapping[int, str]],
) -> onnx.ModelProto:
    """`inputs` are examples, by name. `free_axes` names those of their axes whose sizes vary.

    A `Graph` that the module calls becomes part of the result. Each node's name starts with that of its layer.
    """
    arguments = tuple(inputs.values())
    shapes = torch.export.ShapesCollection()
    for name, axes in free_axes.items():
        shapes[inputs[name]] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    with _EXPORTING, _quietly(), _noting_graphs() as called, torch.no_grad():
        program = torch.export.export(module, arguments, dynamic_shapes=shapes if free_axes else None, strict=False)
        # ONNX Runtime simplifies a graph many times as fast as the exporter's own optimizer.
        exported = torch.onnx.export(
            program,
            input_names=list(inputs),
            output_names=output_names,
            opset_version=OPSET,
            custom_translation_table=TRANSLATIONS,
            optimize=False,
            verbose=False,
        )
    assert exported
    model = exported.model_proto
    _name_axes(model, free_axes)
    _name_nodes_by_layer(model)
    replace_placeholders(model, called)
    # The first round folds the constants. Only then can the second fold each batch norm into its convolution.
    return _simplified(_simplified(model))


def _simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """With its constants folded, and in ONNX's own operators."""
    with TemporaryDirectory() as folder:
        open_session(model.SerializeToString(), simplified_file=(file := Path(folder) / "simplified.onnx"))
        result = onnx.load(file)
    # ONNX Runtime lists all of its own operator sets, though none is used.
    del result.opset_import[:]
    result.opset_import.append(helper.make_opsetid("", OPSET))
    return result


def _name_axes(model: onnx.ModelProto, free_axes: Mapping[str, Mapping[int, str]]) -> None:
    for given in model.graph.input:
        for axis, name in free_axes.get(given.name, {}).items():
            given.type.tensor_type.shape.dim[axis].dim_param = name
    # The shapes between the nodes still have the exporter's names for the axes. They can be inferred again.
    del model.graph.value_info[:]


def _name_nodes_by_layer(model: onnx.ModelProto) -> None:
    """The exporter's notes are dropped, since they hold the paths of this machine."""
    for node in model.graph.node:
        notes = {note.key: note.value for note in node.metadata_props}
        *layers, _ = ast.literal_eval(notes.get(_LAYER_NAMES, "['']"))
        node.name = f"{layers[-1] if layers else ''}/{node.name}"
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]


@contextmanager
def _noting_graphs() -> Iterator[list[Graph]]:
    called: list[Graph] = []
    token = CALLED_GRAPHS.set(called)
    try:
        yield called
    finally:
        CALLED_GRAPHS.reset(token)


@contextmanager
def _quietly() -> Iterator[None]:
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
