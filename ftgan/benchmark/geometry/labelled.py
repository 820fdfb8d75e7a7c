"""What the aligner's and the keypoints' benchmarks share: unseen labelled photos, and means over them."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

from ftgan.data.landmarks import Labels, read_labelled
from ftgan.data.layouts import Photo
from ftgan.data.protocols import probed_people
from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.images import load_image
from ftgan.pipeline.stages.locate.located import Located
from ftgan.runtime.terminal import counted, progress
from recognition import metrics

log = logging.getLogger(__name__)

TRUE_RGB, FOUND_RGB = (0, 200, 255), (255, 230, 0)


@dataclass(frozen=True)
class Mean:
    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        return f"{100 * self.value:.1f}" if self.n else ""


def mean_over(values: np.ndarray, people: np.ndarray) -> Mean:
    """Of the values that aren't NaN, with a 95% interval from resampling their people."""
    known = ~np.isnan(values)
    if not known.any():
        return Mean(math.nan, math.nan, math.nan, 0)
    values, (names, person) = values[known], np.unique(people[known], return_inverse=True)
    low, high = metrics.interval(lambda counts: metrics.share(values, counts[person]), len(names))
    return Mean(float(values.mean()), low, high, len(values))


def unseen_photos(data: Path, people: Path | None, split: str, trained: frozenset[str]) -> tuple[list[Photo], Labels]:
    """The labelled photos of the split's people, less anyone whom a model trained on."""
    photos, labels = read_labelled([data])
    everyone, allowed = probed_people(data, people, split, photos)
    labelled = [photo for photo in allowed if photo.path in labels.points]
    unseen = [photo for photo in labelled if not photo.is_among(trained)]
    if not unseen:
        raise FtganError(
            f"{data} has no labelled photo of a {split} person whom none of the models trained on. "
            "Set some people aside in a people.csv before training."
        )
    if len(unseen) < len(labelled):
        log.warning(f"Left out: {counted(len(labelled) - len(unseen), 'photo')} of people whom a model trained on.")
        if len(allowed) == len(everyone):
            log.warning("No people.csv sets test people aside, so the rest may be the val people who chose that model.")
    return unseen, labels


def nothing_found(labels: Labels) -> FtganError:
    return FtganError(f"No face was found at any of the points of {labels.name}. Are they in the photos' pixels?")


def images(photos: Sequence[Photo]) -> Iterator[Image.Image | None]:
    """None for an unreadable file, which is named."""
    for photo in progress(photos, "Photos", len(photos)):
        try:
            yield load_image(photo.path)
        except UnreadableImageError as error:
            log.warning(f"Counted as a failure: {error}")
            yield None


def yaw_step(photo: Photo, face: Located | None) -> float:
    """The size of the nominal yaw, or else of the estimated one, to the nearest 15°. NaN if there is neither."""
    yaw = face.pose.yaw if face and math.isnan(photo.yaw) else photo.yaw
    return 15 * float(np.round(abs(yaw) / 15))


def yaw_groups(yaws: np.ndarray) -> dict[float | None, np.ndarray]:
    """Masks of all the photos (None), then of each yaw."""
    return {None: np.ones(len(yaws), bool)} | {float(yaw): yaws == yaw for yaw in np.unique(yaws[~np.isnan(yaws)])}


def draw_points(picture: Image.Image, points: Tensor, colour: tuple[int, int, int]) -> None:
    for x, y in points.nan_to_num().clamp(-1e4, 1e4).tolist():
        ImageDraw.Draw(picture).circle((x, y), 1.8 if len(points) > 5 else 4, colour)
