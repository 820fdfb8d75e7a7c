"""The frames that pictures are cut to."""

from dataclasses import dataclass

import torch
from torch import Tensor

from alignment.geometry.boxes import WIDTH_IN_EYE_MOUTH, rotate
from alignment.geometry.maps import constant, pixel_grid, sample

# A picture of the whole head is this many times as wide as one of the face.
HEAD_SCALE = 1.4


@dataclass(frozen=True)
class Frame:
    """A picture centred on a box and upright with it, `span` box widths across."""

    width_px: int
    height_px: int
    span: float

    @property
    def size(self) -> torch.Size:
        """Height and width, as a tensor's shape has them."""
        return torch.Size((self.height_px, self.width_px))

    @property
    def unit_px(self) -> float:
        """The eye-to-mouth distance of a face whose true box this was cut around."""
        return self.width_px / self.span / WIDTH_IN_EYE_MOUTH

    def to_units(self, points: Tensor) -> Tensor:
        """Points (..., 2) of this frame in eye-to-mouth units from its centre, which are the same in every frame."""
        return (points - self._centre(points)) / self.unit_px

    def from_units(self, points: Tensor) -> Tensor:
        """The inverse of `to_units`."""
        return points * self.unit_px + self._centre(points)

    def unit_grid(self, device: torch.device | None = None) -> Tensor:
        """Every pixel's place in those units, (h, w, 2)."""
        return self.to_units(pixel_grid(self.width_px, self.height_px, device))

    def to_source(self, points: Tensor, boxes: Tensor) -> Tensor:
        """Carry points (n, k, 2) from this frame to the picture that the boxes (n, 4) lie in."""
        centred = (points - self._centre(points)) * self._step(boxes)
        return rotate(centred, boxes[:, 3:]) + boxes[:, None, :2]

    def from_source(self, points: Tensor, boxes: Tensor) -> Tensor:
        """The inverse of `to_source`."""
        upright = rotate(points - boxes[:, None, :2], -boxes[:, 3:])
        return upright / self._step(boxes) + self._centre(points)

    def box_to_source(self, inner: Tensor, boxes: Tensor) -> Tensor:
        """As `to_source`, for boxes (n, 4) in this frame."""
        centre = self.to_source(inner[:, None, :2], boxes)[:, 0]
        return torch.column_stack([centre, inner[:, 2] * self._step(boxes).flatten(), inner[:, 3] + boxes[:, 3]])

    def box_from_source(self, outer: Tensor, boxes: Tensor) -> Tensor:
        """The inverse of `box_to_source`."""
        centre = self.from_source(outer[:, None, :2], boxes)[:, 0]
        return torch.column_stack([centre, outer[:, 2] / self._step(boxes).flatten(), outer[:, 3] - boxes[:, 3]])

    def grid(self, boxes: Tensor) -> Tensor:
        """Where each of this frame's pixels lies, (n, h, w, 2), in the picture that the boxes (n, 4) lie in."""
        sides = zip((self.width_px, self.height_px), self._centre(boxes), strict=True)
        xs, ys = (torch.arange(side, device=boxes.device) - centre for side, centre in sides)
        axes = rotate(constant([[1, 0], [0, 1]], boxes.device) * self._step(boxes), boxes[:, 3:])
        across, down = axes[..., None, None].unbind(1)
        return (boxes[:, :2, None, None] + across * xs + down * ys[:, None]).permute(0, 2, 3, 1)

    def crop(self, pictures: Tensor, boxes: Tensor, mode: str = "bilinear") -> Tensor:
        """Cut one box from each picture. Nothing is smoothed: pool pictures that are much finer than the frame."""
        return sample(pictures, self.grid(boxes), mode)

    def corners(self) -> Tensor:
        """(2, 2): its first pixel and its last."""
        return constant([[0.0, 0.0], [self.width_px - 1, self.height_px - 1]])

    def with_size(self, height_px: int, width_px: int) -> "Frame":
        """A frame that shows more or less around the same face, at the same scale."""
        return Frame(width_px, height_px, self.span * (width_px / self.width_px))

    def resized(self, width_px: int) -> "Frame":
        """A frame that shows the same, in more pixels or fewer."""
        return Frame(width_px, round(self.height_px * width_px / self.width_px), self.span)

    def with_whole_head(self) -> "Frame":
        """A frame around a portrait's that also holds the hair and the neck."""
        return self.with_size(*(round(side * HEAD_SCALE) for side in self.size))

    def centre_box(self) -> Tensor:
        """The box (1, 4) that this frame was cut around, in the frame's own pixels."""
        return constant([[(self.width_px - 1) / 2, (self.height_px - 1) / 2, self.width_px / self.span, 0.0]])

    def _centre(self, like: Tensor) -> Tensor:
        return constant([self.width_px - 1, self.height_px - 1], like.device) / 2

    def _step(self, boxes: Tensor) -> Tensor:
        return boxes[:, None, 2:3] * (self.span / self.width_px)


def square_frame(side_px: int, unit_px: float) -> Frame:
    """A frame in which the eyes lie `unit_px` above the mouth."""
    return Frame(side_px, side_px, side_px / unit_px / WIDTH_IN_EYE_MOUTH)


# Its coordinates are eye-to-mouth units from the box's centre.
UNITS = square_frame(1, 1)
# Each face is cut from its photo once, to a CANVAS; every later stage reads that.
CANVAS = Frame(320, 320, 2.6)
# The output picture, unless a generator or a caller brings another frame.
PORTRAIT = square_frame(160, 44)
