"""Drawing a triangle mesh with a depth buffer."""

import torch
import torch.nn.functional as F
from torch import Tensor


def rasterize(vertices: Tensor, triangles: Tensor, values: Tensor, size: torch.Size) -> tuple[Tensor, Tensor]:
    """The pixels (k,) that a mesh covers, numbered row by row, and its nearest surface's `values` (k, c) at each.

    `vertices` (v, 3) are pixels and a depth, and `values` (v, c) is what each carries. Only the `triangles` (t, 3)
    that run anticlockwise on screen are drawn.
    """
    height, width = size
    a, b, c = (vertices.index_select(0, corner).T.contiguous() for corner in triangles.T)
    to_b, to_c = b - a, c - a
    areas = to_b[0] * to_c[1] - to_b[1] * to_c[0]
    first = torch.minimum(torch.minimum(a, b), c)[:2].ceil().clamp(min=0)
    last = torch.maximum(torch.maximum(a, b), c)[:2].floor().minimum(a.new_tensor([[width - 1], [height - 1]]))
    columns, rows = (last - first + 1).clamp(min=0)
    counts = (columns * rows).long() * (areas < -1e-6)

    # Try every pixel of each triangle's bounding box.
    triangle = torch.repeat_interleave(counts)
    number = torch.arange(len(triangle), device=triangle.device) - (counts.cumsum(0) - counts).index_select(0, triangle)
    facts = *first, columns, *a, *(to_b[:2] / areas), *(to_c[:2] / areas), to_b[2], to_c[2]
    left, top, across, ax, ay, az, bx, by, cx, cy, bz, cz = (fact.index_select(0, triangle) for fact in facts)
    row = ((number + 0.5) / across).floor()
    x, y = left + number - row * across, top + row
    of_b, of_c = (x - ax) * cy - (y - ay) * cx, (y - ay) * bx - (x - ax) * by
    inside = (torch.minimum(torch.minimum(of_b, of_c), 1 - of_b - of_c) >= -1e-4).nonzero()[:, 0]

    pixels, depths = (y * width + x).long()[inside], (az + of_b * bz + of_c * cz)[inside]
    nearest = depths.new_full((height * width,), torch.inf).scatter_reduce(0, pixels, depths, "amin")
    # Two triangles can tie on their shared edge, so the later one is taken.
    candidates = torch.where(depths == nearest[pixels], inside, -1)
    winners = inside.new_full((height * width,), -1).scatter_reduce(0, pixels, candidates, "amax")
    covered = (winners >= 0).nonzero()[:, 0]
    of_b, of_c, triangle = (each[winners[covered]] for each in (of_b, of_c, triangle))
    weights = torch.stack([1 - of_b - of_c, of_b, of_c], 1)
    return covered, F.embedding_bag(triangles.index_select(0, triangle), values, per_sample_weights=weights, mode="sum")
