"""Measuring boxes against the true ones, as in section 5 of the box aligner's paper."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.geometry import layouts
from alignment.geometry.boxes import corner_error, true_box
from alignment.geometry.canvas import PADDING_RGB
from ftgan.benchmark.geometry import labelled
from ftgan.benchmark.geometry.damage import damaged
from ftgan.data.landmarks import Labels
from ftgan.data.layouts import Photo
from ftgan.errors import FtganError
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.locator import Locator

CLEAN, ROLLED, ROLL_DEGREES = "clean", "rolled 30", 30
BUNDLED = "aligner"
OTHER_METHODS = ("detector", "keypoints", "aligner + keypoints")


class AlignerTrial:
    """One set of labelled photos. Each array has a value for each photo, which is NaN if its face was missed."""

    def __init__(self, locators: Mapping[str, Locator], photos: Sequence[Photo], labels: Labels) -> None:
        parts = layouts.Layout.with_count(labels.count).eyes_and_mouth
        if parts is None:
            raise FtganError(
                f"A true box needs the eyes and the mouth, which aren't known among {labels.count} points."
            )
        self.photos, self.labels, self._locators, self._parts = photos, labels, locators, parts
        missing = partial(np.full, len(photos), np.nan)
        self.corner_errors: dict[tuple[str, str], np.ndarray] = defaultdict(missing)
        """By method and condition."""
        self.keypoint_errors: dict[tuple[str, str], np.ndarray] = defaultdict(missing)
        self.yaws, self.unread = missing(), 0
        self.boxes: dict[int, Tensor] = {}
        """For each clean photo with a face, (3, 4): the true box, the detector's and the bundled aligner's."""
        for row, image in enumerate(labelled.images(photos)):
            points = labels.points[photos[row].path]
            face = self._measure(row, CLEAN, image, points) if image else None
            self.yaws[row] = labelled.yaw_step(photos[row], face)
            self.unread += image is None
            if image:
                self._measure(row, ROLLED, *_rolled(image, points, ROLL_DEGREES * (-1) ** row))
            if image and face:
                self._measure_damaged(row, image, face.rectangle)

    def _true_box(self, points: Tensor) -> Tensor:
        return true_box(points[None], self._parts)

    def _measure(self, row: int, condition: str, image: Image.Image, points: Tensor) -> Located | None:
        locator, true = self._locators[BUNDLED], self._true_box(points)
        face = locator.labelled(image, points)
        if face is None:
            return None
        guess = face.detection.first_guess()[None]
        (unaligned,) = locator.locate([image], [face.detection], guess)
        boxes = {"detector": guess}
        for name, one in self._locators.items():
            boxes[name] = face.box if one is locator else one.align([image], guess)
        for method, found in zip(OTHER_METHODS[1:], (unaligned.keypoints, face.keypoints), strict=True):
            boxes[method] = true_box(found[None])
            if len(points) == layouts.COUNT:
                self.keypoint_errors[method, condition][row] = layouts.mean_error(found, points)
        for method, box in boxes.items():
            self.corner_errors[method, condition][row] = corner_error(box, true)[0]
        if condition == CLEAN:
            self.boxes[row] = torch.cat([true, guess, boxes[BUNDLED]])
        return face

    def _measure_damaged(self, row: int, image: Image.Image, rectangle: Tensor) -> None:
        conditions, pictures = zip(*damaged(image, rectangle, np.random.default_rng(row)), strict=True)
        true, guess, _ = (box.expand(len(pictures), 4) for box in self.boxes[row])
        for method, locator in self._locators.items():
            for condition, error in zip(conditions, corner_error(locator.align(pictures, guess), true), strict=True):
                self.corner_errors[method, condition][row] = error


def _rolled(image: Image.Image, points: Tensor, degrees: float) -> tuple[Image.Image, Tensor]:
    """Turned anticlockwise about the points' centre."""
    centre, cos, sin = points.mean(0), math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = (centre + 0.5).tolist()
    turned = image.rotate(degrees, Image.Resampling.BICUBIC, center=(x, y), fillcolor=PADDING_RGB)
    return turned, (points - centre) @ torch.tensor([[cos, -sin], [sin, cos]]) + centre
