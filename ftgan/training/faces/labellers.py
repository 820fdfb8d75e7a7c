"""Where a training photo's keypoints come from: a label file, or the pipeline itself."""

import hashlib
import logging
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from PIL import Image
from torch import Tensor

from alignment.geometry.boxes import true_box
from alignment.geometry.layouts import COUNT
from ftgan.data.landmarks import Labels
from ftgan.data.layouts import Photo
from ftgan.errors import NoFaceError
from ftgan.files.writing import stamp
from ftgan.pipeline.locate import Locator

log = logging.getLogger(__name__)


class FacePoints(NamedTuple):
    placement: Tensor
    """(68, 2), which place the crop."""
    labels: Tensor
    """(k, 2). The same, unless a label file gives another layout."""


class Labeller(Protocol):
    stamp: str
    """Changes when the labels may have."""

    def covered(self, photos: Sequence[Photo]) -> list[Photo]:
        """The photos worth trying."""

    def __call__(self, photo: Photo, image: Image.Image) -> FacePoints:
        """In the photo's pixels. Raises NoFaceError."""


class FileLabels:
    """With labels other than iBUG's 68, the pipeline's own keypoints place the crop."""

    def __init__(self, labels: Labels, device: torch.device) -> None:
        self.keypoints, self._name = labels.points, labels.name
        self._locator = None if labels.count == COUNT else Locator(device)
        stamps = " ".join(map(stamp, labels.files))
        # There may be a file for each photo.
        self.stamp = stamps if len(labels.files) < 10 else hashlib.sha256(stamps.encode()).hexdigest()

    def covered(self, photos: Sequence[Photo]) -> list[Photo]:
        labelled = [photo for photo in photos if photo.path in self.keypoints]
        if len(labelled) < len(photos):
            log.warning(f"Left out: {len(photos) - len(labelled)} photos that {self._name} doesn't list.")
        return labelled

    def __call__(self, photo: Photo, image: Image.Image) -> FacePoints:
        points = self.keypoints[photo.path]
        if self._locator:
            if face := self._locator.labelled(image, points):
                return FacePoints(face.keypoints, points)
            raise NoFaceError(f"{photo.path}: no face found at its points in {self._name}, read as pixels")
        x, y, width, _ = true_box(points[None])[0]
        if not (4 < width < 4 * max(image.size) and 0 <= x < image.width and 0 <= y < image.height):
            raise NoFaceError(f"{photo.path}: its points in {self._name} are not a face's, in this photo's pixels")
        return FacePoints(points, points)


class PredictedLabels:
    def __init__(self, device: torch.device) -> None:
        self._locator = Locator(device)
        self.stamp = self._locator.digest

    def covered(self, photos: Sequence[Photo]) -> list[Photo]:
        return list(photos)

    def __call__(self, photo: Photo, image: Image.Image) -> FacePoints:
        if face := self._locator.largest(image):
            return FacePoints(face.keypoints, face.keypoints)
        raise NoFaceError(f"{photo.path}: no face found")
