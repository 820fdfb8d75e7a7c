"""Keypoint layouts, chiefly iBUG's 68 points. "Left" and "right" are the image's, on a face seen from the front."""

from dataclasses import dataclass

import torch
from torch import Tensor

COUNT = 68
JAW = slice(0, 17)
LEFT_EYE = slice(36, 42)
RIGHT_EYE = slice(42, 48)
EYES = slice(36, 48)
MOUTH = slice(48, 68)
CHIN, NOSE_BRIDGE, NOSE_TIP, NOSE_BASE = 8, 27, 30, 33


@dataclass(frozen=True)
class Layout:
    """What is known of a set of labels' points."""

    count: int
    eyes_and_mouth: tuple[slice, slice] | None = None
    nose: int | None = None
    """Which of its points marks the nose."""
    nose_in_ibug: int = NOSE_TIP
    """Which of iBUG's points that is."""

    @staticmethod
    def with_count(count: int) -> "Layout":
        """No label file names its layout, so it is told from the number of points, once, on reading."""
        return next((layout for layout in _KNOWN if layout.count == count), Layout(count))

    def nose_shared_with(self, other: "Layout") -> tuple[int, int] | None:
        """The number of one point of the nose in this layout and in the other. A single point fits any."""
        if self.nose is None or other.nose is None:
            return None
        if self.nose_in_ibug == other.nose_in_ibug or NOSE_ALONE in (self, other):
            return self.nose, other.nose
        if self == IBUG:
            return other.nose_in_ibug, other.nose
        return (self.nose, self.nose_in_ibug) if other == IBUG else None


IBUG = Layout(COUNT, (EYES, MOUTH), NOSE_TIP)
BIOID = Layout(20, (slice(0, 2), slice(2, 4)), 14)
IMM = Layout(58, (slice(13, 29), slice(39, 47)), 52, NOSE_BASE)
LONDON_TEMPLATE = Layout(189, (slice(0, 2), slice(87, 94, 6)))
NOSE_ALONE = Layout(1, nose=0)
_KNOWN = (IBUG, BIOID, IMM, LONDON_TEMPLATE, NOSE_ALONE)

# MIRRORED[i] is the point that takes i's place when the picture is flipped.
MIRRORED = [
    *range(16, -1, -1),
    *range(26, 16, -1),
    *range(27, 31),
    *range(35, 30, -1),
    *(45, 44, 43, 42, 47, 46),
    *(39, 38, 37, 36, 41, 40),
    *range(54, 47, -1),
    *range(59, 54, -1),
    *range(64, 59, -1),
    *range(67, 64, -1),
]


def mirror(keypoints: Tensor, width_px: int) -> Tensor:
    """Keypoints (..., 68, 2) of the same picture flipped left to right."""
    x, y = keypoints[..., MIRRORED, :].unbind(-1)
    return torch.stack([width_px - 1 - x, y], -1)


def face_size(keypoints: Tensor) -> Tensor:
    """The root of the area of the box around points (..., k, 2)."""
    return (keypoints.amax(-2) - keypoints.amin(-2)).prod(-1).sqrt()


def mean_error(found: Tensor, true: Tensor) -> Tensor:
    """Mean distance for each face (...,), as a share of its size."""
    return (found - true).norm(dim=-1).mean(-1) / face_size(true)
