"""The figures of docs/accuracy.md that `ftgan benchmark` doesn't give.

python -m scripts.measure.stages DATA [val]
"""

import math
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ftgan import Face, Frontalizer
from ftgan.data.layouts import Photo
from ftgan.data.splits import read_splits
from ftgan.files.images import load_image
from ftgan.models.storage.downloads import DOWNLOADS
from recognition.dlib_resnet import Dlib


def _five_points(dlib: Dlib, faces: Sequence[Face]) -> np.ndarray:
    """Dlib's points on the output; NaN if either ftgan or Dlib finds no face."""
    found = dlib.detect(faces[0].image) if faces else []
    return dlib.five_points(faces[0].image, found[0]) if found else np.full((5, 2), np.nan)


def nose_offsets(frontalizer: Frontalizer, dlib: Dlib, photos: Sequence[Photo]) -> np.ndarray:
    """How far each output's nose is to the side of the eyes' middle, in outer-eye spans."""
    points = np.stack([_five_points(dlib, frontalizer(photo.path)) for photo in photos])
    return np.abs(points[:, 4, 0] - points[:, :4, 0].mean(1)) / np.linalg.norm(points[:, 0] - points[:, 2], axis=1)


def remaining_rolls(dlib: Dlib, fronts: Sequence[Photo]) -> np.ndarray:
    """The slope of the eyes in degrees, after rolling each front by −25° to 25° and aligning it."""
    frontalizer, rolls = Frontalizer("align"), []
    for photo, degrees in zip(fronts, np.linspace(-25, 25, len(fronts)), strict=True):
        points = _five_points(dlib, frontalizer(load_image(photo.path).rotate(degrees, Image.Resampling.BICUBIC)))
        across, down = points[0] - points[2]
        rolls.append(abs(math.degrees(math.atan2(down, across))))
    return np.array(rolls)


def main(data: Path, split: str = "test") -> None:
    photos = read_splits([data], None)[split]
    frontalizer, dlib = Frontalizer(), Dlib(*(file.fetch() for file in DOWNLOADS["dlib"]))
    fronts = [photo for photo in photos if photo.frontal]
    print(f"Rolled fronts within 5° of level: {(remaining_rolls(dlib, fronts) <= 5).mean():.1%} of {len(fronts)}")
    for yaw in (45, 90):
        views = [photo for photo in photos if photo.dataset == "london" and abs(photo.yaw) == yaw]
        centred = nose_offsets(frontalizer, dlib, views) <= 0.06
        print(f"London {yaw}° outputs with the nose centred: {centred.mean():.1%} of {len(views)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
