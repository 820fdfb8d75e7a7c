"""A warped face's far half: its own eye, nose and mouth where the photo shows them, and the near half around them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.boxes import PORTRAIT, pixel_grid
from alignment.geometry.layouts import JAW
from alignment.head.mesh import fill_hidden, ramp, visibility

_CELL_PX = 4
# Pixels are mirrored at the first share of the way from the face's middle to its outline, and real at the second.
_FEATURES_REACH = (0.8, 0.55)
# Likewise by how large the photo shows them, against their mirror image.
_CLEAR_VISIBILITY = (0.28, 0.5)
# And by yaw: further round, the nose and the lashes cover the far eye.
_CLEAR_DEGREES = (42, 32)


def complete(warped: Tensor, sources: Tensor, hidden: Tensor, shapes: Tensor, yaws: Tensor) -> Tensor:
    """Fill what is `hidden` in warps (n, 3, 160, 160), given their `to_front` maps and frontal keypoints (n, 68, 2).

    A wholly mirrored face is a stranger's: no one's eyes, nose or light are symmetric.
    """
    pictures = fill_hidden(warped, hidden)
    shares = ramp(yaws.abs(), *_CLEAR_DEGREES).view(-1, 1, 1, 1)
    if len(some := (shares * hidden).flatten(1).any(1).nonzero()[:, 0]):
        far = _far_half(warped[some], sources[some], shapes[some], shares[some])
        pictures[some] = torch.lerp(warped[some], far, hidden[some]).clamp(0, 1)
    return pictures


def _far_half(warped: Tensor, sources: Tensor, shapes: Tensor, shares: Tensor) -> Tensor:
    reach, mirrored = _reach(shapes), warped.flip(3)
    clear = _spread(_blur(ramp(visibility(sources, _CELL_PX), *_CLEAR_VISIBILITY), 1))
    # The mirrored cheek takes on the far side's light, as measured where both sides show.
    skin = ramp(reach, 0.85, 0.7) * clear * clear.flip(3) + 1e-4
    own = _blur(F.avg_pool2d((warped + 0.02) * skin, _CELL_PX), 3, passes=3)
    light = _spread((own / own.flip(3)).clamp(0.5, 2))
    mirrored = mirrored * (1 + (light - 1) * shares * ramp(reach, 1.1, 0.85))
    return torch.lerp(mirrored, warped, shares * clear * ramp(reach, *_FEATURES_REACH))


def _reach(shapes: Tensor) -> Tensor:
    """(n, 1, 160, 160): 0 on the nose, and 1 on an oval through the jaw's ends and the chin."""
    low, high = shapes[:, JAW].amin(1), shapes[:, JAW].amax(1)
    centre = torch.lerp(low, high, shapes.new_tensor([0.5, 0.15]))[:, None, None]
    grid = pixel_grid(PORTRAIT.width_px, PORTRAIT.height_px, shapes.device)
    return ((grid - centre) / (high[:, None, None] - centre)).norm(dim=-1)[:, None]


def _blur(cells: Tensor, radius: int, passes: int = 1) -> Tensor:
    for _ in range(passes):
        cells = F.avg_pool2d(cells, 2 * radius + 1, 1, radius, count_include_pad=False)
    return cells


def _spread(cells: Tensor) -> Tensor:
    return F.interpolate(cells, scale_factor=_CELL_PX, mode="bilinear")
