"""Verification and identification rates, with intervals from resampling people.

A missed face has infinite distances, so it fails every test. Weights let a person count several times.
"""

from collections.abc import Callable

import numpy as np
from scipy import integrate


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


def judged_rightly(distances: np.ndarray, same: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Whether each pair (n,) is judged rightly, at the threshold that is best on the other folds."""
    found, right = np.isfinite(distances), np.zeros(len(distances), bool)
    for fold in np.unique(folds):
        others = found & (folds != fold)
        steps = np.unique(distances[others])
        thresholds = np.concatenate([[-np.inf], (steps[:-1] + steps[1:]) / 2, [np.inf]])
        true, false = (np.searchsorted(np.sort(distances[others & kind]), thresholds) for kind in (same, ~same))
        right |= (folds == fold) & found & ((distances < thresholds[(true - false).argmax()]) == same)
    return right


def interval(statistic: Callable[[np.ndarray], float], people: int, draws: int = 500) -> tuple[float, float]:
    """A 95% percentile bootstrap interval. `statistic` takes how often each person was drawn, (people,)."""
    counts = np.random.default_rng(0).multinomial(people, np.full(people, 1 / people), draws)
    values = np.array([statistic(draw) for draw in counts])
    values = values[~np.isnan(values)]
    low, high = np.quantile(values, [0.025, 0.975]) if len(values) else (np.nan, np.nan)
    return float(low), float(high)


def mean_interval(values: np.ndarray, units: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """The same for a mean of values (n,). `units` (n,) say whose each is, and those are what is resampled."""
    names, unit = np.unique(units, return_inverse=True)
    own_weights = np.ones(len(values)) if weights is None else weights
    return interval(lambda counts: share(values, own_weights * counts[unit]), len(names))


def ranks(distances: np.ndarray, same: np.ndarray) -> np.ndarray:
    """Each probe's own person's place in the gallery, from 1. A tie counts against it, and a miss is infinite."""
    own = np.where(same, distances, np.inf).min(1)
    return np.where(np.isfinite(own), 1 + ((distances <= own[:, None]) & ~same).sum(1), np.inf)


class PairDistances:
    """Pairs of one person and of two. Each statistic takes a weight for every pair, in the order that they were given.

    A missed face fails a pair of one person at every threshold. It earns nothing in a pair of two, which is left out.
    """

    def __init__(self, distances: np.ndarray, same: np.ndarray) -> None:
        steps, self._step = np.unique(distances, return_inverse=True)
        self._same, self._strangers, self._is_reachable = same, ~same & np.isfinite(distances), steps < np.inf

    def roc(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """False and true accept rates, as the threshold rises past each distance."""
        false, true = (
            np.bincount(self._step, weights * kind).cumsum()[self._is_reachable] / max((weights * kind).sum(), 1e-12)
            for kind in (self._strangers, self._same)
        )
        return np.append(0, false), np.append(0, true)

    def area(self, weights: np.ndarray) -> float:
        """Under the ROC curve."""
        return float(integrate.trapezoid(*self.roc(weights)[::-1]))

    def equal_error_rate(self, weights: np.ndarray) -> float:
        false, true = self.roc(weights)
        excess = false - (1 - true)
        return float(np.interp(0, excess, false)) if excess[-1] >= 0 else 1.0

    def true_accepts_at(self, weights: np.ndarray, false_accepts: float) -> float:
        false, true = self.roc(weights)
        return float(true[false <= false_accepts * (1 + 1e-9)].max())
