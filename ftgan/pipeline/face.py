"""What a frontalizer gives back."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ftgan.errors import FtganError
from ftgan.files.marks import marked, save_marked
from ftgan.pipeline.stages.locate.located import Located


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
    transform: np.ndarray = field(default_factory=lambda: np.eye(2, 3, dtype=np.float32))
    """(2, 3): the affine map from the picture's pixels to the photo's. `transform @ (x, y, 1)` is a place there."""

    @staticmethod
    def of(found: Located, picture: Image.Image, turned: bool, transform: np.ndarray | None = None) -> "Face":
        """Without a transform, the picture is the whole photo."""
        synthesized = turned or found.synthesized
        face = Face(
            marked(picture, synthesized),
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
        return face if transform is None else replace(face, transform=transform)

    @property
    def warning(self) -> str:
        """The warnings as one text, which is empty if there are none."""
        return "; ".join(self.warnings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """In the format that the suffix names, with metadata that says whether it is synthesized."""
        save_marked(self.image, Path(path), self.synthesized)


class PhotoResult(NamedTuple):
    """What became of one of many photos."""

    position: int
    """Its place among them, from 0."""
    faces: list[Face]
    error: FtganError | None = None
    """Why it could not be read."""
