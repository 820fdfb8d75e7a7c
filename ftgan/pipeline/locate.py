"""The first stage, from photos to the geometry of their faces: detector, box aligner, keypoints, 3D fit."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from alignment.detection.aligner import BoxAligner
from alignment.detection.detector import Detection, Detector, first_guess
from alignment.geometry.canvas import cut_canvas, photo_extent, to_tensor
from alignment.geometry.frames import CANVAS
from alignment.head.face3d import Face3D, Pose
from alignment.head.mesh import Head
from ftgan.errors import FtganError
from ftgan.files.images import ImageSource, load_image
from ftgan.files.marks import is_synthesized
from ftgan.models.keypoints import load_68_points
from ftgan.models.weights import load_model
from ftgan.runtime.devices import choose_device
from ftgan.runtime.stopwatch import Stopwatch

_UPRIGHT = torch.tensor([1, 1, 1, 0])
# Labels belong to a face whose keypoints' centre is within this share of its height from theirs.
_LABELS_REACH = 0.7


@dataclass(frozen=True)
class Located:
    rectangle: Tensor
    """(4,): the detector's x, y, width and height, in the photo."""
    confidence: float | None
    """The detector's, from 0 to 1. None if the caller brought the rectangle."""
    box: Tensor
    """(1, 4): the aligner's, in the photo."""
    keypoints: Tensor
    """(68, 2), in the photo."""
    window: Tensor
    """(1, 4): the box in the photo that the canvas was cut around."""
    canvas: Tensor
    """(1, 3, 320, 320), in 0..1."""
    extent: Tensor
    """(2, 2): where the photo's corners fall in the canvas. Beyond them it is grey."""
    head: Head
    """In the canvas."""
    synthesized: bool = False
    """Whether the photo is itself marked as synthesized."""

    @property
    def pose(self) -> Pose:
        return self.head.pose

    @property
    def yaw(self) -> float:
        """Degrees, positive when the face looks to the image's left."""
        return self.head.pose.yaw


class Locator:
    """`keypoints` and `aligner` replace the bundled models."""

    def __init__(
        self,
        device: str | torch.device | None = None,
        keypoints: str | os.PathLike[str] | None = None,
        aligner: Path | None = None,
    ) -> None:
        self.device, self.stopwatch = choose_device(device), Stopwatch()
        boxes, face3d = load_model(BoxAligner, aligner), load_model(Face3D)
        points = load_68_points(os.fspath(keypoints) if keypoints else None)
        self.batch_size = 4 if self.device.type == "cpu" else 32
        """How many faces to work on at once."""
        self.detector = Detector(self.device)
        self.aligner, self.keypoints = boxes.network.to(self.device), points.network.to(self.device)
        self.face3d = face3d.network
        self.digest = f"{boxes.digest}-{points.digest}-{face3d.digest}"
        self.people = boxes.people | points.people | face3d.people

    def __call__(self, photo: ImageSource, boxes: ArrayLike | None = None) -> list[Located]:
        """Every face, from the largest down; or the one in each of the caller's `boxes`: x, y, width and height."""
        image = load_image(photo)
        found = self.detect([image], every=True) if boxes is None else [given_detections(boxes, image)]
        return [face for _, faces in self.batches([image], found) for face in faces]

    def largest(self, photo: Image.Image) -> Located | None:
        return next(self.faces(photo, every=False), None)

    def nearest(self, photo: Image.Image, point: Tensor) -> Located | None:
        """The face nearest to a point (2,) of the photo."""
        found = self.detector.nearest(photo, point)
        return self.locate([photo], found)[0] if found else None

    def labelled(self, photo: Image.Image, labels: Tensor) -> Located | None:
        """The face that points (k, 2) lie on, if it is detected."""
        face = self.nearest(photo, labels.mean(0))
        on_it = face and (face.keypoints.mean(0) - labels.mean(0)).norm() < _LABELS_REACH * face.rectangle[3]
        return face if on_it else None

    def faces(self, photo: Image.Image, every: bool) -> Iterator[Located]:
        """The largest face, or `every` one from the largest down."""
        return (face for _, faces in self.batches([photo], self.detect([photo], every)) for face in faces)

    def detect(self, photos: Sequence[Image.Image], every: bool) -> list[list[Detection]]:
        with self.stopwatch("detect"):
            return [self.detector.all(photo) for photo in photos] if every else self.detector.largest(photos)

    def batches(
        self, photos: Sequence[Image.Image], found: Sequence[Sequence[Detection]]
    ) -> Iterator[tuple[Sequence[int], list[Located]]]:
        """What was `found` in each photo, located a batch of faces at a time, with the number of each face's photo."""
        numbered = [(number, detection) for number, own in enumerate(found) for detection in own]
        for start in range(0, len(numbered), self.batch_size):
            numbers, detections = zip(*numbered[start : start + self.batch_size], strict=True)
            yield numbers, self.locate([photos[number] for number in numbers], detections)

    def align(self, photos: Sequence[Image.Image], boxes: Tensor) -> Tensor:
        """Correct one box (n, 4) in each photo."""
        with self.stopwatch("align"):
            canvases, windows = self.cut(photos, boxes, self.aligner.CANVAS_SHRINK)
            found = self.aligner(canvases, CANVAS.box_from_source(boxes, windows).to(self.device))
            return CANVAS.box_to_source(found.cpu(), windows)

    def locate(
        self, photos: Sequence[Image.Image], detections: Sequence[Detection], boxes: Tensor | None = None
    ) -> list[Located]:
        """One detected face of each photo. `boxes` (n, 4) stand in for the aligner's."""
        if boxes is None:
            boxes = self.align(photos, first_guess(torch.stack([found.rectangle for found in detections])))
        with self.stopwatch("keypoints"):
            canvases, windows = self.cut(photos, boxes)
            points = self.keypoints.locate(canvases, CANVAS.box_from_source(boxes, windows).to(self.device)).cpu()
        with self.stopwatch("3D fit"):
            heads = [Head.fit(self.face3d, one) for one in points]
        extents = list(map(photo_extent, photos, windows))
        parts = boxes.split(1), CANVAS.to_source(points, windows), windows.split(1), canvases.split(1), extents, heads
        return [
            Located(found.rectangle, found.confidence, *own)
            for found, *own in zip(detections, *parts, map(is_synthesized, photos), strict=True)
        ]

    def cut(self, photos: Sequence[Image.Image], boxes: Tensor, shrink: int = 1) -> tuple[Tensor, Tensor]:
        """Canvases on the device, and the upright boxes that they were cut around."""
        # In whole pixels, so that the rounding errors of a batch don't change a canvas.
        windows = (boxes * _UPRIGHT).round()
        canvases = [to_tensor(cut_canvas(*face, shrink), self.device) for face in zip(photos, windows, strict=True)]
        return torch.stack(canvases), windows


def given_detections(boxes: ArrayLike, photo: Image.Image) -> list[Detection]:
    """A caller's rectangles, each of which must have its centre on the photo."""
    expected = "boxes must be a list of (x, y, width, height), in the upright photo's pixels"
    try:
        rectangles = np.array(boxes, np.float32)
    except (TypeError, ValueError):
        raise FtganError(f"{expected}.") from None
    if rectangles.size and rectangles.shape[1:] != (4,):
        raise FtganError(f"{expected}, not numbers shaped {rectangles.shape}.")
    for x, y, width, height in rectangles.tolist():
        on_photo = 0 <= x + width / 2 <= photo.width and 0 <= y + height / 2 <= photo.height
        if not (on_photo and 4 <= min(width, height) <= max(width, height) <= 4 * max(photo.size)):
            raise FtganError(f"{expected}. ({x:g}, {y:g}, {width:g}, {height:g}) can't be a face in {photo.size}.")
    return [Detection(rectangle) for rectangle in torch.from_numpy(rectangles)]
