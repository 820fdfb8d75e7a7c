"""Embedding a face both as it is and frontalized."""

import hashlib
from importlib.metadata import version

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_convert, box_iou

from alignment.geometry.canvas import to_picture
from alignment.geometry.frames import CANVAS
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.locate import Located
from recognition.fingerprint import fingerprint
from recognition.interface import Recognizer, Rectangle

# Recognisers' own detectors take too much time and memory on more, so they get the face's surroundings only.
WHOLE_PHOTO_PIXELS = 2_100_000
# Where a detector would put the face of a PORTRAIT.
_PORTRAIT_FACE = (30.0, 34.0, 100.0, 106.0)


def recognizer_digest(recognizer: Recognizer) -> str:
    """Names the recogniser in caches, which may be strict: a miss only costs time."""
    digest = hashlib.sha256(fingerprint(recognizer).round(3).tobytes()).hexdigest()[:16]
    return f"{version('ftgan')} {recognizer.name} {digest}"


class Embedder:
    def __init__(self, recognizer: Recognizer, frontalizer: Frontalizer) -> None:
        self.recognizer, self.frontalizer = recognizer, frontalizer

    def original(self, photo: Image.Image, face: Located) -> np.ndarray:
        """The stock pipeline's embedding, but from ftgan's detection where its own detector misses."""
        if photo.width * photo.height <= WHOLE_PHOTO_PIXELS:
            return self._embed(photo, tuple(face.rectangle.tolist()))
        corners = box_convert(face.rectangle, "xywh", "xyxy").view(1, 2, 2)
        rectangle = box_convert(CANVAS.from_source(corners, face.window).flatten(), "xyxy", "xywh")
        return self._embed(to_picture(face.canvas[0]), tuple(rectangle.tolist()))

    def frontalized(self, face: Located) -> np.ndarray:
        return self._embed(self.frontalizer.render(face).image, _PORTRAIT_FACE)

    def _embed(self, picture: Image.Image, face: Rectangle) -> np.ndarray:
        found = self.recognizer.detect(picture)
        if found:
            boxes = box_convert(torch.tensor([face, *found], dtype=torch.float32), "xywh", "xyxy")
            overlap, best = box_iou(boxes[:1], boxes[1:])[0].max(0)
            face = found[int(best)] if overlap > 0.3 else face
        return np.asarray(self.recognizer.embed(picture, face), np.float32)
