"""From photos to the geometry of their faces: detector, box aligner, keypoints, 3D fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from alignment.detection.aligner import BoxAligner
from alignment.detection.detector import Detector, first_guess
from alignment.geometry.boxes import CANVAS
from alignment.geometry.canvas import cut_canvas, to_tensor
from alignment.head.face3d import Face3D, Pose
from alignment.head.mesh import Mesh, build_mesh
from ftgan.models.keypoints import load_68_points
from ftgan.models.weights import load_model
from ftgan.runtime.stopwatch import Stopwatch

_UPRIGHT = torch.tensor([1, 1, 1, 0])


@dataclass(frozen=True)
class Located:
    rectangle: Tensor
    """(4,): the detector's x, y, width and height, in the photo."""
    box: Tensor
    """(1, 4): the aligner's, in the photo."""
    keypoints: Tensor
    """(68, 2), in the photo."""
    window: Tensor
    """(1, 4): the box in the photo that the canvas was cut around."""
    canvas: Tensor
    """(1, 3, 320, 320)."""
    pose: Pose
    """In the canvas."""
    mesh: Mesh
    """In the canvas."""


class Locator:
    """Photos are RGB. `keypoints` and `aligner` replace the bundled models."""

    def __init__(self, device: torch.device, keypoints: str | Path | None = None, aligner: Path | None = None) -> None:
        boxes, points, face3d = load_model(BoxAligner, aligner), load_68_points(keypoints), load_model(Face3D)
        self.device, self.stopwatch = device, Stopwatch()
        self.batch_size = 4 if device.type == "cpu" else 32
        """How many faces to work on at once."""
        self.detector = Detector(device)
        self.aligner, self.keypoints = boxes.network.to(device), points.network.to(device)
        self.face3d = face3d.network
        self.digest = f"{boxes.digest}-{points.digest}-{face3d.digest}"
        self.people = boxes.people | points.people | face3d.people

    def largest(self, photo: Image.Image) -> Located | None:
        return next((faces[0] for _, faces in self.batches([photo])), None)

    def nearest(self, photo: Image.Image, point: Tensor) -> Located | None:
        """The face nearest to a point (2,) of the photo."""
        found = self.detector.nearest(photo, point)
        return self.locate([photo], found)[0] if len(found) else None

    def labelled(self, photo: Image.Image, labels: Tensor) -> Located | None:
        """The face that points (k, 2) lie on, if it is detected."""
        face = self.nearest(photo, labels.mean(0))
        return face if face and (face.keypoints.mean(0) - labels.mean(0)).norm() < 0.7 * face.rectangle[3] else None

    def faces(self, photo: Image.Image, every: bool) -> Iterator[Located]:
        """The largest face, or `every` one from the largest down."""
        return (face for _, faces in self.batches([photo], every) for face in faces)

    def batches(self, photos: Sequence[Image.Image], every: bool = False) -> Iterator[tuple[list[int], list[Located]]]:
        """The same for many photos, a batch of faces at a time, with the number of each face's photo."""
        with self.stopwatch("detect"):
            found = [self.detector.all(photo) for photo in photos] if every else self.detector.largest(photos)
        owners = [number for number, rectangles in enumerate(found) for _ in rectangles]
        for start in range(0, len(owners), self.batch_size):
            numbers = owners[start : start + self.batch_size]
            pictures, rectangles = [photos[i] for i in numbers], torch.cat(found)[start : start + self.batch_size]
            yield numbers, self.locate(pictures, rectangles)

    def align(self, photos: Sequence[Image.Image], boxes: Tensor) -> Tensor:
        """Correct one box (n, 4) in each photo."""
        with self.stopwatch("align"):
            canvases, windows = self.cut(photos, boxes, self.aligner.CANVAS_SHRINK)
            found = self.aligner(canvases, CANVAS.box_from_source(boxes, windows).to(self.device))
            return CANVAS.box_to_source(found.cpu(), windows)

    def locate(self, photos: Sequence[Image.Image], rectangles: Tensor, boxes: Tensor | None = None) -> list[Located]:
        """One face of each photo, from its rectangle (n, 4). `boxes` (n, 4) stand in for the aligner's."""
        if boxes is None:
            boxes = self.align(photos, first_guess(rectangles))
        with self.stopwatch("keypoints"):
            canvases, windows = self.cut(photos, boxes)
            points = self.keypoints.locate(canvases, CANVAS.box_from_source(boxes, windows).to(self.device)).cpu()
        with self.stopwatch("3D fit"):
            poses = [self.face3d.fit(one) for one in points]
            meshes = [build_mesh(*fit, self.face3d.front(*fit)) for fit in zip(points, poses, strict=True)]
        keypoints = CANVAS.to_source(points, windows)
        parts = rectangles, boxes.split(1), keypoints, windows.split(1), canvases.split(1), poses, meshes
        return [Located(*face) for face in zip(*parts, strict=True)]

    def cut(self, photos: Sequence[Image.Image], boxes: Tensor, shrink: int = 1) -> tuple[Tensor, Tensor]:
        """Canvases on the device, and the upright boxes that they were cut around."""
        # In whole pixels, so that the rounding errors of a batch don't change a canvas.
        windows = (boxes * _UPRIGHT).round()
        canvases = [to_tensor(cut_canvas(*face, shrink), self.device) for face in zip(photos, windows, strict=True)]
        return torch.stack(canvases), windows
