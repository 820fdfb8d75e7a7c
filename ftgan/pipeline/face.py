"""What a frontalizer gives back."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from alignment.geometry.canvas import to_picture
from ftgan.files.marks import marked, save_marked
from ftgan.pipeline.locate import Located


@dataclass(frozen=True, eq=False)
class Face:
    image: Image.Image
    """RGB, or RGBA with a transparent background. It carries ftgan's mark."""
    box: tuple[int, int, int, int]
    """The detector's x, y, width and height, in the photo as its EXIF sets it. It may reach past the photo's edge."""
    keypoints: np.ndarray
    """(68, 2) in iBUG order, in the same pixels."""
    yaw: float
    """Degrees, positive when the face looks to the image's left."""
    synthesized: bool
    """False if `image` is a photograph's own pixels, only aligned."""
    confidence: float | None = None
    """The detector's, from 0 to 1. None if the caller brought the box."""
    pitch: float = 0.0
    """Degrees, positive when the face is seen from below."""
    roll: float = 0.0
    """Degrees clockwise, from −180 to 180."""
    quality: float = 1.0
    """From 0 to 1: how much of the person the picture can keep."""
    warnings: tuple[str, ...] = ()
    """What is wrong with the face in the photo, such as `blurred`."""
    source: int = 0
    """For a combined face, the place among the photos of the best one. The fields above describe that."""
    left_out: Mapping[int, str] = field(default_factory=dict)
    """For a combined face, why the photos at these places could not be used."""
    time_s: float = 0.0
    """For a video's person, the time of their best frame. The fields above describe that."""
    first_s: float = 0.0
    """When they are first seen."""
    last_s: float = 0.0

    @staticmethod
    def of(found: Located, picture: Tensor, turned: bool) -> "Face":
        synthesized = turned or found.synthesized
        return Face(
            marked(to_picture(picture), synthesized),
            found.pixel_box,
            found.keypoints.numpy(),
            found.yaw,
            synthesized,
            found.confidence,
            found.pose.pitch,
            found.roll,
            found.quality.score,
            tuple(map(str, found.quality.faults)),
        )

    @property
    def warning(self) -> str:
        """The warnings as one text, which is empty if there are none."""
        return "; ".join(self.warnings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """In the format that the suffix names, with metadata that says whether it is synthesized."""
        save_marked(self.image, Path(path), self.synthesized)
