"""Setting a match threshold from few people, so that it still holds for new ones."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

FALSE_ACCEPTS = 0.01
FEWEST_PEOPLE = 8
# The margin for a small sample, in standard errors. Chosen on subsets of the train and val people.
MARGIN = 0.6


def _deviations(false_accepts: float) -> float:
    return -NormalDist().inv_cdf(false_accepts)


@dataclass(frozen=True)
class Threshold:
    distance: float
    """For one comparison: two faces match below it."""
    spread: float
    """The standard deviation of strangers' distances, widened by the margin."""

    def among(self, gallery_size: int) -> float:
        """The threshold at which a stranger is as unlikely to match anyone in a gallery as to match one face."""
        further = _deviations(FALSE_ACCEPTS / gallery_size) - _deviations(FALSE_ACCEPTS)
        return max(0.0, self.distance - further * self.spread)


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
