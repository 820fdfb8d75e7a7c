"""A user's own recogniser: any class with a name, a threshold, `detect` and `embed`."""

import inspect
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from PIL import Image

from recognition.fingerprint import PATTERN_FACE, pattern_keypoints, pattern_picture
from recognition.interface import FaceFinder, FaceView, Recognizer, Rectangle


@runtime_checkable
class OwnRecognizer(Protocol):
    name: str
    stock_threshold: float
    """The distance below which its makers call two faces one person."""

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        """The faces that its own detector finds."""

    def embed(self, picture: Image.Image, face: Rectangle) -> np.ndarray:
        """One face's vector, after its own cropping and scaling. With a parameter `keypoints`, it gets those too."""


class Adapter(Recognizer):
    """Nothing is assumed of the user's class: it gets its own detector's boxes, and one thread."""

    thread_safe = takes_any_box = False

    def __init__(self, own: OwnRecognizer, finder: FaceFinder, source_digest: str) -> None:
        self.name, self.stock_threshold, self.source_digest = own.name, own.stock_threshold, source_digest
        self.reads_keypoints = "keypoints" in inspect.signature(own.embed).parameters
        self._own, self._finder = own, finder

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        return self._own.detect(picture)

    def embed_faces(self, faces: Sequence[FaceView]) -> list[np.ndarray]:
        embeddings = []
        for face in faces:
            extras = {"keypoints": self._finder.keypoints(face)} if self.reads_keypoints else {}
            embeddings.append(np.asarray(self._own.embed(face.picture, face.rectangle, **extras), np.float32))
        return embeddings

    def fingerprint(self) -> np.ndarray:
        return self.embed_faces([FaceView(pattern_picture(), PATTERN_FACE, pattern_keypoints())])[0]
