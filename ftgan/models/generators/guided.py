"""The generator that repaints a whole picture from its warp, background and all."""

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.frames import Frame
from alignment.geometry.maps import constant, per_picture, pixel_grid, ramp, sample
from alignment.geometry.oval import FACE_OVAL
from alignment.head.far_side import fill_hidden
from ftgan.models.generators.trunk import Trunk, layout_maps

LAYOUT_CELLS = 20
# How far a steering value of 1 moves the warp, in eye-to-mouth units.
FLOW_UNIT = 1 / 11
# Towards profile, a band down the middle of the face is seen edge on, and this much less of it is kept.
_EDGE_ON_DEGREES, _EDGE_ON_BAND, _EDGE_ON_LOSS = (45, 75), 3 / 11, 0.8


def source_shares(logits: Tensor) -> Tensor:
    """(n, 3, h, w): how much of each pixel is the warp's, the crop's and paint. It starts by trusting the warp."""
    return (2 * logits + constant([2, 0, 0], logits.device).view(3, 1, 1)).softmax(1)


class GuidedGenerator(Trunk):
    """Corrects the warp with a smooth flow, then blends it with the crop and with pixels of its own."""

    def __init__(self, channels: int, blocks: int, kept: float) -> None:
        super().__init__(channels, blocks, steering=3, outputs=9, layout_cells=LAYOUT_CELLS)
        self.kept = kept

    def forward(self, frame: Frame, crop: Tensor, warp: Tensor, hidden: Tensor, yaw: Tensor) -> Tensor:
        pixels = pixel_grid(frame.width_px, frame.height_px, crop.device)
        side = pixels[..., 0] / frame.width_px * 2 - 1
        features = self.encode(crop, warp, hidden, yaw, side, layout_maps(self.layout, frame))
        flow, more_hidden = F.interpolate(self.steer(features).float(), frame.size, mode="bilinear").split(2, dim=1)
        filled = fill_hidden(warp, (hidden * (1 + more_hidden)).clamp(0, 1))
        moved = sample(filled, pixels + FLOW_UNIT * frame.unit_px * flow.permute(0, 2, 3, 1), "bicubic")
        # What is behind the back of the head is borrowed from in front of the face.
        surroundings = fill_hidden(crop, hidden.flip(3))
        logits, residual, paint = self.decode(features, moved, surroundings).split(3, dim=1)
        from_warp, from_crop, from_paint = source_shares(logits).split(1, dim=1)
        made = from_warp * (moved + residual / 4) + from_crop * surroundings + from_paint * (paint + 1) / 2
        return self._keep(frame, made, moved, per_picture(yaw)) if self.kept else made

    def _keep(self, frame: Frame, made: Tensor, moved: Tensor, yaw: Tensor) -> Tensor:
        """Left to itself, it paints over whatever its few training people lacked, such as a beard or spectacles."""
        middle = (-((frame.unit_grid(made.device)[..., 0] / _EDGE_ON_BAND) ** 2)).exp()
        face = ramp(FACE_OVAL.radius(frame, made.device), zero=1.1, one=0.8)
        face = face * (1 - _EDGE_ON_LOSS * ramp(yaw, *_EDGE_ON_DEGREES) * middle)
        # The broad shading stays the generator's.
        made_light, moved_light = (_broad(picture.clamp(min=0) * face) + 0.01 for picture in (made, moved))
        # Training varies the share without telling the network, so that paint can't cancel it.
        share = self.kept * 2 * torch.rand_like(yaw) if self.training else self.kept
        return torch.lerp(made, moved * (made_light / moved_light), (face * share).clamp(max=1))


def _broad(pictures: Tensor) -> Tensor:
    return F.interpolate(F.avg_pool2d(F.avg_pool2d(pictures, 8), 5, 1, 2), pictures.shape[2:], mode="bilinear")
