"""Reading an ArcFace-style ONNX file: checking what it takes, and turning it into layers that have a gradient."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from torch import Tensor

from ftgan.errors import ModelFileError
from ftgan.models.graphs.graph import open_session
from ftgan.models.recognizers.espdl import espdl_to_onnx
from recognition import layers
from recognition.arcface import SIDE_PX

EXPECTED = (
    f"An ArcFace-style recogniser takes one float32 input of n×3×{SIDE_PX}×{SIDE_PX}, "
    "and gives one embedding for each face."
)
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
# They change no value, so a look for the input's scaling goes on past them.
_PASSING_ON = ("Identity", "Cast", "Transpose")
# A network that takes levels of 0..255 shrinks them by far more than this, and one that takes 0..1 doesn't.
_LEVELS_SHRUNK = 1 / 16
# Fewer numbers than this are scores, such as an age or a pose, and no embedding.
_FEWEST_NUMBERS = 32
# From this version, a graph's weights need not be listed among its inputs.
_OLDEST_IR_VERSION = 4


def read_recognizer(path: Path) -> onnx.ModelProto:
    """The file's network with its constants folded, taking RGB crops in 0..1 whatever range it took."""
    return _standardized(espdl_to_onnx(path.read_bytes()) if path.suffix == ".espdl" else _read_onnx(path), path)


def _read_onnx(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load(path, format="protobuf")
    except (DecodeError, onnx.checker.ValidationError):
        raise ModelFileError(f"{path} is damaged, or is not an ONNX file. {EXPECTED}") from None


def _standardized(model: onnx.ModelProto, source: Path) -> onnx.ModelProto:
    _drop_unused_inputs(model)
    _check_input(model, source)
    model = _simplified(model, source)
    factor, offset = _expected_range(model)
    graph, original = model.graph, model.graph.input[0].name
    graph.input[0].name = "ftgan_crops"
    for name, value in (("ftgan_factor", factor), ("ftgan_offset", offset)):
        graph.initializer.append(helper.make_tensor(name, onnx.TensorProto.FLOAT, [], [value]))
    graph.node.insert(0, helper.make_node("Mul", ["ftgan_crops", "ftgan_factor"], ["ftgan_scaled"]))
    graph.node.insert(1, helper.make_node("Add", ["ftgan_scaled", "ftgan_offset"], [original]))
    return model


def _drop_unused_inputs(model: onnx.ModelProto) -> None:
    """Older exporters list every weight as an input, and SFace's file still lists some that it no longer has."""
    graph = model.graph
    read = {name for node in graph.node for name in node.input} - {weights.name for weights in graph.initializer}
    for unused in [one for one in graph.input if one.name not in read]:
        graph.input.remove(unused)
    model.ir_version = max(model.ir_version, _OLDEST_IR_VERSION)


def _check_input(model: onnx.ModelProto, source: Path) -> None:
    inputs = [one.type.tensor_type for one in model.graph.input]
    shapes = [[side.dim_value for side in one.shape.dim] for one in inputs]
    if len(inputs) == 1 and inputs[0].elem_type == onnx.TensorProto.FLOAT and len(shapes[0]) == 4:
        # A size of 0 is a free one.
        sizes = zip(shapes[0], (1, 3, SIDE_PX, SIDE_PX), strict=True)
        if all(size in (0, -1, wanted) for size, wanted in sizes):
            return
    described = (
        f"{helper.tensor_dtype_to_np_dtype(one.elem_type)} {'×'.join(str(size or 'n') for size in shape)}"
        for one, shape in zip(inputs, shapes, strict=True)
        if one.elem_type
    )
    raise ModelFileError(f"{source} takes {' and '.join(described) or 'no picture'}. {EXPECTED}")


def _simplified(model: onnx.ModelProto, source: Path) -> onnx.ModelProto:
    """As ONNX Runtime simplifies it for any machine. It is also tried on one crop."""
    with TemporaryDirectory() as folder:
        file = Path(folder) / "simplified.onnx"
        try:
            session = open_session(model.SerializeToString(), simplified_file=file, keep_int8=False)
            outputs = session.run(None, {model.graph.input[0].name: torch.zeros(1, 3, SIDE_PX, SIDE_PX).numpy()})
        except Exception as error:  # ONNX Runtime's errors have no common class.
            raise ModelFileError(f"{source} can't be run ({str(error).splitlines()[0]}). {EXPECTED}") from None
        shapes = list(map(np.shape, outputs))
        if len(shapes) != 1 or len(shapes[0]) != 2 or shapes[0][0] != 1 or shapes[0][1] < _FEWEST_NUMBERS:
            gives = " and ".join("×".join(map(str, shape)) for shape in shapes)
            raise ModelFileError(f"{source} gives {gives} numbers for one face. {EXPECTED}")
        return onnx.load(file)


def _expected_range(model: onnx.ModelProto) -> tuple[float, float]:
    """The factor and the offset that take 0..1 to what the network expects.

    One that begins with arithmetic scales its own input: from 0..255 if that shrinks it greatly, and else from 0..1.
    Any other takes −1..1, as InsightFace's do.
    """
    scalings = list(_leading_scalings(model))
    if not scalings:
        return 2.0, -1.0
    factor = float(torch.stack([scaling.factors.abs().mean() for scaling in scalings]).prod())
    largest_offset = max(float(scaling.offsets.abs().max()) for scaling in scalings)
    return (255.0 if factor < _LEVELS_SHRUNK or largest_offset > 1 / _LEVELS_SHRUNK else 1.0), 0.0


def _leading_scalings(model: onnx.ModelProto) -> Iterator[layers.Scaling]:
    constants, value = _constants(model), model.graph.input[0].name
    for node in model.graph.node:
        if value not in node.input:
            continue
        if node.op_type in _ARITHMETIC and any(name in constants for name in node.input):
            yield _arithmetic(node, [constants.get(name) for name in node.input])
        elif node.op_type not in _PASSING_ON:
            return
        value = node.output[0]


def to_layers(model: onnx.ModelProto, source: object) -> layers.LayeredNetwork:
    """Of a model from `read_recognizer`."""
    constants, places, nodes = _constants(model), {model.graph.input[0].name: 0}, []
    for node in model.graph.node:
        layer = _layer(node, [constants.get(name) for name in node.input])
        if layer is None:
            raise ModelFileError(
                f"{source} can recognise faces, but has no gradient here: its operator {node.op_type} is not "
                "supported. Those that are: Conv, PRelu, Relu, BatchNormalization, Gemm, MatMul, Flatten, a "
                "flattening Reshape, Add, and arithmetic with a constant."
            )
        nodes.append(layers.Node(layer, tuple(places[name] for name in node.input if name in places)))
        places[node.output[0]] = len(nodes)
    return layers.LayeredNetwork(nodes)


def _constants(model: onnx.ModelProto) -> dict[str, Tensor]:
    return {weights.name: torch.tensor(numpy_helper.to_array(weights)) for weights in model.graph.initializer}


def _layer(node: onnx.NodeProto, inputs: list[Any]) -> layers.Layer | None:
    """`inputs` has a tensor for each constant, and None for what another layer gives."""
    options = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    match node.op_type, inputs:
        case "Conv", [None, Tensor() as kernel, *bias]:
            return _convolution(kernel, bias[0] if bias else None, options)
        case "PRelu", [None, Tensor() as slopes]:
            return layers.Rectifier(slopes)
        case "Relu", [None]:
            return layers.Rectifier(torch.zeros(1))
        case "BatchNormalization", [None, gains, offsets, means, variances]:
            factors = gains / (variances + options.get("epsilon", 1e-5)).sqrt()
            return layers.Scaling(factors, offsets - means * factors)
        case (("Gemm" | "MatMul"), [None, Tensor() as weights, *bias]) if not options.get("transA"):
            weights = options.get("alpha", 1.0) * (weights if options.get("transB") else weights.T)
            return layers.Dense(weights, options.get("beta", 1.0) * bias[0] if bias else None)
        case "Flatten", [None]:
            return layers.Flatten()
        case "Reshape", [None, Tensor() as shape] if len(shape) == 2:
            return layers.Flatten()
        case "Add", [None, None]:
            return layers.Sum()
        case (("Add" | "Sub" | "Mul" | "Div"), [None, Tensor()]) | (("Add" | "Mul"), [Tensor(), None]):
            return _arithmetic(node, inputs)
    return None


def _convolution(kernel: Tensor, bias: Tensor | None, options: dict[str, Any]) -> layers.Layer | None:
    """None unless it is the same across as down, and undilated."""
    strides, pads = set(options.get("strides", [1])), set(options.get("pads", [0]))
    plain = set(options.get("dilations", [1])) == {1} and options.get("auto_pad", b"NOTSET") in (b"NOTSET", b"VALID")
    if not plain or len(strides) > 1 or len(pads) > 1 or kernel.ndim != 4 or kernel.shape[2] != kernel.shape[3]:
        return None
    return layers.Convolution(kernel, bias, strides.pop(), pads.pop(), options.get("group", 1))


def _arithmetic(node: onnx.NodeProto, inputs: list[Tensor | None]) -> layers.Scaling:
    constant = next(value for value in inputs if value is not None).float()
    ones, zeros = torch.ones_like(constant), torch.zeros_like(constant)
    forms = {"Add": (ones, constant), "Sub": (ones, -constant), "Mul": (constant, zeros), "Div": (1 / constant, zeros)}
    return layers.Scaling(*forms[node.op_type])
