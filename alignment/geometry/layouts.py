"""Keypoint layouts, chiefly iBUG's 68 points. "Left" and "right" are the image's, on a face seen from the front."""

from torch import Tensor

COUNT = 68
JAW = slice(0, 17)
LEFT_EYE = slice(36, 42)
RIGHT_EYE = slice(42, 48)
EYES = slice(36, 48)
MOUTH = slice(48, 68)

# Other layouts, by their number of points: BioID's, IMM's, and the London Set's templates.
BIOID_COUNT = 20
NOSE_TIP = {COUNT: 30, BIOID_COUNT: 14, 58: 52, 1: 0}
EYES_AND_MOUTH = {
    COUNT: (EYES, MOUTH),
    BIOID_COUNT: (slice(0, 2), slice(2, 4)),
    58: (slice(13, 29), slice(39, 47)),
    189: (slice(0, 2), slice(87, 94, 6)),
}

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
    flipped = keypoints[..., MIRRORED, :]
    flipped[..., 0] = width_px - 1 - flipped[..., 0]
    return flipped


def face_size(keypoints: Tensor) -> Tensor:
    """The root of the area of the box around points (..., k, 2)."""
    return (keypoints.amax(-2) - keypoints.amin(-2)).prod(-1).sqrt()


def mean_error(found: Tensor, true: Tensor) -> Tensor:
    """Mean distance for each face (...,), as a share of its size."""
    return (found - true).norm(dim=-1).mean(-1) / face_size(true)
