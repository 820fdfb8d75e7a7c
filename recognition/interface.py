"""What ftgan asks of a recogniser."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from PIL import Image

from recognition.search import Metric, distances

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


class Stock(ABC):
    """What FaceNet and Dlib have besides. They take a face from any detector's box, and threads may share them."""

    @abstractmethod
    def embed_each(self, pictures: Sequence[Image.Image], faces: Sequence[Rectangle]) -> list[np.ndarray]:
        """The vector of one face in each picture."""

    def embed(self, picture: Image.Image, face: Rectangle) -> np.ndarray:
        return self.embed_each([picture], [face])[0]


class Trained(ABC):
    """What a recogniser that ftgan trained has besides."""

    people: frozenset[str]
    """Whom it was trained on."""
    threshold_people: frozenset[str]
    """Who set its thresholds."""
    side_px: int
    """Of the aligned faces that its network takes."""

    @abstractmethod
    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """In place of the Euclidean ones."""

    @abstractmethod
    def embed_aligned(self, face: np.ndarray) -> np.ndarray:
        """The vector of a face (side, side, 3) in 0..1 that is aligned already."""


def metric_of(recognizer: Recognizer) -> Metric:
    return recognizer.distances if isinstance(recognizer, Trained) else distances


def trained_on(recognizer: Recognizer) -> frozenset[str]:
    return recognizer.people if isinstance(recognizer, Trained) else frozenset()


def fitted_on(recognizer: Recognizer) -> frozenset[str]:
    """Also those who set its thresholds."""
    return recognizer.people | recognizer.threshold_people if isinstance(recognizer, Trained) else frozenset()


def stock_embedding(
    recognizer: Recognizer, picture: Image.Image, aim: tuple[float, float] | None = None
) -> np.ndarray | None:
    """The recogniser as its makers ship it: the largest face that it finds, or the one nearest to `aim`, if any."""

    def rank(face: Rectangle) -> float:
        x, y, width, height = face
        return math.dist(aim, (x + width / 2, y + height / 2)) if aim else -width * height

    faces = recognizer.detect(picture)
    return recognizer.embed(picture, min(faces, key=rank)) if faces else None
