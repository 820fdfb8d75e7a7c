"""What the keypoint networks share: each reads a crop around a face's box, and gives points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from alignment.geometry import layouts
from alignment.geometry.boxes import true_box
from alignment.geometry.frames import Frame


@dataclass(frozen=True)
class KeypointArchitecture:
    size_px: PositiveInt = 128
    """The crop's height."""
    span: PositiveFloat = 1.7
    """The crop's height, in box widths."""
    channels: PositiveInt = 64
    """The width of the hourglass's way up."""
    design: Literal["hourglass", "nose", "five-layer", "resnet18"] = "hourglass"
    points: PositiveInt = layouts.COUNT


class KeypointNetwork(nn.Module):
    frame: Frame
    count = layouts.COUNT
    """How many points it gives."""

    @property
    def layout(self) -> layouts.Layout:
        return layouts.Layout.with_count(self.count)

    def read(self, crops: Tensor) -> Tensor:
        """Crops in `frame` to points (n, k, 2) in their pixels."""
        return self(crops)

    def points(self, pictures: Tensor, boxes: Tensor, runner: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """Points (n, k, 2) of one aligned box in each picture, in that picture's pixels. Differentiable.

        A `runner` stands in for `read`.
        """
        return self.frame.to_source((runner or self.read)(self.frame.crop(pictures, boxes)), boxes)

    @torch.no_grad()
    def locate(self, pictures: Tensor, boxes: Tensor, runner: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """For 68 points: as `points`, averaged with a second look, in a mirror, from the truer box that they give."""
        first = self.points(pictures, boxes, runner)
        boxes = true_box(first)
        mirrored = (runner or self.read)(self.frame.crop(pictures, boxes).flip(3))
        return (first + self.frame.to_source(layouts.mirror(mirrored, self.frame.width_px), boxes)) / 2
