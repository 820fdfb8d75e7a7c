"""ftgan's detector and keypoints, lent to a recogniser that has none of its own."""

from functools import cached_property

import numpy as np
import torch
from PIL import Image

from alignment.detection.detector import Detection
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.locator import Locator
from recognition.interface import FaceView, Rectangle


class Finder:
    """The pipeline hands a recogniser its keypoints, so these models are only loaded if it is used on its own."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    @cached_property
    def locator(self) -> Locator:
        return Locator(self._device)

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        return [tuple(found.rectangle.tolist()) for found in self.locator.detector.all(picture)]

    def keypoints(self, face: FaceView) -> np.ndarray:
        return self.locate(face).keypoints.numpy() if face.keypoints is None else face.keypoints

    def locate(self, face: FaceView) -> Located:
        return self.locator.locate([face.picture], [Detection(torch.tensor(face.rectangle, dtype=torch.float32))])[0]
