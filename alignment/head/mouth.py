"""At profile, an open mouth shows the background, which a warp would spread over the teeth and the lips."""

import torch
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.maps import per_picture, ramp
from alignment.geometry.oval import Oval

# In eye-to-mouth units: the lips at their widest, and the skin of the cheeks beside the nose.
_MOUTH = Oval(torch.tensor([[0, 0.64]]), torch.tensor([[0.5, 0.36]]))
_CHEEK = Oval(torch.tensor([[0.55, 0.15]]), torch.tensor([[0.2, 0.25]]))
# By the mouth's radius and by yaw: where the change is 0, and where it is whole.
_MOUTH_RADIUS, _SEEN_THROUGH_DEGREES = (1.2, 0.9), (40, 55)
# In white light, skin has about this much green and blue for each part of red, or less.
_SKIN_TO_RED = 0.8


def without_cold_mouths(frame: Frame, warps: Tensor, yaws: Tensor) -> Tensor:
    """Warps (n, 3, h, w) whose mouths are no greener and no bluer than white teeth in the light on the near cheek."""
    cheek = (_CHEEK.radius(frame, warps.device) < 1).float()
    near_cheek = torch.where(per_picture(yaws > 0), cheek, cheek.flip(3))
    skin = (warps * near_cheek).sum((2, 3), keepdim=True) + 1e-3
    white = (skin / skin[:, :1] / _SKIN_TO_RED).clamp(min=1)
    warm = torch.minimum(warps, warps[:, :1] * white)
    shares = ramp(_MOUTH.radius(frame, warps.device), *_MOUTH_RADIUS)
    return torch.lerp(warps, warm, shares * per_picture(ramp(yaws.abs(), *_SEEN_THROUGH_DEGREES)))
