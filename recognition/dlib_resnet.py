"""Stock Dlib: its HOG detector with one upsampling, five points, and its ResNet without jitter."""

import threading
from collections.abc import Sequence
from pathlib import Path

import dlib
import numpy as np
from PIL import Image

from recognition.interface import FaceView, Recognizer, Rectangle

# Dlib's detector and network keep their working memory in themselves, so two threads would mix their pictures.
_IN_USE = threading.Lock()
# Its five points want a square like its own detector's. In a taller box, as MTCNN's is, that has this side and centre.
_TALL, _SQUARE_SIDE, _SQUARE_CENTRE = 1.1, 0.72, 0.58


class Dlib(Recognizer):
    name = "dlib"
    stock_threshold = 0.6

    def __init__(self, network_file: Path, points_file: Path) -> None:
        self._detector = dlib.get_frontal_face_detector()
        self._points = dlib.shape_predictor(str(points_file))
        self._network = dlib.face_recognition_model_v1(str(network_file))

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        with _IN_USE:
            boxes = self._detector(np.array(picture), 1)
        return [(box.left(), box.top(), box.width(), box.height()) for box in boxes]

    def embed_faces(self, faces: Sequence[FaceView]) -> list[np.ndarray]:
        return [self._embed(np.array(face.picture), face.rectangle) for face in faces]

    def five_points(self, picture: Image.Image, face: Rectangle) -> np.ndarray:
        """(5, 2): the outer and inner corner of the image-right eye, the same of the other, and the nose's base."""
        return np.array([(point.x, point.y) for point in self._points(np.array(picture), _box(face)).parts()], float)

    def _embed(self, pixels: np.ndarray, face: Rectangle) -> np.ndarray:
        points = self._points(pixels, _box(face))
        with _IN_USE:
            return np.array(self._network.compute_face_descriptor(pixels, points), np.float32)


def _box(face: Rectangle) -> "dlib.rectangle":
    x, y, width, height = face
    if height > _TALL * width:
        side = _SQUARE_SIDE * height
        x, y, width, height = x + (width - side) / 2, y + _SQUARE_CENTRE * height - side / 2, side, side
    x, y, width, height = map(round, (x, y, width, height))
    return dlib.rectangle(x, y, x + width - 1, y + height - 1)
