"""Knowing a recogniser's weights by what they do. Two files with the same weights agree, however they are stored."""

import numpy as np
from PIL import Image

from recognition.interface import Recognizer, Trained

# Calibrations store fingerprints, so nothing here may change.
_SIDE_PX = 160
_FACE = (24, 24, 112, 112)
_TOLERANCE = 0.02


def fingerprint(recognizer: Recognizer) -> np.ndarray:
    """Its embedding of a fixed pattern. A trained one gets it unaligned, so that no other model plays a part."""
    if isinstance(recognizer, Trained):
        return recognizer.embed_aligned(_pattern(recognizer.side_px) / 2 + 0.5)
    return recognizer.embed(Image.fromarray((127 + 100 * _pattern(_SIDE_PX)).astype(np.uint8)), _FACE)


def same_fingerprint(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and bool(np.linalg.norm(a - b) <= _TOLERANCE * np.linalg.norm(a))


def _pattern(side_px: int) -> np.ndarray:
    """(side, side, 3) in −1..1."""
    y, x = np.mgrid[:side_px, :side_px]
    return np.stack([np.sin(x / period + y / 23) * np.cos(y / period) for period in (7, 11, 17)], -1)
