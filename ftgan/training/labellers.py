"""Where a training photo's keypoints come from: a label file, or the pipeline itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import torch
from PIL import Image
from torch import Tensor

from alignment.boxes import true_box
from ftgan.data.labels import KEYPOINTS_FILE, beside, read_keypoints
from ftgan.data.layouts import Photo
from ftgan.errors import FtganError, NoFaceError
from ftgan.files import stamp
from ftgan.locator import Locator
from ftgan.terminal import say


class Labeller(Protocol):
    stamp: str
    """Changes when the labels may have."""

    def covered(self, photos: Sequence[Photo]) -> list[Photo]:
        """The photos worth trying."""

    def __call__(self, photo: Photo, image: Image.Image) -> Tensor:
        """Keypoints (68, 2) in the photo. Raises NoFaceError."""


class FileLabels:
    def __init__(self, data: Sequence[Path]) -> None:
        files = beside(data, KEYPOINTS_FILE)
        if not files:
            raise FtganError(f"This training needs keypoints: put {KEYPOINTS_FILE} in DATA or in the folder above.")
        self.keypoints = read_keypoints(files)
        self.stamp = " ".join(map(stamp, files))

    def covered(self, photos: Sequence[Photo]) -> list[Photo]:
        labelled = [photo for photo in photos if photo.path in self.keypoints]
        if len(labelled) < len(photos):
            say(f"Left out: {len(photos) - len(labelled)} photos that {KEYPOINTS_FILE} doesn't list.")
        return labelled

    def __call__(self, photo: Photo, image: Image.Image) -> Tensor:
        points = self.keypoints[photo.path]
        if not 4 < true_box(points[None])[0, 2] < 4 * max(image.size):
            raise NoFaceError(f"{photo.path}: its points in {KEYPOINTS_FILE} are not a face's, in pixels")
        return points


class PredictedLabels:
    def __init__(self, device: torch.device) -> None:
        self._locator = Locator(device)
        self.stamp = self._locator.digest

    def covered(self, photos: Sequence[Photo]) -> list[Photo]:
        return list(photos)

    def __call__(self, photo: Photo, image: Image.Image) -> Tensor:
        if face := self._locator.largest(image):
            return face.keypoints
        raise NoFaceError(f"{photo.path}: no face found")
