"""The top of a head that is seen from the front, and its colours. Lengths are in eye-to-mouth units."""

import torch
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.maps import constant, ramp
from alignment.geometry.oval import Oval

# The face up to the hairline is squarer than an oval. It has this half width, and this height above the face's centre.
_HAIRLINE_SIZE, _HAIRLINE_SQUARENESS = (0.98, 1.5), 4
# By the radius of that shape, and by height: where a share is 0, and where it is 1.
_HAIRLINE_RADIUS, _ABOVE_THE_EARS, _ABOVE_THE_BROWS = (0.86, 1.1), (-0.35, -0.65), (-0.75, -1.1)
# A round head is lightest here, and is darker by this share at a radius of 1.
_HIGHLIGHT, _DARKER_AT_THE_SIDES = Oval(torch.tensor([[0.0, -1.3]]), torch.tensor([[1.3, 1.2]])), 0.35
# On the near side of a face that looks left, which a warp shows at any yaw.
_ABOVE_THE_EAR = Oval(torch.tensor([[1.08, -0.95]]), torch.tensor([[0.17, 0.4]]))
_FOREHEAD = Oval(torch.tensor([[0.4, -1.0]]), torch.tensor([[0.25, 0.14]]))
# What the photo cuts off counts this little. It only decides if all is cut off.
_CUT_OFF_WEIGHT = 0.005


def scalp(frame: Frame, device: torch.device) -> Tensor:
    """(1, 1, h, w): 1 above the hairline and the ears."""
    places = frame.unit_grid(device)[None, None]
    radius = ((places / constant(_HAIRLINE_SIZE, device)) ** _HAIRLINE_SQUARENESS).sum(-1) ** (1 / _HAIRLINE_SQUARENESS)
    return ramp(radius, *_HAIRLINE_RADIUS) * ramp(places[..., 1], *_ABOVE_THE_EARS)


def top_of_the_head(frame: Frame, device: torch.device) -> Tensor:
    """The same, with the forehead."""
    return torch.maximum(scalp(frame, device), ramp(frame.unit_grid(device)[..., 1], *_ABOVE_THE_BROWS))


def own_colours(frame: Frame, warps: Tensor, hidden: Tensor) -> Tensor:
    """(n, 3, h, w), for warps of faces that look left: the hair's colour on the scalp, and the forehead's below it."""
    forehead, hair = (_mean_colour(frame, warps, hidden, part) for part in (_FOREHEAD, _ABOVE_THE_EAR))
    shading = 1.08 - _DARKER_AT_THE_SIDES * _HIGHLIGHT.radius(frame, warps.device).clamp(max=1) ** 2
    return (forehead + scalp(frame, warps.device) * (hair - forehead)) * shading


def _mean_colour(frame: Frame, warps: Tensor, hidden: Tensor, part: Oval) -> Tensor:
    weights = (part.radius(frame, warps.device) < 1) * (1 + _CUT_OFF_WEIGHT - hidden)
    return (warps * weights).sum((2, 3), keepdim=True) / weights.sum((2, 3), keepdim=True)
