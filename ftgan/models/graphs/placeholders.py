"""Putting graphs into an exported model, where their calls left placeholders."""

from collections.abc import Iterator, Sequence

import onnx
from onnx import TensorProto, compose, helper

from ftgan.models.graphs.graph import PLACEHOLDER_DOMAIN, Graph


def replace_placeholders(model: onnx.ModelProto, called: Sequence[Graph]) -> None:
    """Each becomes a copy of its graph's nodes. The copies of one graph share its weights."""
    parts = {
        f"Graph{number}": compose.add_prefix_graph(onnx.load_from_string(graph.model).graph, f"{number}/")
        for number, graph in enumerate(called)
    }
    nodes: list[onnx.NodeProto] = []
    for repeats in _grouped_repeats(model.graph):
        first = repeats[0]
        if first.domain != PLACEHOLDER_DOMAIN:
            nodes.append(first)
        elif len(repeats) == 1:
            nodes += _copied_nodes(parts[first.op_type], first.input, first.output[0])
        else:
            nodes += _loop(parts[first.op_type], first.input, repeats[-1].output[0], len(repeats))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(weights for part in parts.values() for weights in part.initializer)


def _grouped_repeats(graph: onnx.GraphProto) -> list[list[onnx.NodeProto]]:
    """The nodes in order. Calls that follow each other are grouped if each only takes the last one's result further."""
    groups: list[list[onnx.NodeProto]] = []
    for node in graph.node:
        last = groups[-1][-1] if groups else None
        if last and node.domain == PLACEHOLDER_DOMAIN and _continues(node, last):
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


def _continues(call: onnx.NodeProto, last: onnx.NodeProto) -> bool:
    return call.op_type == last.op_type and list(call.input) == [*last.input[:-1], *last.output]


def _copied_nodes(part: onnx.GraphProto, inputs: Sequence[str], output: str) -> Iterator[onnx.NodeProto]:
    names = {name: f"{output}/{name}" for node in part.node for name in node.output if name}
    names |= {own.name: name for own, name in zip((*part.input, *part.output), (*inputs, output), strict=True)}
    for node in part.node:
        reads, writes = ([names.get(name, name) for name in own] for own in (node.input, node.output))
        copy = helper.make_node(node.op_type, reads, writes)
        copy.attribute.extend(node.attribute)
        yield copy


def _loop(part: onnx.GraphProto, inputs: Sequence[str], output: str, times: int) -> list[onnx.NodeProto]:
    """One copy, run again and again on its own result. A runtime takes time to load each node."""
    count, step, go_on, again, before, after = (
        f"{output}/{name}" for name in ("count", "step", "go_on", "again", "before", "after")
    )
    shape = [side.dim_value for side in part.output[0].type.tensor_type.shape.dim]
    value = helper.make_tensor_value_info
    body = helper.make_graph(
        [helper.make_node("Identity", [go_on], [again]), *_copied_nodes(part, [*inputs[:-1], before], after)],
        f"{output}/body",
        [
            value(step, TensorProto.INT64, []),
            value(go_on, TensorProto.BOOL, []),
            value(before, TensorProto.FLOAT, shape),
        ],
        [value(again, TensorProto.BOOL, []), value(after, TensorProto.FLOAT, shape)],
    )
    return [
        helper.make_node("Constant", [], [count], value_int=times),
        helper.make_node("Loop", [count, "", inputs[-1]], [output], body=body),
    ]
