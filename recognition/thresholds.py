"""Setting a match threshold from few people, so that it still holds for new ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

FALSE_ACCEPTS = 0.01
FEWEST_PEOPLE = 8
# The margin for a small sample, in standard errors. Chosen on subsets of the train and val people.
MARGIN = 0.6
# The rates at which strangers are counted, as far as there are enough pairs for a few to lie under the limit.
_TAIL_RATES, _FEWEST_UNDER = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5), 4
# Other people may hold more look-alikes, so only this share of a rate is used up on those measured.
_TAIL_SHARE = 0.7

Tail = tuple[tuple[float, float], ...]
"""Rates of false accepts, from the largest down, and the distance that keeps to each."""


def _deviations(false_accepts: float) -> float:
    return -NormalDist().inv_cdf(false_accepts)


@dataclass(frozen=True)
class Threshold:
    distance: float
    """At `FALSE_ACCEPTS`: two faces match below it."""
    spread: float
    """The standard deviation of strangers' distances, widened by the margin."""
    tail: Tail = ()
    """Measured on the nearest strangers."""

    def at(self, false_accepts: float) -> float:
        """For one comparison. In a gallery, each gets an equal part of the rate. A normal fit extends the tail."""
        if false_accepts == FALSE_ACCEPTS:
            return self.distance
        rates, distances = zip(*sorted((dict(self.tail) | {FALSE_ACCEPTS: self.distance}).items())[::-1], strict=True)
        known, wanted = list(map(_deviations, rates)), _deviations(false_accepts)
        beyond = max(0.0, wanted - known[-1])
        return max(0.0, float(np.interp(wanted, known, distances)) - beyond * self.spread)


def measure_tail(groups: Sequence[np.ndarray], distance: float) -> Tail:
    """That of the hardest of several groups of strangers' distances, around the `distance` that keeps to 1%.

    Beyond what a small group can show, it stays as far below the largest group as it was.
    """
    largest = max(groups, key=len)
    rates = [rate for rate in _TAIL_RATES if rate * _TAIL_SHARE * len(largest) >= _FEWEST_UNDER]
    shares = np.array(rates) * _TAIL_SHARE
    limits = on_largest = np.quantile(largest, shares, method="lower")
    for group in groups:
        shown = np.maximum(shares, min(1, _FEWEST_UNDER / len(group)))
        harder_by = np.quantile(largest, shown, method="lower") - np.quantile(group, shown, method="lower")
        limits = np.minimum(limits, on_largest - harder_by)
    return tuple(
        (rate, round(max(limit, distance) if rate > FALSE_ACCEPTS else min(limit, distance), 4))
        for rate, limit in zip(rates, limits.tolist(), strict=True)
        if rate != FALSE_ACCEPTS
    )


def observed_limit(impostors: np.ndarray) -> float:
    """The distance below which a quarter of the allowed share of these strangers lie."""
    return float(np.quantile(impostors, FALSE_ACCEPTS / 4, method="lower"))


def fit_threshold(impostors: np.ndarray, people: int) -> Threshold:
    """From the distances between photos of `people` different people.

    It is the stricter of a normal fit with a margin, and what was observed, since look-alikes make the
    tail heavier than a normal's. Pairs share people, so the sample is only as large as the number of people.
    """
    needed = _deviations(FALSE_ACCEPTS)
    margin = MARGIN * np.sqrt((1 + needed**2 / 2) / people)
    spread = float(impostors.std() * (1 + margin / needed))
    return Threshold(max(0.0, min(float(impostors.mean()) - needed * spread, observed_limit(impostors))), spread)
