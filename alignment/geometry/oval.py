"""The oval that stands for a face seen from the front, in eye-to-mouth units."""

from dataclasses import dataclass

import torch
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.layouts import JAW
from alignment.geometry.maps import constant, to_device

# How far from the jaw's ends towards the chin the oval's centre lies.
_CENTRE_DOWN_THE_JAW = 0.15


@dataclass(frozen=True)
class Oval:
    centre: Tensor
    """(n, 2)."""
    radii: Tensor
    """(n, 2): across and down."""

    @staticmethod
    def through_jaw(fronts: Tensor) -> "Oval":
        """Each face's own, through the jaw's ends and the chin of frontal keypoints (n, 68, 2)."""
        low, high = fronts[:, JAW].amin(1), fronts[:, JAW].amax(1)
        centre = torch.lerp(low, high, constant([0.5, _CENTRE_DOWN_THE_JAW], fronts.device))
        return Oval(centre, high - centre)

    def radius(self, frame: Frame, device: torch.device) -> Tensor:
        """(n, 1, h, w): 0 at the centre, and 1 on the outline."""
        centre, radii = (to_device(values, device)[:, None, None] for values in (self.centre, self.radii))
        return ((frame.unit_grid(device) - centre) / radii).square().sum(-1).sqrt()[:, None]


# The average face's, from brow to chin.
FACE_OVAL = Oval(torch.tensor([[0, 0.17045]]), torch.tensor([[1.02273, 1.22727]]))
