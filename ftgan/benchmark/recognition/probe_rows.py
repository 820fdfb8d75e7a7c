"""The recognition benchmark's scores.csv: a row for each probe, under each recogniser and method."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ftgan.benchmark.recognition.scores import SIMILARITY, Result, own_columns
from ftgan.data.protocols import Trial
from recognition.metrics import ranks


def probe_rows(trial: Trial, results: Sequence[Result]) -> Iterator[dict[str, object]]:
    """A missed face has no rank and no distances."""
    own = own_columns(trial)
    same = own[:, None] == np.arange(len(trial.gallery))
    for result in results:
        distances = result.comparisons.distances
        places, to_strangers = ranks(distances, same), np.where(same, np.inf, distances)
        for row, photo in enumerate(trial.probes):
            stranger = int(to_strangers[row].argmin())
            yield {
                "recognizer": result.recognizer,
                "method": result.method,
                "photo": photo.path,
                "person": photo.name,
                "yaw": float(photo.yaw if trial.estimated_yaws is None else trial.estimated_yaws[row]),
                "weight": int(trial.weights[row]),
                "rank": float(places[row]),
                "distance": float(distances[row, own[row]]),
                "accepted": bool(result.comparisons.accepted[row, own[row]]),
                "nearest_stranger": trial.gallery[stranger].name if math.isfinite(to_strangers[row, stranger]) else "",
                "stranger_distance": float(to_strangers[row, stranger]),
                SIMILARITY: math.nan if result.similarities is None else float(result.similarities[row]),
            }
