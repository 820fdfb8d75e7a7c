"""A warped face's far half: how much of it the photo hides, and filling that from the near half.

A sampling grid (n, h, w, 2) says where in the photo each pixel of a warp comes from.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.maps import per_picture, ramp
from alignment.geometry.oval import Oval

# The far half starts to be hidden at the first yaw, and is wholly hidden from the second.
MIRROR_DEGREES = (20.0, 27.0)
# Before that, a place is hidden by how large the photo shows it, against its mirror image.
_SQUEEZED_VISIBILITY = (0.3, 0.1)
# In eye-to-mouth units: half the width of the seam between the halves, and the cells that areas are averaged over.
_SEAM, _COARSE_CELL, _FINE_CELL = 0.04517, 2 / 11, 1 / 11
# The far features are mirrored at the first of each pair, and real at the second: by the oval's radius, by
# visibility, and by yaw, since further round the nose and the lashes cover the far eye.
_FEATURES_RADIUS, _CLEAR_VISIBILITY, _CLEAR_DEGREES = (0.8, 0.55), (0.28, 0.5), (42, 32)
# By the oval's radius: where the light is measured, and where it is applied.
_SKIN_RADIUS, _RELIT_RADIUS = (0.85, 0.7), (1.1, 0.85)


class Turn(NamedTuple):
    """How some warps were made."""

    frame: Frame
    sampling_grids: Tensor
    fronts: Tensor
    """(n, 68, 2), in eye-to-mouth units."""
    yaws: Tensor


def hidden_side(
    frame: Frame,
    sampling_grids: Tensor,
    yaws: Tensor,
    degrees: tuple[float, float] = MIRROR_DEGREES,
) -> Tensor:
    """(n, 1, h, w): 1 where a warp has nothing true to show. Over `degrees`, that grows to the whole far half."""
    areas = _spread(_cells(_areas(sampling_grids), frame, _COARSE_CELL), frame)
    squeezed = ramp(_visibility(areas), *_SQUEEZED_VISIBILITY)
    towards_near_side = frame.unit_grid(sampling_grids.device)[..., 0] * per_picture(yaws.sign())
    return ramp(towards_near_side, _SEAM, -_SEAM) * torch.maximum(per_picture(ramp(yaws.abs(), *degrees)), squeezed)


def fill_hidden(warps: Tensor, hidden: Tensor, turn: Turn | None = None) -> Tensor:
    """Fill what is `hidden` in warps (n, c, h, w) with its mirror image.

    A wholly mirrored face is a stranger's: no one's eyes, nose or light are symmetric. Given the `turn`, those stay
    real while the photo shows them.
    """
    far_halves = warps.flip(3)
    if turn is not None:
        real_shares = per_picture(ramp(turn.yaws.abs(), *_CLEAR_DEGREES))
        some = (real_shares * hidden).flatten(1).any(1).nonzero()[:, 0]
        if len(some):
            part = Turn(turn.frame, turn.sampling_grids[some], turn.fronts[some], turn.yaws[some])
            far_halves[some] = _with_real_features(warps[some], part, real_shares[some])
    # In an ONNX graph, `torch.lerp` takes several times as long.
    return warps + hidden.to(warps.dtype) * (far_halves - warps)


def _with_real_features(warps: Tensor, turn: Turn, real_shares: Tensor) -> Tensor:
    frame = turn.frame
    radius = Oval.through_jaw(turn.fronts).radius(frame, warps.device)
    visibility = _visibility(_cells(_areas(turn.sampling_grids), frame, _FINE_CELL))
    clear = _spread(_blur(ramp(visibility, *_CLEAR_VISIBILITY), 1), frame)
    # The mirrored cheek takes on the far side's light, as measured where both sides show.
    skin = ramp(radius, *_SKIN_RADIUS) * clear * clear.flip(3) + 1e-4
    light = _blur(_cells((warps + 0.02) * skin, frame, _FINE_CELL), 3, passes=3)
    gain = _spread((light / light.flip(3)).clamp(0.5, 2), frame)
    mirrored = warps.flip(3) * (1 + (gain - 1) * real_shares * ramp(radius, *_RELIT_RADIUS))
    return torch.lerp(mirrored, warps, real_shares * clear * ramp(radius, *_FEATURES_RADIUS))


def _areas(sampling_grids: Tensor) -> Tensor:
    """(n, 1, h, w): the photo's area behind each pixel. It falls to zero at the outline, and below zero behind it."""
    across, down = (torch.gradient(sampling_grids, dim=axis)[0] for axis in (2, 1))
    return (across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0])[:, None]


def _visibility(areas: Tensor) -> Tensor:
    return areas / areas.flip(3).clamp(min=1e-3)


def _cells(maps: Tensor, frame: Frame, cell_units: float) -> Tensor:
    rows, columns = (round(side / frame.unit_px / cell_units) for side in frame.size)
    return F.adaptive_avg_pool2d(maps, (rows, columns))


def _spread(cells: Tensor, frame: Frame) -> Tensor:
    return F.interpolate(cells, frame.size, mode="bilinear")


def _blur(cells: Tensor, radius: int, passes: int = 1) -> Tensor:
    for _ in range(passes):
        cells = F.avg_pool2d(cells, 2 * radius + 1, 1, radius, count_include_pad=False)
    return cells
