"""What ftgan asks of a recogniser."""

from typing import Protocol, runtime_checkable

import numpy as np
from PIL import Image

# x, y, width and height, in the picture's pixels.
Rectangle = tuple[float, float, float, float]


@runtime_checkable
class Recognizer(Protocol):
    name: str
    stock_threshold: float
    """The distance below which its makers call two faces one person."""

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        """The faces that its own detector finds."""

    def embed(self, picture: Image.Image, face: Rectangle) -> np.ndarray:
        """One face's vector, after its own cropping and scaling."""


def stock_embedding(recognizer: Recognizer, picture: Image.Image) -> np.ndarray | None:
    """The recogniser as its makers ship it: the largest face that it finds, if any."""
    faces = recognizer.detect(picture)
    return recognizer.embed(picture, max(faces, key=lambda face: face[2] * face[3])) if faces else None


def fingerprint(recognizer: Recognizer) -> np.ndarray:
    """Its embedding of a fixed pattern. Two files with the same weights agree on it, however they are stored."""
    y, x = np.mgrid[:160, :160]
    pattern = np.stack([np.sin(x / period + y / 23) * np.cos(y / period) for period in (7, 11, 17)], -1)
    return recognizer.embed(Image.fromarray((127 + 100 * pattern).astype(np.uint8)), (24, 24, 112, 112))


def same_fingerprint(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and bool(np.linalg.norm(a - b) <= 0.02 * np.linalg.norm(a))
