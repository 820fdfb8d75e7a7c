"""What the keypoint networks share: each reads a crop around a face's box, and gives points."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from alignment.geometry import layouts as keypoints
from alignment.geometry.boxes import Frame, true_box


@dataclass(frozen=True)
class KeypointArchitecture:
    size_px: int = 128
    """The crop's height."""
    span: float = 1.7
    """The crop's height, in box widths."""
    channels: int = 64
    """The width of the hourglass's way up."""
    design: str = "hourglass"
    points: int = keypoints.COUNT


class KeypointNetwork(nn.Module):
    frame: Frame
    count = keypoints.COUNT
    """How many points it gives."""

    def read(self, crops: Tensor) -> Tensor:
        """Crops in `frame` to points (n, k, 2) in their pixels."""
        return self(crops)

    def points(self, pictures: Tensor, boxes: Tensor) -> Tensor:
        """Points (n, k, 2) of one aligned box in each picture, in that picture's pixels. Differentiable."""
        return self.frame.to_source(self.read(self.frame.crop(pictures, boxes)), boxes)

    @torch.no_grad()
    def locate(self, pictures: Tensor, boxes: Tensor) -> Tensor:
        """For 68 points: as `points`, averaged with a second look, in a mirror, from the truer box that they give."""
        first = self.points(pictures, boxes)
        boxes = true_box(first)
        mirrored = self.read(self.frame.crop(pictures, boxes).flip(3))
        return (first + self.frame.to_source(keypoints.mirror(mirrored, self.frame.width_px), boxes)) / 2
