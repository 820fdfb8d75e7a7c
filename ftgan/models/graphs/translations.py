"""ONNX for the operators that torch's exporter lacks, or translates badly."""

from collections.abc import Callable
from typing import Any

import torch
from onnxscript import FLOAT, INT64, opset18, script

# The exporter translates to this operator set, and converts from there. Its types don't cover plain Python values.
op: Any = opset18


def _split(tensor: Any, size: int, dim: int = 0) -> list[Any]:
    """The exporter's own translation is a sequence, whose items lose their shapes and so can't be simplified."""
    return [op.Slice(tensor, [start], [start + size], [dim]) for start in range(0, tensor.shape[dim], size)]


@script()
def _gauss_jordan(rows: FLOAT, identity: FLOAT, size: INT64) -> FLOAT:
    for k in range(size):  # type: ignore[call-overload]
        place = op.Unsqueeze(k, [0])
        pivot_row = op.Gather(rows, place, axis=-2)
        column = op.Gather(rows, place, axis=-1) - op.Gather(identity, place, axis=-1)
        rows = rows - column * (pivot_row / op.Gather(pivot_row, place, axis=-1))
    return rows


def _solve(matrices: Any, right_sides: Any, left: bool = True, check_errors: bool = False) -> list[Any]:
    """`linalg.solve_ex`, for a batch of matrices and one of right sides. The matrices must be positive definite."""
    size, width = right_sides.shape[-2:]
    identity = op.EyeLike(op.ConstantOfShape([size, size]))
    rows = op.Concat(op.Expand(matrices, [*right_sides.shape[:-1], size]), right_sides, axis=-1)
    reduced = _gauss_jordan(rows, identity, op.Constant(value_int=size))
    solution = op.Reshape(op.Slice(reduced, [size], [size + width], [-1]), list(right_sides.shape))
    return [solution, op.Constant(value_int=0)]


TRANSLATIONS: dict[Callable, Callable] = {
    torch.ops.aten.split.Tensor: _split,
    torch.ops.aten.linalg_solve_ex.default: _solve,
}
