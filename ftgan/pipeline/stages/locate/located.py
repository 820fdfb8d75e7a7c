"""What the first stage gives for each face."""

import math
from dataclasses import dataclass

from PIL import Image
from torch import Tensor

from alignment.detection.detector import Detection
from alignment.geometry.canvas import rectangles_in_canvases
from alignment.head.face3d import Pose
from alignment.head.mesh import Head
from ftgan.files.marks import is_synthesized
from ftgan.pipeline.stages.locate.quality import Quality


@dataclass(frozen=True)
class Located:
    photo: Image.Image
    detection: Detection
    box: Tensor
    """(1, 4): the aligner's, in the photo."""
    keypoints: Tensor
    """(68, 2), in the photo."""
    window: Tensor
    """(1, 4): the box in the photo that the canvas was cut around."""
    canvas: Tensor
    """(1, 3, 320, 320), in 0..1."""
    head: Head
    """In the canvas."""
    quality: Quality
    cover: Tensor
    """(1, 1, 32, 32), around the head's box: 1 on what is in the way. All 0 unless the face counts as covered."""

    @property
    def rectangle(self) -> Tensor:
        """(4,): the detector's x, y, width and height, in the photo."""
        return self.detection.rectangle

    @property
    def pixel_box(self) -> tuple[int, int, int, int]:
        """The same, in whole pixels."""
        x, y, width, height = map(round, self.rectangle.tolist())
        return x, y, width, height

    @property
    def confidence(self) -> float | None:
        """The detector's, from 0 to 1. None if the caller brought the rectangle."""
        return self.detection.confidence

    @property
    def canvas_rectangle(self) -> Tensor:
        """The same in the canvas, which is upright however the photo lies."""
        return rectangles_in_canvases(self.rectangle[None], self.window)[0]

    @property
    def synthesized(self) -> bool:
        """Whether the photo is itself marked as synthesized."""
        return is_synthesized(self.photo)

    @property
    def pose(self) -> Pose:
        return self.head.pose

    @property
    def yaw(self) -> float:
        """Degrees, positive when the face looks to the image's left."""
        return self.head.pose.yaw

    @property
    def roll(self) -> float:
        """Degrees clockwise in the photo, from −180 to 180."""
        return math.remainder(math.degrees(self.pose.box[0, 3] + self.window[0, 3]), 360)
