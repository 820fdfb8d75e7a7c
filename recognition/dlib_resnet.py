"""Stock Dlib: its HOG detector with one upsampling, five points, and its ResNet without jitter."""

import threading
from collections.abc import Sequence
from pathlib import Path

import dlib
import numpy as np
import torch
from PIL import Image

from recognition.dlib_network import DlibNetwork
from recognition.interface import FaceView, Recognizer, Rectangle

# Dlib's detector keeps its working memory in itself, so two threads would mix their pictures.
_IN_USE = threading.Lock()
# Its five points want a square like its own detector's. In a taller box, as MTCNN's is, that has this side and centre.
_TALL, _SQUARE_SIDE, _SQUARE_CENTRE = 1.1, 0.72, 0.58
# The crop that its network reads.
_CHIP_PX, _CHIP_PADDING = 150, 0.25


class Dlib(Recognizer):
    name = "dlib"
    stock_threshold = 0.6

    def __init__(self, network_file: Path, points_file: Path) -> None:
        self._detector = dlib.get_frontal_face_detector()
        self._points = dlib.shape_predictor(str(points_file))
        self._network = DlibNetwork(network_file.read_bytes())

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        with _IN_USE:
            boxes = self._detector(np.array(picture), 1)
        return [(box.left(), box.top(), box.width(), box.height()) for box in boxes]

    def embed_faces(self, faces: Sequence[FaceView]) -> list[np.ndarray]:
        return list(self._network(torch.from_numpy(np.stack(list(map(self._chip, faces))))).numpy())

    def five_points(self, picture: Image.Image, face: Rectangle) -> np.ndarray:
        """(5, 2): the outer and inner corner of the image-right eye, the same of the other, and the nose's base."""
        return np.array([(point.x, point.y) for point in self._points(np.array(picture), _box(face)).parts()], float)

    def _chip(self, face: FaceView) -> np.ndarray:
        pixels = np.array(face.picture)
        return dlib.get_face_chip(pixels, self._points(pixels, _box(face.rectangle)), _CHIP_PX, _CHIP_PADDING)


class UnportedDlib(Dlib):
    """The network runs in Dlib's own code too. Speeds and numbers are compared with this one."""

    thread_safe = False

    def __init__(self, network_file: Path, points_file: Path) -> None:
        super().__init__(network_file, points_file)
        self._own_network = dlib.face_recognition_model_v1(str(network_file))

    def embed_faces(self, faces: Sequence[FaceView]) -> list[np.ndarray]:
        return [self._embed(np.array(face.picture), face.rectangle) for face in faces]

    def _embed(self, pixels: np.ndarray, face: Rectangle) -> np.ndarray:
        return np.array(self._own_network.compute_face_descriptor(pixels, self._points(pixels, _box(face))), np.float32)


def _box(face: Rectangle) -> "dlib.rectangle":
    x, y, width, height = face
    if height > _TALL * width:
        side = _SQUARE_SIDE * height
        x, y, width, height = x + (width - side) / 2, y + _SQUARE_CENTRE * height - side / 2, side, side
    x, y, width, height = map(round, (x, y, width, height))
    return dlib.rectangle(x, y, x + width - 1, y + height - 1)
