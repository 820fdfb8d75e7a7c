"""Whom a benchmark's data shows: estimating the yaws that it lacks, and naming who can't be probed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ftgan.data.folders import UNPAIRED, read_training_photos
from ftgan.data.layouts import CFP, FRONT_DEGREES, Photo, read_photos
from ftgan.data.protocols import YAW_STEP, Trial
from ftgan.errors import FtganError
from ftgan.files.embedding_cache import Arrays, EmbeddingCache
from ftgan.pipeline.describing import describe_largest
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.pipeline.workers import Workers
from ftgan.runtime.terminal import progress

_MOST_NAMED = 20


def read_people(data: Path) -> list[Photo]:
    """Whatever training takes, as long as it says who is who."""
    photos = read_training_photos([data]) if data.is_dir() else read_photos(data)
    if photos[0].dataset == UNPAIRED:
        raise FtganError(f"The unpaired folders in {data} don't say who is who. Give a folder for each person.")
    return photos


def with_yaws(photos: Sequence[Photo], locator: Locator, cache: EmbeddingCache) -> dict[Photo, Photo]:
    """Each photo, and the same with its yaw estimated if it had none. Without a face, that stays unknown."""
    unknown = [photo for photo in photos if math.isnan(photo.yaw) and photo.dataset != CFP]
    known = {photo: photo for photo in photos}
    for photo, yaw in zip(unknown, estimate_yaws(unknown, locator, cache).tolist(), strict=True):
        if not math.isnan(yaw):
            known[photo] = replace(photo, yaw=0 if abs(yaw) < FRONT_DEGREES else YAW_STEP * round(yaw / YAW_STEP))
    return known


def estimate_yaws(photos: Sequence[Photo], locator: Locator, cache: EmbeddingCache) -> np.ndarray:
    """NaN where no face is found."""

    def yaws(faces: Sequence[Located]) -> list[Arrays]:
        return [{"yaw": np.array([face.yaw])} for face in faces]

    paths, recipe = (photo.path for photo in photos), f"yaw {locator.digest}"
    found = describe_largest(locator, paths, yaws, cache, recipe, Workers.on(locator.device))
    results = progress(found, "Estimating yaws", len(photos))
    return np.array([arrays["yaw"][0] if isinstance(arrays, dict) and arrays else np.nan for arrays in results])


def left_out(chosen: Sequence[Photo], trial: Trial, trained: frozenset[str]) -> Iterator[str]:
    """A sentence for each reason why some of the chosen people are not probed."""
    enrolled, probed = ({photo.person for photo in photos} for photos in (trial.gallery, trial.probes))
    reasons: dict[str, set[str]] = {}
    for photo in (photo for photo in chosen if photo.person not in probed):
        if photo.person not in enrolled:
            reason = "no frontal photo was found for the gallery"
        elif photo.is_among(trained):
            reason = "a compared model was trained or calibrated on them"
        else:
            reason = "they have no photo to probe besides their front"
        reasons.setdefault(reason, set()).add(photo.name)
    for reason, names in reasons.items():
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        yield f"Not probed, since {reason}: {', '.join(sorted(names)[:_MOST_NAMED])}{more}."
