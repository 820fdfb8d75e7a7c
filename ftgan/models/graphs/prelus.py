"""Rewriting a graph's PReLUs as convolutions, which ONNX Runtime runs in its fast memory layout."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def with_quick_prelus(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each one that has a slope for every channel of a map becomes x + (1 − slope) × relu(−x)."""
    graph, nodes = model.graph, []
    weights = {one.name: one for one in graph.initializer}
    for node in graph.node:
        shape = weights[node.input[1]].dims if node.op_type == "PRelu" and node.input[1] in weights else []
        if len(shape) < 3 or shape[-3] == 1 or np.prod(shape) != shape[-3]:
            nodes.append(node)
            continue
        (given, slopes_name), (output,) = node.input, node.output
        slopes = numpy_helper.to_array(weights[slopes_name]).reshape(-1, 1, 1, 1)
        minus_one, rest, negated, below_zero, raised = (
            f"{output}/{part}" for part in ("minus_one", "rest", "negated", "below_zero", "raised")
        )
        graph.initializer.append(numpy_helper.from_array(-np.ones_like(slopes), minus_one))
        graph.initializer.append(numpy_helper.from_array(1 - slopes, rest))
        nodes += [
            helper.make_node("Conv", [given, minus_one], [negated], group=len(slopes)),
            helper.make_node("Relu", [negated], [below_zero]),
            helper.make_node("Conv", [below_zero, rest], [raised], group=len(slopes)),
            helper.make_node("Add", [raised, given], [output]),
        ]
    graph.ClearField("node")
    graph.node.extend(nodes)
    return model
