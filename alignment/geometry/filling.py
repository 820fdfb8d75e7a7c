"""Filling the unknown parts of pictures softly, from what lies around them."""

import torch
import torch.nn.functional as F
from torch import Tensor

# A cell of the pyramid stands by itself once this share of it is known.
_ENOUGH_KNOWN = 0.5


def fill_softly(pictures: Tensor, known: Tensor) -> Tensor:
    """Pictures (n, c, h, w), kept where `known` (n, 1, h, w) is 1, and a blur of the nearest such pixels where it is 0.

    Where nothing at all is known, the fill is the picture's mean.
    """
    # Each level holds the sum of the known colours, and then their weight.
    pyramid = [F.avg_pool2d(torch.cat([pictures * known, known], 1), 4, ceil_mode=True)]
    while min(pyramid[-1].shape[2:]) > 2:
        pyramid.append(F.avg_pool2d(pyramid[-1], 2, ceil_mode=True))
    total = pyramid[-1].mean((2, 3), keepdim=True)
    fill = (total[:, :-1] + 1e-4 * pictures.mean((2, 3), keepdim=True)) / (total[:, -1:] + 1e-4)
    for level in reversed(pyramid):
        colours, weights = F.avg_pool2d(level, 3, 1, 1, count_include_pad=False).split(pictures.shape[1], 1)
        coarser = F.interpolate(fill, level.shape[2:], mode="bilinear")
        fill = torch.lerp(coarser, colours / (weights + 1e-6), (weights / _ENOUGH_KNOWN).clamp(max=1))
    return torch.lerp(F.interpolate(fill, pictures.shape[2:], mode="bilinear"), pictures, known)


def shrink_mask(masks: Tensor, reach_px: int) -> Tensor:
    """Masks (n, 1, h, w) that are 1 only where everything within about `reach_px` is, with a soft edge."""
    cells = F.avg_pool2d(F.avg_pool2d(masks, reach_px, ceil_mode=True), 3, 1, 1, count_include_pad=False)
    return (5 * F.interpolate(cells, masks.shape[2:], mode="bilinear") - 3.9).clamp(0, 1)
