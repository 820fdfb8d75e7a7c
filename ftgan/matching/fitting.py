"""Choosing each pose's input and each pair of poses' threshold, from embedded photos of known people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from ftgan.matching.calibration import POSES, PosePair, pair_name, pose_of
from recognition.metrics import rank_one
from recognition.search import Metric
from recognition.thresholds import FEWEST_PEOPLE, Threshold, fit_threshold, measure_tail, observed_limit

# Frontalizing must gain this much rank-1 to be used, and this many standard errors over people. A calibration makes
# six such comparisons on few people, so less could be chance.
LEAST_GAIN, LEAST_STANDARD_ERRORS = 0.05, 2.5
# Nor may it cost the threshold of a pair of poses at which the originals accept this share of the true pairs.
WORKING_TRUE_ACCEPTS = 0.5


@dataclass(frozen=True)
class Samples:
    """One row for each photo."""

    person: np.ndarray
    dataset: np.ndarray
    yaw: np.ndarray
    unseen: np.ndarray
    """Whether the frontalizer never trained on the person. Other people's frontalized faces are too good to count."""
    original: np.ndarray
    frontalized: np.ndarray
    metric: Metric
    subgroups: Sequence[np.ndarray] = ()
    """Masks of people within one dataset who may look more alike than the rest, such as those of one ethnicity."""

    def at(self, pose: str) -> np.ndarray:
        return np.array([pose_of(yaw) == pose for yaw in self.yaw])

    def blend(self, rows: np.ndarray, share: float) -> np.ndarray:
        return self.original[rows] + share * (self.frontalized[rows] - self.original[rows])


def choose_shares(samples: Samples, loosest: float = np.inf) -> dict[str, float]:
    """For each pose, the share of the frontalized face that identifies unseen people best against one front each."""
    fronts = np.flatnonzero(samples.at("frontal"))
    fronts = fronts[np.abs(samples.yaw[fronts]).argsort(kind="stable")]
    gallery = fronts[np.unique(samples.person[fronts], return_index=True)[1]]
    shares = dict.fromkeys(POSES, 0.0)
    on_originals = fit_pairs(samples, shares, loosest)
    working = {name for name, pair in on_originals.items() if (pair.true_accepts or 0) >= WORKING_TRUE_ACCEPTS}
    for pose in POSES[1:]:
        probes = samples.at(pose) & samples.unseen & np.isin(samples.person, samples.person[gallery])
        if len(set(samples.person[probes])) < FEWEST_PEOPLE:
            continue
        same = samples.person[probes, None] == samples.person[gallery]
        hits = {
            share: rank_one(samples.metric(samples.blend(probes, share), samples.original[gallery]), same).astype(float)
            for share in (0.0, 0.5, 1.0)
        }
        helping = [share for share in hits if _clear_gain(hits[share] - hits[0], samples.person[probes])]
        best = max(helping, key=lambda share: hits[share].mean(), default=0.0)
        # Only unseen people count for a frontalized face, and they may be too few at some pair of poses.
        if best and working <= fit_pairs(samples, shares | {pose: best}, loosest).keys():
            shares[pose] = best
    return shares


def _clear_gain(gains: np.ndarray, person: np.ndarray) -> bool:
    each = np.array([gains[person == name].mean() for name in np.unique(person)])
    return each.mean() >= max(LEAST_GAIN, LEAST_STANDARD_ERRORS * each.std(ddof=1) / len(each) ** 0.5)


def fit_pairs(samples: Samples, shares: dict[str, float], loosest: float) -> dict[str, PosePair]:
    """Each threshold is that of the hardest dataset or subgroup, and never above `loosest`."""
    datasets = [samples.dataset == name for name in sorted(set(samples.dataset))]
    groups = [*datasets, *samples.subgroups]
    on_fronts = [_Comparison(samples, shares, "frontal", "frontal", group).threshold() for group in groups]
    front_limits = {place: found.distance for place, found in enumerate(on_fronts) if found and found.distance}
    pairs = {}
    for a, b in combinations_with_replacement(POSES, 2):
        comparisons = [_Comparison(samples, shares, a, b, group) for group in groups]
        fitted = {place: found for place, one in enumerate(comparisons) if (found := one.threshold())}
        if not fitted:
            continue
        hardest = min(fitted, key=lambda place: fitted[place].distance)
        # A subgroup's strangers are in their dataset too, so a handful of them adds nothing but noise.
        counted = [one for place, one in enumerate(comparisons) if place < len(datasets) or place in fitted]
        impostors = [own for one in counted for own in one.impostors]
        limits = [loosest, fitted[hardest].distance, *map(observed_limit, impostors)]
        measured = min(limits)
        if hardest in front_limits:
            # A group with too few people to fit still bounds the threshold, by how much harder its fronts are.
            too_few = front_limits.keys() - fitted.keys()
            limits += (fitted[hardest].distance * front_limits[place] / front_limits[hardest] for place in too_few)
        genuine = np.concatenate([one.genuine for one in comparisons[: len(datasets)]])
        accepts = round(float((genuine < min(limits)).mean()), 3) if len(genuine) else None
        people = sum(one.people for one in comparisons[: len(datasets)])
        distance, spread = round(min(limits), 4), round(fitted[hardest].spread, 4)
        if (shares[a] or shares[b]) and measured:
            # Only the few unseen people count for a frontalized face, so the look-alikes among the others would be
            # missed at every rate. The whole tail is tightened as much as the threshold was.
            impostors = [own * min(limits) / measured for own in impostors]
        tail = measure_tail(impostors, distance)
        pairs[pair_name(a, b)] = PosePair(distance, spread, tail, people=people, true_accepts=accepts)
    return pairs


class _Comparison:
    """Two poses within one group of photos. Strangers from different studios are too easy to tell apart to count."""

    def __init__(self, samples: Samples, shares: dict[str, float], a: str, b: str, group: np.ndarray) -> None:
        allowed = group & (samples.unseen | (shares[a] == shares[b] == 0))
        rows, columns = (np.flatnonzero(samples.at(pose) & allowed) for pose in (a, b))
        distances = samples.metric(samples.blend(rows, shares[a]), samples.blend(columns, shares[b]))
        same = samples.person[rows, None] == samples.person[columns]
        self.people = min(len(set(samples.person[side])) for side in (rows, columns))
        self.genuine = distances[same & (rows[:, None] != columns)]
        # Strangers who look the same way are more alike than those who look opposite ways.
        one_way = (samples.yaw[rows, None] * samples.yaw[columns] >= 0) | (a == "frontal")
        self.impostors = [distances[group] for group in (~same & one_way, ~same & ~one_way) if group.any()]
        # A frontalized stranger drifts towards the people that the frontalizer learnt from, who may be in a gallery.
        for made, real in ((a, b), (b, a)):
            strangers = np.flatnonzero(samples.at(made) & allowed)
            known = samples.at(real) & group & ~samples.unseen
            if shares[made] and not shares[real] and len(strangers) and known.any():
                distances = samples.metric(samples.blend(strangers, shares[made]), samples.original[known])
                self.impostors.append(distances.ravel())

    def threshold(self) -> Threshold | None:
        if self.people < FEWEST_PEOPLE:
            return None
        fits = [fit_threshold(group, self.people) for group in self.impostors]
        return replace(min(fits, key=lambda fit: fit.distance), spread=max(fit.spread for fit in fits))
