"""Verification and identification rates, with intervals from resampling people.

A missed face has infinite distances, so it fails every test. Weights let a person count several times.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats


def share(flags: np.ndarray, weights: np.ndarray) -> float:
    """The weighted share of true flags; NaN if nothing has weight."""
    total = weights.sum()
    return float((flags * weights).sum() / total) if total else np.nan


def rank_one(distances: np.ndarray, same: np.ndarray) -> np.ndarray:
    """Whether each probe (row) is strictly nearer its own person than anyone else in the gallery (columns)."""
    return np.where(same, distances, np.inf).min(1) < np.where(same, np.inf, distances).min(1)


def threshold_at(impostors: np.ndarray, weights: np.ndarray, false_accepts: float) -> float:
    """The largest threshold t for which at most this share of impostor distances, sorted ascending, is below t."""
    allowed = np.searchsorted(weights.cumsum(), false_accepts * weights.sum() * (1 + 1e-9), side="right")
    return float(impostors[allowed]) if allowed < len(impostors) else np.inf


def roc(genuine: np.ndarray, impostors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true accept rates at every finite distance, from (0, 0)."""
    thresholds = np.unique(np.concatenate([[-1], genuine, impostors]))
    thresholds = thresholds[np.isfinite(thresholds)]
    false, true = (
        np.searchsorted(np.sort(side), thresholds, side="right") / len(side) for side in (impostors, genuine)
    )
    return false, true


def fold_accuracies(distances: np.ndarray, same: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each fold's share of pairs (n,) judged rightly, at the threshold that is best on the other folds."""
    found, accuracies = np.isfinite(distances), []
    for fold in np.unique(folds):
        others = found & (folds != fold)
        steps = np.unique(distances[others])
        thresholds = np.concatenate([[-np.inf], (steps[:-1] + steps[1:]) / 2, [np.inf]])
        true, false = (np.searchsorted(np.sort(distances[others & kind]), thresholds) for kind in (same, ~same))
        right = found & ((distances < thresholds[(true - false).argmax()]) == same)
        accuracies.append(right[folds == fold].mean())
    return np.array(accuracies)


def interval(statistic: Callable[[np.ndarray], float], people: int, draws: int = 500) -> tuple[float, float]:
    """A 95% bootstrap interval. `statistic` takes how often each person was drawn, (people,)."""
    counts = np.random.default_rng(0).multinomial(people, np.full(people, 1 / people), draws)
    values = np.array([statistic(draw) for draw in counts])
    values = values[~np.isnan(values)]
    low, high = np.quantile(values, [0.025, 0.975]) if len(values) else (np.nan, np.nan)
    return float(low), float(high)


def wilson_interval(rate: float, trials: float) -> tuple[float, float]:
    """A 95% interval that has a width even where every trial, or none, succeeded."""
    z = stats.norm.ppf(0.975)
    middle, reach = rate + z**2 / (2 * trials), z * np.sqrt(rate * (1 - rate) / trials + z**2 / (4 * trials**2))
    low, high = (float(np.clip(end / (1 + z**2 / trials), 0, 1)) for end in (middle - reach, middle + reach))
    return min(low, rate), max(high, rate)


def paired_interval(gains: np.ndarray) -> tuple[float, float]:
    """A 95% t-interval for the mean of each person's gain in a rate, from −1 to 1.

    Half a person who gains all and half a one who loses all are added, as by Agresti and Min, so that people who
    happen to agree don't make it a point.
    """
    values, weights = np.append(gains, [1, -1]), np.append(np.ones(len(gains)), [0.5, 0.5])
    mean = np.average(values, weights=weights)
    reach = stats.t.ppf(0.975, len(gains)) * np.sqrt(np.average((values - mean) ** 2, weights=weights) / len(gains))
    return float(max(-1, min(mean - reach, gains.mean()))), float(min(1, max(mean + reach, gains.mean())))
