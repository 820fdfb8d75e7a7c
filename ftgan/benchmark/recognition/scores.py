"""From distances to the rows of results.csv."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ftgan.benchmark.recognition.evaluators import Comparisons
from ftgan.data.protocols import Trial, YawGroup
from recognition import metrics
from recognition.thresholds import FALSE_ACCEPTS

TITLES = {
    "rank1": "1:N rank-1",
    "rank5": "1:N rank-5",
    "true_accepts": "1:1 true accepts",
    "false_accepts": "1:1 false accepts",
    "true_accepts_at_1pct": "True accepts at 1% false accepts",
    "miss_rate": "Detector misses",
}
SIMILARITY, SIMILARITY_TITLE = "identity_similarity", "Identity similarity: the cosine between a picture and its photo"


@dataclass(frozen=True)
class Score:
    recognizer: str
    method: str
    yaw: YawGroup | None
    """None for all yaws together."""
    metric: str
    value: float
    low: float | None
    high: float | None
    n: int
    """Probes or, for false accepts, pairs."""


@dataclass(frozen=True)
class Result:
    recognizer: str
    method: str
    comparisons: Comparisons
    similarities: np.ndarray | None = None
    """(probes,): the cosine between each picture and its photo, for a method that makes pictures."""


def own_columns(trial: Trial) -> np.ndarray:
    """(probes,): where each probe's person is in the gallery."""
    columns = {photo.person: i for i, photo in enumerate(trial.gallery)}
    return np.array([columns[photo.person] for photo in trial.probes])


def score(trial: Trial, result: Result) -> Iterator[Score]:
    own = own_columns(trial)
    for yaw, rows in trial.groups().items():
        cell = _Cell(result.comparisons, rows, own[rows], trial.weights[rows])
        for metric, statistic in cell.statistics().items():
            value = statistic(np.ones(len(cell.people)))
            low, high = metrics.interval(statistic, len(cell.people))
            each = len(trial.gallery) - 1 if metric == "false_accepts" else 1
            yield Score(result.recognizer, result.method, yaw, metric, value, low, high, len(rows) * each)
        if result.similarities is not None:
            yield mean_score(result.recognizer, result.method, yaw, SIMILARITY, result.similarities[rows], own[rows])


def mean_score(
    recognizer: str, method: str, yaw: YawGroup, metric: str, values: np.ndarray, people: np.ndarray
) -> Score:
    """The mean of a figure that each probe has, or lacks if it is NaN. An interval needs two people."""
    people, values = people[~np.isnan(values)], values[~np.isnan(values)]
    low, high = metrics.mean_interval(values, people) if len(set(people)) > 1 else (None, None)
    return Score(
        recognizer, method, yaw, metric, float(values.mean()) if len(values) else np.nan, low, high, len(values)
    )


class _Cell:
    """The probes of one yaw. Its statistics take a count for each probed person."""

    def __init__(self, comparisons: Comparisons, rows: np.ndarray, own: np.ndarray, weights: np.ndarray) -> None:
        self.people, self._person = np.unique(own, return_inverse=True)
        distances, accepted = comparisons.distances[rows], comparisons.accepted[rows]
        same = own[:, None] == np.arange(distances.shape[1])
        self._weights, self._genuine = weights, distances[same]
        order = distances[~same].argsort()
        self._impostors, self._impostor_rows = distances[~same][order], np.nonzero(~same)[0][order]
        self._rates = {
            "rank1": metrics.rank_one(distances, same),
            "rank5": metrics.ranks(distances, same) <= 5,
            "true_accepts": accepted[same],
            "false_accepts": (accepted & ~same).sum(1) / (distances.shape[1] - 1),
            "miss_rate": comparisons.missed[rows],
        }

    def statistics(self) -> dict[str, Callable[[np.ndarray], float]]:
        def rate(flags: np.ndarray) -> Callable[[np.ndarray], float]:
            return lambda counts: metrics.share(flags, self._weights * counts[self._person])

        return {name: rate(self._rates[name]) if name in self._rates else self._at_fixed_rate for name in TITLES}

    def _at_fixed_rate(self, counts: np.ndarray) -> float:
        weights = self._weights * counts[self._person]
        threshold = metrics.threshold_at(self._impostors, weights[self._impostor_rows], FALSE_ACCEPTS)
        return metrics.share(self._genuine < threshold, weights)
