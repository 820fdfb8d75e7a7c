"""Knowing a recogniser's weights by what they do. Two files with the same weights agree, however they are stored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

# Calibrations store fingerprints, so nothing here may change.
PATTERN_FACE = (24, 24, 112, 112)
_SIDE_PX = 160
_TOLERANCE = 0.02
_SHORT_LENGTH = 6


def pattern(side_px: int) -> np.ndarray:
    """(side, side, 3) in −1..1."""
    y, x = np.mgrid[:side_px, :side_px]
    return np.stack([np.sin(x / period + y / 23) * np.cos(y / period) for period in (7, 11, 17)], -1)


def pattern_picture() -> Image.Image:
    return Image.fromarray((127 + 100 * pattern(_SIDE_PX)).astype(np.uint8))


def pattern_keypoints() -> np.ndarray:
    """(68, 2): a spiral within the pattern's face, for a recogniser that needs keypoints."""
    radii, angles = np.linspace(50, 20, 68), np.arange(68) * 0.6
    return _SIDE_PX / 2 + radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)


@dataclass(frozen=True)
class Signature:
    """A recogniser's name and fingerprint, as a model or a calibration records them."""

    name: str
    fingerprint: list[float]

    @cached_property
    def short_fingerprint(self) -> tuple[float, ...]:
        """A few sums over it, which are enough to tell two recognisers apart."""
        return tuple(round(float(part.sum()), 5) for part in np.array_split(self.fingerprint, _SHORT_LENGTH))

    def matches(self, other: "Signature") -> bool:
        return same_fingerprint(self.fingerprint, other.fingerprint)


def same_fingerprint(first: ArrayLike, second: ArrayLike) -> bool:
    a, b = np.asarray(first), np.asarray(second)
    return a.shape == b.shape and bool(np.linalg.norm(a - b) <= _TOLERANCE * np.linalg.norm(a))
