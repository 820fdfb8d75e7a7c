"""FAN (Bulat and Tzimiropoulos, 2017) as a keypoint network. Importing this needs face-alignment."""

import torch
import torch.nn.functional as F
from face_alignment.models import FAN
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.maps import constant
from alignment.keypoints.hourglass import soft_argmax
from alignment.keypoints.network import KeypointNetwork

_SHARPNESS = 20


class _Raised(Frame):
    """As FAN's makers cut it: centred a little above the box, and black beyond the picture."""

    def crop(self, pictures: Tensor, boxes: Tensor, mode: str = "bilinear") -> Tensor:
        return super().crop(F.pad(pictures, [1] * 4), torch.cat([boxes[:, :2] + 1, boxes[:, 2:]], 1), mode)

    def _centre(self, like: Tensor) -> Tensor:
        return super()._centre(like) + constant([0, 0.15 * self.width_px / self.span], like.device)


class Fan(KeypointNetwork):
    """Four stacked hourglasses, without their weights."""

    # About the crop that face-alignment cuts around a detector's box.
    frame = _Raised(256, 256, 2.35)

    def __init__(self) -> None:
        super().__init__()
        self.network = FAN(4)

    def read(self, crops: Tensor) -> Tensor:
        heat = self.network(crops)[-1].float()
        # Its heatmaps are bumps of any height, not logits.
        peaks = heat.detach().abs().amax((2, 3), keepdim=True) + 1e-6
        return soft_argmax(heat / peaks * _SHARPNESS)
