"""Converting Espressif's MobileFaceNet from its `.espdl` file to ONNX.

The file is a FlatBuffer that is laid out like an ONNX model, with integer weights in the order that the makers' chips
read them. The field numbers here are those of their schema, `espdl.fbs`. This reads only what that one network uses.
"""

import math

import numpy as np
import onnx
from flatbuffers import number_types
from flatbuffers.table import Table
from onnx import helper, numpy_helper

from recognition.arcface import SIDE_PX

_HEADER_BYTES = 16
_OFFSET_BYTES = 4
_MODEL_GRAPH = 7
_GRAPH_NODES, _GRAPH_WEIGHTS = 0, 2
_NODE_INPUTS, _NODE_OUTPUTS, _NODE_OPERATOR, _NODE_ATTRIBUTES = 0, 1, 3, 5
_ATTRIBUTE_NAME, _ATTRIBUTE_INTEGER, _ATTRIBUTE_INTEGERS = 0, 5, 11
_TENSOR_SHAPE, _TENSOR_TYPE, _TENSOR_NAME, _TENSOR_BYTES, _TENSOR_EXPONENTS = 0, 1, 6, 8, 13
_INTEGER_TYPES = {3: "i1", 5: "<i2", 6: "<i4"}
# A kernel is stored in blocks of this many output channels.
_BLOCK_CHANNELS = 16
_OPSET, _IR_VERSION = 17, 8


class _Record:
    """One table of a FlatBuffer, whose fields are asked for by number."""

    def __init__(self, content: bytes, start: int) -> None:
        self._content, self._table = content, Table(content, start)

    def integer(self, field: int) -> int:
        return self._table.Get(number_types.Int32Flags, self._table.Pos + self._offset(field))

    def text(self, field: int) -> str:
        return self._table.String(self._table.Pos + self._offset(field)).decode()

    def texts(self, field: int) -> list[str]:
        return [self._table.String(place).decode() for place in self._places(field)]

    def record(self, field: int) -> "_Record":
        return _Record(self._content, self._table.Indirect(self._table.Pos + self._offset(field)))

    def records(self, field: int) -> list["_Record"]:
        return [_Record(self._content, self._table.Indirect(place)) for place in self._places(field)]

    def numbers(self, field: int, dtype: str = "<i8", count: int | None = None) -> np.ndarray:
        offset = self._offset(field)
        return np.frombuffer(self._content, dtype, count or self._table.VectorLen(offset), self._table.Vector(offset))

    def _offset(self, field: int) -> int:
        # A table's index begins with two sizes, and then has two bytes for each field.
        return self._table.Offset(4 + 2 * field)

    def _places(self, field: int) -> range:
        offset = self._offset(field)
        start = self._table.Vector(offset)
        return range(start, start + _OFFSET_BYTES * self._table.VectorLen(offset), _OFFSET_BYTES)


def espdl_to_onnx(content: bytes) -> onnx.ModelProto:
    """A float32 model that takes crops in −1..1, as InsightFace's do."""
    content = content[_HEADER_BYTES:]
    graph = _Record(content, int.from_bytes(content[:_OFFSET_BYTES], "little")).record(_MODEL_GRAPH)
    stored = {tensor.text(_TENSOR_NAME): tensor for tensor in graph.records(_GRAPH_WEIGHTS)}
    nodes, weights = list[onnx.NodeProto](), dict[str, np.ndarray]()
    for record in graph.records(_GRAPH_NODES):
        operator, inputs = record.text(_NODE_OPERATOR), record.texts(_NODE_INPUTS)
        weights |= {name: _dequantized(stored[name]) for name in inputs if name in stored}
        attributes: dict = {}
        if operator == "Conv":
            attributes = _convolution_attributes(record)
            weights[inputs[1]] = _kernel(weights[inputs[1]], depthwise=attributes["group"] > 1)
            attributes["pads"] = [weights[inputs[1]].shape[-1] // 2] * 4
        elif operator == "Gemm":
            attributes = {"transB": 1}
            weights[inputs[1]] = _kernel(weights[inputs[1]], depthwise=False)[:, :, 0, 0]
        elif operator == "PRelu":
            weights[inputs[1]] = weights[inputs[1]].reshape(-1, 1, 1)
        elif operator == "Transpose":
            # The chips keep the channels last, and this brings them first. In ONNX they are first already.
            operator = "Identity"
        nodes.append(helper.make_node(operator, inputs, record.texts(_NODE_OUTPUTS), **attributes))

    crops = helper.make_tensor_value_info(nodes[0].input[0], onnx.TensorProto.FLOAT, ["faces", 3, SIDE_PX, SIDE_PX])
    width = len(weights[nodes[-1].input[1]])
    embeddings = helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, ["faces", width])
    initializers = [numpy_helper.from_array(values, name) for name, values in weights.items()]
    return helper.make_model(
        helper.make_graph(nodes, "mobilefacenet", [crops], [embeddings], initializers),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )


def _convolution_attributes(node: _Record) -> dict:
    stored = {attribute.text(_ATTRIBUTE_NAME): attribute for attribute in node.records(_NODE_ATTRIBUTES)}
    return {
        "strides": stored["strides"].numbers(_ATTRIBUTE_INTEGERS).tolist(),
        "group": stored["group"].integer(_ATTRIBUTE_INTEGER),
    }


def _dequantized(tensor: _Record) -> np.ndarray:
    """Each weight is an integer times 2 to its tensor's exponent."""
    shape = tensor.numbers(_TENSOR_SHAPE).tolist()
    integers = tensor.numbers(_TENSOR_BYTES, _INTEGER_TYPES[tensor.integer(_TENSOR_TYPE)], math.prod(shape))
    return np.ldexp(integers.astype(np.float32), int(tensor.numbers(_TENSOR_EXPONENTS)[0])).reshape(shape)


def _kernel(stored: np.ndarray, depthwise: bool) -> np.ndarray:
    """(outputs, inputs, height, width), from the makers' blocks."""
    height, width, inputs, outputs = stored.shape
    if depthwise:
        inputs, outputs = outputs, inputs
    blocks = stored.reshape(outputs // _BLOCK_CHANNELS, height, width, inputs, _BLOCK_CHANNELS)
    return blocks.transpose(0, 4, 3, 1, 2).reshape(outputs, inputs, height, width)
