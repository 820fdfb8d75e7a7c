"""Where a training photo's keypoints and mask come from: files, or the bundled models."""

import hashlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from alignment.geometry.boxes import true_box
from alignment.geometry.canvas import cut_canvas, photo_extents, to_tensor, within
from alignment.geometry.layouts import COUNT, JAW
from alignment.geometry.maps import pixel_grid, sample
from ftgan.data.landmarks import Labels
from ftgan.data.layouts import Photo
from ftgan.data.portraits import Portraits
from ftgan.errors import NoFaceError, UnreadableImageError
from ftgan.files.images import load_image
from ftgan.files.writing import stamp
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.pipeline.stages.masks import PersonMasks
from ftgan.training.faces.backdrop import find_backdrop

log = logging.getLogger(__name__)


# How much of the face a mask must cover to be believed.
_MASKED_FACE = 0.9


class FacePoints(NamedTuple):
    placement: Tensor
    """(68, 2), which place the crop."""
    labels: Tensor
    """(k, 2). The same, unless a label file gives another layout."""


Labelled = FacePoints | NoFaceError


class Cut(NamedTuple):
    photo: Photo
    image: Image.Image
    window: Tensor
    """(4,): the box in the image that the canvas was cut around."""
    canvas: Image.Image
    keypoints: Tensor
    """(68, 2), in the canvas."""


class Labeller(ABC):
    stamp: str
    """Changes when the labels may have."""
    device: torch.device

    def covered(self, photos: Sequence[Photo]) -> list[Photo]:
        """The photos worth trying."""
        return list(photos)

    @abstractmethod
    def label(self, photos: Sequence[Photo], images: Sequence[Image.Image]) -> list[Labelled]:
        """For a batch, in the photos' pixels."""

    def backdrop(self, cut: Cut) -> Image.Image:
        """A grey picture of the canvas: white on a studio's plain backdrop, and on the padding."""
        return find_backdrop(np.array(cut.canvas), cut.keypoints.numpy())


class FileLabels(Labeller):
    """With labels other than iBUG's 68, the pipeline's own keypoints place the crop."""

    def __init__(self, labels: Labels, device: torch.device) -> None:
        self.keypoints, self._name, self.device = labels.points, labels.name, device
        self._locator = None if labels.count == COUNT else Locator(device)
        stamps = " ".join(map(stamp, labels.files))
        # There may be a file for each photo.
        self.stamp = stamps if len(labels.files) < 10 else hashlib.sha256(stamps.encode()).hexdigest()

    def covered(self, photos: Sequence[Photo]) -> list[Photo]:
        labelled = [photo for photo in photos if photo.path in self.keypoints]
        if len(labelled) < len(photos):
            log.warning(f"Left out: {len(photos) - len(labelled)} photos that {self._name} doesn't list.")
        return labelled

    def label(self, photos: Sequence[Photo], images: Sequence[Image.Image]) -> list[Labelled]:
        return list(map(self._label, photos, images))

    def _label(self, photo: Photo, image: Image.Image) -> Labelled:
        points = self.keypoints[photo.path]
        if self._locator:
            if face := self._locator.labelled(image, points):
                return FacePoints(face.keypoints, points)
            return NoFaceError(f"{photo.path}: no face found at its points in {self._name}, read as pixels")
        return _on_a_face(photo, image, points, self._name)


class PredictedLabels(Labeller):
    def __init__(self, device: torch.device) -> None:
        self._locator = Locator(device)
        self.stamp, self.device = self._locator.digest, device

    def label(self, photos: Sequence[Photo], images: Sequence[Image.Image]) -> list[Labelled]:
        return [
            FacePoints(face.keypoints, face.keypoints) if face else NoFaceError(f"{photo.path}: no face found")
            for photo, face in zip(photos, self._locator.largest_of_each(images), strict=True)
        ]


class MaskedLabels(PredictedLabels):
    """For photos with any background, which the mask network finds."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._masks = PersonMasks(device)
        self.stamp += self._masks.digest

    def backdrop(self, cut: Cut) -> Image.Image:
        person = self._masks(to_tensor(cut.canvas, self._locator.device)[None]).sigmoid().cpu()
        return _backdrop_picture(person, cut)


class PortraitLabels(Labeller):
    """The folder's own keypoints and masks, and the bundled models' where it has none."""

    def __init__(self, portraits: Portraits, device: torch.device) -> None:
        self._portraits, self.device = portraits, device
        digest = hashlib.sha256(" ".join(map(stamp, portraits.masks.values())).encode())
        for points in portraits.keypoints.values():
            digest.update(points.numpy().tobytes())
        labelled = portraits.masks.keys() & portraits.keypoints.keys()
        complete = all(photo.path in labelled for photo in portraits.photos)
        self._predicted = None if complete else MaskedLabels(device)
        self.stamp = digest.hexdigest() + (self._predicted.stamp if self._predicted else "")

    def label(self, photos: Sequence[Photo], images: Sequence[Image.Image]) -> list[Labelled]:
        listed, pairs = self._portraits.keypoints, list(zip(photos, images, strict=True))
        unlisted = [pair for pair in pairs if pair[0].path not in listed]
        predicted = iter(self._predicted.label(*zip(*unlisted, strict=True)) if self._predicted and unlisted else ())
        return [
            _on_a_face(photo, image, listed[photo.path], "the table") if photo.path in listed else next(predicted)
            for photo, image in pairs
        ]

    def backdrop(self, cut: Cut) -> Image.Image:
        file = self._portraits.masks.get(cut.photo.path)
        if file is None:
            assert self._predicted
            return self._predicted.backdrop(cut)
        mask = load_image(file)
        if mask.size != cut.image.size:
            raise UnreadableImageError(file, f"a mask must be as large as its photo, {cut.image.size}")
        # Masks are saved as 0 and 1 as often as 0 and 255.
        person = to_tensor(cut_canvas(ImageOps.autocontrast(mask), cut.window).convert("L"))
        if sample(person[None], cut.keypoints[None, None, JAW.stop :]).mean() < _MASKED_FACE:
            raise NoFaceError(f"{cut.photo.path}: its mask, {file.name}, is not white on the face")
        return _backdrop_picture(person[None], cut)


def _on_a_face(photo: Photo, image: Image.Image, points: Tensor, source: str) -> Labelled:
    x, y, width, _ = true_box(points[None])[0]
    if not (4 < width < 4 * max(image.size) and 0 <= x < image.width and 0 <= y < image.height):
        return NoFaceError(f"{photo.path}: its points in {source} are not a face's, in this photo's pixels")
    return FacePoints(points, points)


def _backdrop_picture(person: Tensor, cut: Cut) -> Image.Image:
    on_photo = within(photo_extents([cut.image], cut.window[None]), pixel_grid(*cut.canvas.size)[None])
    return Image.fromarray((255 * (1 - person * on_photo)).round().byte()[0, 0].numpy())
