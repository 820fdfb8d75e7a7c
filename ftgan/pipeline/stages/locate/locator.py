"""`Locator`: it cuts faces out of photos for the `FaceReader`, and tries again where the result is doubtful."""

import math
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from alignment.detection.aligner import BoxAligner
from alignment.detection.detector import Detection
from alignment.geometry.boxes import move
from alignment.geometry.canvas import cut_canvas, photo_extents, to_tensors, window_around
from alignment.geometry.frames import CANVAS
from alignment.geometry.maps import constant, to_device
from ftgan.errors import FtganError
from ftgan.files.images import ImageSource, load_photo
from ftgan.models.graphs.runner import load_graphs
from ftgan.models.graphs.sample_photos import sample_photos
from ftgan.pipeline.stages.locate.detectors import load_detector
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.quality import Fault, Quality
from ftgan.pipeline.stages.locate.reader import FaceReader
from ftgan.pipeline.workers import batch_size
from ftgan.runtime.batches import batches
from ftgan.runtime.devices import choose_device, survive_forks

# Labels belong to a face whose keypoints' centre is within this share of its height from theirs.
_LABELS_REACH = 0.7
# A face that is this doubtful may be a real one on its side or head, so the other ways up are tried too.
_DOUBTFUL_FACE = 0.15
# By its roll: up to where a face is plainly upright, and from where it plainly lies on its side.
_STANDING_DEGREES, _LYING_DEGREES = 30, 70
# One whose keypoints are this doubtful is located again, from these offsets of its detection.
_DOUBTFUL_FIT, _SECOND_TRIES = 0.05, torch.tensor([[0, -0.2, 0.3, 0], [0, -0.45, 0.55, 0]])


class Locator:
    """`keypoints` and `aligner` replace the bundled models."""

    def __init__(
        self,
        device: str | torch.device | None = None,
        keypoints: str | os.PathLike[str] | None = None,
        aligner: Path | None = None,
    ) -> None:
        self.device = choose_device(device)
        survive_forks()
        self.batch_size = batch_size(self.device)
        self.reader = reader = FaceReader(self.device, keypoints, aligner)
        self.detector = load_detector(self.device)
        self.digest, self.people, self.stopwatch = reader.digest, reader.people, reader.stopwatch
        if self.device.type == "cpu":
            # A batch's rounding errors differ from one face's, and int8 would magnify that. In float64 they don't show.
            reader.face3d.double()
        load_graphs(reader.graph_runners(), self.device, self._run_calibration)

    def __call__(self, photo: ImageSource, boxes: ArrayLike | None = None) -> list[Located]:
        """Every face, from the largest down; or the one in each of the caller's `boxes`: x, y, width and height."""
        image = load_photo(photo)
        if boxes is None:
            return list(self.faces(image, every=True))
        return list(self.locate_all(image, given_detections(boxes, image)))

    def largest(self, photo: Image.Image) -> Located | None:
        return self.largest_of_each([photo])[0]

    def largest_of_each(self, photos: Sequence[Image.Image]) -> list[Located | None]:
        """For up to `batch_size` photos at once."""
        with self.stopwatch("detect"):
            found = {number: own[0] for number, own in enumerate(self.detector.largest(photos)) if own}
        located = dict(zip(found, self.locate([photos[number] for number in found], [*found.values()]), strict=True))
        return [self._settled(photo, located.get(number)) for number, photo in enumerate(photos)]

    def faces_of_each(self, photos: Sequence[Image.Image], every: bool) -> Iterator[tuple[int, Located]]:
        """What `faces` gives for up to `batch_size` photos, each after its photo's number."""
        if every:
            return ((number, face) for number, photo in enumerate(photos) for face in self.faces(photo, every))
        return ((number, face) for number, face in enumerate(self.largest_of_each(photos)) if face)

    def faces(self, photo: Image.Image, every: bool) -> Iterator[Located]:
        """The largest face, or `every` one from the largest down."""
        if not every:
            return filter(None, [self.largest(photo)])
        upright = self._upright_faces(photo)
        first = next(upright, None)
        largest = self._best_way_up(photo, first)
        # The aligner may by itself have followed a face that lies on its side.
        quarter_turns = round(largest.roll / 90) % 4 if largest and abs(largest.roll) > _LYING_DEGREES else 0
        if largest is None or (largest is first and not quarter_turns):
            return chain(filter(None, [first]), upright)
        with self.stopwatch("detect"):
            found = self.detector.all_turned(photo, quarter_turns)
        turned = self.real_faces(photo, found)
        # Someone who lies down doesn't hide those who stand.
        standing = (face for face in upright if _doubt(face) < _DOUBTFUL_FACE and abs(face.roll) < _STANDING_DEGREES)
        return chain([next(turned, largest)], turned, standing if quarter_turns else ())

    def nearest(self, photo: Image.Image, point: Tensor) -> Located | None:
        """The face nearest to a point (2,) of the photo."""
        found = self.detector.nearest(photo, point)
        return self.locate([photo], found)[0] if found else None

    def labelled(self, photo: Image.Image, labels: Tensor) -> Located | None:
        """The face that points (k, 2) lie on, if it is detected."""
        face = self.nearest(photo, labels.mean(0))
        on_it = face and (face.keypoints.mean(0) - labels.mean(0)).norm() < _LABELS_REACH * face.rectangle[3]
        return face if on_it else None

    def locate_all(self, photo: Image.Image, detections: Sequence[Detection]) -> Iterator[Located]:
        """A batch at a time, so that a crowd takes little memory."""
        for batch in batches(detections, self.batch_size):
            yield from self.locate([photo] * len(batch), batch)

    def real_faces(self, photo: Image.Image, detections: Sequence[Detection]) -> Iterator[Located]:
        """The same, without what the quality network takes for no face."""
        return (face for face in self.locate_all(photo, detections) if face.quality.is_face)

    def align(self, photos: Sequence[Image.Image], boxes: Tensor) -> Tensor:
        """Correct one box (n, 4) in each photo."""
        with self.stopwatch("align"):
            canvases, windows = self.cut(photos, boxes, BoxAligner.CANVAS_SHRINK)
            found = self.reader.align(canvases, to_device(CANVAS.box_from_source(boxes, windows), self.device))
            return CANVAS.box_to_source(found.cpu(), windows)

    def locate(
        self, photos: Sequence[Image.Image], detections: Sequence[Detection], boxes: Tensor | None = None
    ) -> list[Located]:
        """One detected face of each photo. `boxes` (n, 4) stand in for the aligner's."""
        if not photos:
            return []
        if boxes is not None:
            return self._from_boxes(photos, detections, boxes)
        guesses = torch.stack([found.first_guess() for found in detections])
        faces = self._from_boxes(photos, detections, self.align(photos, guesses))
        doubtful = {i: face for i, face in enumerate(faces) if _misfit(face) >= _DOUBTFUL_FIT}
        retried = dict(zip(doubtful, self._tried_again(list(doubtful.values())), strict=True))
        return [retried.get(i, face) for i, face in enumerate(faces)]

    def _run_calibration(self) -> None:
        self.largest_of_each(sample_photos())
        self.stopwatch.seconds.clear()

    def _tried_again(self, faces: Sequence[Located]) -> Iterator[Located]:
        """Under a cap or behind glasses, a detection often holds only the lower face. These boxes hold more."""
        if not faces:
            return
        repeated = [face for face in faces for _ in _SECOND_TRIES]
        photos, detections = [face.photo for face in repeated], [face.detection for face in repeated]
        boxes = move(torch.stack([found.first_guess() for found in detections]), _SECOND_TRIES.repeat(len(faces), 1))
        tries = self._from_boxes(photos, detections, self.align(photos, boxes))
        for face, own in zip(faces, batches(tries, len(_SECOND_TRIES)), strict=True):
            best = min(face, *own, key=_misfit)
            # More tries are more chances of a mistake, so what seemed no face must now leave no doubt.
            yield best if face.quality.is_face or _misfit(best) < _DOUBTFUL_FACE else face

    def _from_boxes(
        self, photos: Sequence[Image.Image], detections: Sequence[Detection], boxes: Tensor
    ) -> list[Located]:
        with self.stopwatch("keypoints"):
            canvases, windows = self.cut(photos, boxes)
            in_canvases = to_device(CANVAS.box_from_source(boxes, windows), self.device)
            extents = to_device(photo_extents(photos, windows), self.device)
        heights_px = constant([found.height_px for found in detections], self.device)
        reading = self.reader.read(canvases, in_canvases, extents, heights_px)
        heads, severities, faces = reading.heads.unbind(), reading.severities.tolist(), []
        keypoints = CANVAS.to_source(torch.stack([head.keypoints for head in heads]), windows)
        for i, (photo, found, head) in enumerate(zip(photos, detections, heads, strict=True)):
            quality = Quality(dict(zip(Fault, severities[i], strict=True)), head.pose.yaw)
            box, window, canvas, cover = (rows[i : i + 1] for rows in (boxes, windows, canvases, reading.covers))
            faces.append(Located(photo, found, box, keypoints[i], window, canvas, head, quality, cover))
        return faces

    def cut(self, photos: Sequence[Image.Image], boxes: Tensor, shrink: int = 1) -> tuple[Tensor, Tensor]:
        """Canvases on the device, and the windows that they were cut around."""
        windows = window_around(boxes)
        canvases = [cut_canvas(*face, shrink) for face in zip(photos, windows, strict=True)]
        return to_tensors(canvases, self.device), windows

    def _settled(self, photo: Image.Image, largest: Located | None) -> Located | None:
        """The largest detection, if it is surely an upright face. Only another photo pays for a further search."""
        if largest and not largest.quality.is_face:
            largest = next(self._upright_faces(photo), None)
        return self._best_way_up(photo, largest)

    def _upright_faces(self, photo: Image.Image) -> Iterator[Located]:
        with self.stopwatch("detect"):
            return self.real_faces(photo, self.detector.all(photo))

    def _best_way_up(self, photo: Image.Image, upright: Located | None) -> Located | None:
        if upright and _doubt(upright) < _DOUBTFUL_FACE and not _lies_across_its_detection(upright):
            return upright
        with self.stopwatch("detect"):
            found = self.detector.largest_turned(photo)
        # Three more tries are three more chances of a mistake, so a turned face must leave no doubt.
        sure = [face for face in self.locate_all(photo, found) if _doubt(face) < _DOUBTFUL_FACE]
        return min(sure, key=lambda face: (_lies_across_its_detection(face), _doubt(face)), default=upright)


def _doubt(face: Located) -> float:
    return face.quality.severities[Fault.NO_FACE]


def _lies_across_its_detection(face: Located) -> bool:
    """The aligner can follow a face that lies on its side from a chance detection, whose rectangle says little."""
    return abs(math.remainder(face.roll - 90 * face.detection.quarter_turns, 360)) > _LYING_DEGREES


def _misfit(face: Located) -> float:
    return face.quality.severities[Fault.MISPLACED] + _doubt(face)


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
