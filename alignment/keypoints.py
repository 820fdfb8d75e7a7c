"""The iBUG 68-point layout. "Left" and "right" are the image's, on a face seen from the front."""

from torch import Tensor

COUNT = 68
JAW = slice(0, 17)
LEFT_EYE = slice(36, 42)
RIGHT_EYE = slice(42, 48)
EYES = slice(36, 48)
MOUTH = slice(48, 68)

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


def mean_error(found: Tensor, true: Tensor) -> Tensor:
    """Mean distance for each face (...,), as a share of its size: the root of the true points' box area."""
    size = (true.amax(-2) - true.amin(-2)).prod(-1).sqrt()
    return (found - true).norm(dim=-1).mean(-1) / size
