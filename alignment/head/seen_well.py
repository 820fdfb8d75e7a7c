"""The parts of a turned head that a warp can bring to the front without paint. Lengths are in eye-to-mouth units."""

import torch
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.maps import per_picture, ramp
from alignment.geometry.oval import FACE_OVAL, Oval

# Each pair is where a share is 0, and where it is 1. The head ends by the face oval's radius, and at the chin.
_HEAD_RADIUS, _ABOVE_CHIN = (1.5, 1.1), (1.3, 1.0)
# First the eyes come to be seen from the side.
_EYES_DEGREES, _EYE_RADIUS = (30, 50), (1.2, 0.8)
_EYE = Oval(torch.tensor([[0.48, -0.42]]), torch.tensor([[0.33, 0.2]]))
# Then the brows and the middle of the face are seen edge on.
_EDGE_ON_DEGREES, _MIDDLE_HALF_WIDTH = (45, 75), 0.25
_ABOVE_CHEEKS, _BELOW_FOREHEAD = (-0.15, -0.35), (-1.1, -0.8)


def seen_well(frame: Frame, yaws: Tensor) -> Tensor:
    """(n, 1, h, w): 1 on those parts and their mirror images, for heads that are turned by `yaws` (n,) degrees."""
    (x, y), turn = frame.unit_grid(yaws.device).unbind(-1), per_picture(yaws.abs())
    head = ramp(FACE_OVAL.radius(frame, yaws.device), *_HEAD_RADIUS) * ramp(y, *_ABOVE_CHIN)
    eye = ramp(_EYE.radius(frame, yaws.device), *_EYE_RADIUS)
    brows, middle = ramp(y, *_ABOVE_CHEEKS) * ramp(y, *_BELOW_FOREHEAD), (-(x / _MIDDLE_HALF_WIDTH).square()).exp()
    side_on, edge_on = ramp(turn, *_EYES_DEGREES), ramp(turn, *_EDGE_ON_DEGREES)
    return head * (1 - side_on * (eye + eye.flip(3))) * (1 - edge_on * brows) * (1 - edge_on * middle)
