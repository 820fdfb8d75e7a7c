"""The figures of docs/accuracy.md that `ftgan benchmark` doesn't give.

python -m scripts.measure_stages DATA [val]
"""

import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.aligner import PAPER_COARSE
from alignment.boxes import corner_error, move, true_box
from alignment.detector import first_guess
from alignment.keypoints import mean_error
from ftgan import Face, Frontalizer
from ftgan.data.labels import KEYPOINTS_FILE, read_keypoints, read_splits
from ftgan.data.layouts import Photo
from ftgan.downloads import DOWNLOADS
from ftgan.images import load_image
from ftgan.locator import Locator
from recognition.dlib_resnet import Dlib


def geometry_errors(locator: Locator, photos: Sequence[Photo], labels: Mapping[Path, Tensor]) -> dict[str, np.ndarray]:
    """Errors for each photo. A missed face is given an error of 1: a whole box width, or a whole face."""
    random = torch.Generator().manual_seed(0)
    rows = []
    for photo in photos:
        image, points = load_image(photo.path), labels[photo.path]
        true = true_box(points[None])
        misaligned = move(true, (2 * torch.rand(1, 4, generator=random) - 1) * PAPER_COARSE.limits())
        row = [float(corner_error(locator.align(image, misaligned), true)), 1.0, 1.0, 1.0]
        if face := locator.largest(image):
            guess = first_guess(face.rectangle[None])
            row[1:3] = (float(corner_error(box, true)) for box in (guess, locator.align(image, guess)))
            row[3] = float(mean_error(face.keypoints, points))
        rows.append(row)
    return dict(
        zip(("from paper's range", "detector alone", "from detector", "keypoints"), np.array(rows).T, strict=True)
    )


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
    labels, photos = read_keypoints([data / KEYPOINTS_FILE]), read_splits([data], None)[split]
    frontalizer, dlib = Frontalizer(), Dlib(*(file.fetch() for file in DOWNLOADS["dlib"]))
    labelled = [photo for photo in photos if photo.path in labels]
    errors = geometry_errors(frontalizer.locator, labelled, labels)
    yaws = np.abs([photo.yaw for photo in labelled])
    for name, rows in {"all": yaws >= 0, **{f"{yaw}°": yaws == yaw for yaw in np.unique(yaws)}}.items():
        boxes = ", ".join(f"{start} {(errors[start][rows] < 0.1).mean():.1%}" for start in list(errors)[:3])
        print(f"{name} (n={rows.sum()}): boxes within 10%: {boxes}; keypoints {errors['keypoints'][rows].mean():.2%}")
    print(f"Missed faces: {(errors['keypoints'] == 1).sum()}")
    fronts = [photo for photo in photos if photo.frontal]
    print(f"Rolled fronts within 5° of level: {(remaining_rolls(dlib, fronts) <= 5).mean():.1%} of {len(fronts)}")
    for yaw in (45, 90):
        views = [photo for photo in photos if photo.dataset == "london" and abs(photo.yaw) == yaw]
        centred = nose_offsets(frontalizer, dlib, views) <= 0.06
        print(f"London {yaw}° outputs with the nose centred: {centred.mean():.1%} of {len(views)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
