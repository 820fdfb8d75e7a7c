"""Which photos are the gallery, and which are probed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ftgan.data.layouts import CFP, Photo
from ftgan.data.splits import read_splits
from ftgan.errors import FtganError

DESCRIPTIONS = {
    "unseen": "Only people that no compared model was trained or calibrated on are probed.",
    "everyone": "Everyone is probed, including people that a model was trained on.",
    "paper-hpid": "The FT-GAN paper's: series 2 against series 1's fronts, with the probes redrawn 20 times.",
    "paper-multipie": "The FT-GAN paper's: 200 random probes at each yaw from 30°, redrawn 20 times.",
    "setting2": "Multi-PIE Setting 2: the side views of the people after the first 200, in each session's first "
    "recording, under every light.",
}
_DATASETS = {"paper-hpid": "hpid", "paper-multipie": "multipie", "setting2": "multipie"}
REPEATS = 20
# The paper's Multi-PIE photos at each yaw.
PAPER_TRAINING, PAPER_PROBES = 400, 200
_PAPER_LEAST_YAW = 30
_SETTING2_TRAINING = 200
_EVEN_LIGHT = "07"
# A list with more distinct yaws than this is grouped in steps of 15°.
_MOST_YAWS, YAW_STEP = 13, 15
PROFILE = "profile"
"""Stands for the yaw of CFP's profiles, which is anything from about 45° to 90°."""
UNKNOWN = "unknown"
"""For a photo without a yaw in which no face was found. It is still probed, and fails."""
YawGroup = float | str
# A full profile is estimated at about 77°.
_ESTIMATED_RANGES = {"estimated under 55": (0, 55), "estimated 55 to 70": (55, 70), "estimated from 70": (70, np.inf)}


@dataclass(frozen=True)
class Trial:
    gallery: list[Photo]
    """One front of each person."""
    probes: list[Photo]
    weights: np.ndarray
    """How often each probe was drawn."""
    estimated_yaws: np.ndarray | None = None
    """For CFP's profiles, which have no stated yaw: each probe's by ftgan's 3D fit, or NaN."""

    def groups(self) -> dict[YawGroup, np.ndarray]:
        """The same as `by_yaw`, and then CFP's profiles again, in ranges of their estimated yaws."""
        groups = self.by_yaw()
        if self.estimated_yaws is not None:
            yaws = np.abs(self.estimated_yaws)
            for title, (least, beyond) in _ESTIMATED_RANGES.items():
                if len(rows := np.flatnonzero((yaws >= least) & (yaws < beyond))):
                    groups[title] = rows
        return groups

    def by_yaw(self) -> dict[YawGroup, np.ndarray]:
        """The probes' indices at each size of yaw, left and right together, and then those of no known yaw."""
        yaws = np.abs([photo.yaw for photo in self.probes])
        unknown = np.isnan(yaws)
        if len(set(yaws[~unknown])) > _MOST_YAWS:
            yaws = (yaws / YAW_STEP).round() * YAW_STEP
        masks: dict[YawGroup, np.ndarray] = {float(yaw): yaws == yaw for yaw in np.unique(yaws[~unknown])}
        of_cfp = np.array([photo.dataset == CFP for photo in self.probes])
        masks |= {PROFILE: unknown & of_cfp, UNKNOWN: unknown & ~of_cfp}
        return {group: np.flatnonzero(mask) for group, mask in masks.items() if mask.any()}


def group_title(group: YawGroup | None) -> str:
    """None stands for all yaws together."""
    return "all" if group is None else group if isinstance(group, str) else f"{group:g}°"


def plan_trial(protocol: str, photos: Sequence[Photo], unseen: Callable[[Photo], bool]) -> Trial:
    """`unseen` says which photos the default protocol may probe."""
    if protocol not in DESCRIPTIONS:
        raise FtganError(f"There is no protocol '{protocol}'. Choose from: {', '.join(DESCRIPTIONS)}.")
    photos = _eligible(protocol, photos)
    if protocol == "setting2":
        photos = [photo for photo in photos if int(photo.name) > _SETTING2_TRAINING]
    fronts = enrol(photos)
    if len(fronts) < 2:
        raise FtganError("The gallery needs a frontal photo (yaw under 5°) of at least two people.")
    probes = _others(photos, fronts)
    if protocol == "unseen":
        seen = {photo.person for photo in photos if not unseen(photo)}
        probes = [photo for photo in probes if photo.person not in seen]
    if protocol == "setting2":
        probes = [photo for photo in probes if not photo.frontal]
    if protocol == "paper-multipie":
        probes = [photo for photo in probes if abs(photo.yaw) >= _PAPER_LEAST_YAW]
    if not probes:
        raise FtganError(
            "No photo is left to probe. Each person needs a front and another photo; and the unseen protocol "
            "skips people that a method was trained or calibrated on (see --method and --protocol)."
        )
    drawn = _redraw(probes, protocol == "paper-multipie") if protocol.startswith("paper-") else Counter(probes)
    probes = [photo for photo in probes if photo in drawn]
    return Trial(list(fronts.values()), probes, np.array([drawn[photo] for photo in probes]))


def training_photos(protocol: str, photos: Sequence[Photo]) -> list[Photo]:
    """What a published protocol trains on. It never probes these photos."""
    if protocol not in _DATASETS:
        raise FtganError(f"Training knows no protocol '{protocol}'. Choose from: {', '.join(_DATASETS)}.")
    photos = _eligible(protocol, photos)
    if protocol == "paper-hpid":
        return [photo for photo in photos if photo.sitting == "1"]
    if protocol == "setting2":
        return [photo for photo in photos if int(photo.name) <= _SETTING2_TRAINING]
    turned = [photo for photo in _others(photos, enrol(photos)) if abs(photo.yaw) >= _PAPER_LEAST_YAW]
    posed = [photo for pool in _pools(turned) for photo in pool[: _training_count(pool)]]
    sittings = {(photo.person, photo.sitting) for photo in posed}
    return posed + [photo for photo in photos if photo.frontal and (photo.person, photo.sitting) in sittings]


def _eligible(protocol: str, photos: Sequence[Photo]) -> list[Photo]:
    if protocol in _DATASETS:
        photos = [photo for photo in photos if photo.dataset == _DATASETS[protocol]]
        if not photos:
            raise FtganError(f"The {protocol} protocol is for {_DATASETS[protocol]}, and the data holds none of it.")
    return [photo for photo in photos if photo.tilt == 0 and _neutral(photo)]


def _others(photos: Sequence[Photo], fronts: dict[str, Photo]) -> list[Photo]:
    """The enrolled people's photos that can be probed.

    HPID's series 1 was shot in the same minutes as its front. Of CFP, only the profiles count.
    """
    others = [photo for photo in photos if photo.person in fronts and photo != fronts[photo.person]]
    others = [photo for photo in others if (photo.dataset, photo.sitting) != ("hpid", "1")]
    return [photo for photo in others if not (photo.dataset == CFP and photo.frontal)]


def _neutral(photo: Photo) -> bool:
    """Multi-PIE's protocols take the first recording of each session, which is neutral."""
    return photo.dataset != "multipie" or photo.sitting[3:5] == "01"


def enrol(photos: Sequence[Photo]) -> dict[str, Photo]:
    """Each person's first front: London's neutral one, HPID's of series 1, Multi-PIE's earliest in even light."""
    fronts = [photo for photo in photos if photo.frontal]
    fronts.sort(key=lambda p: (p.dataset == "multipie" and not p.sitting.endswith(_EVEN_LIGHT), p.sitting))
    enrolled: dict[str, Photo] = {}
    for photo in fronts:
        enrolled.setdefault(photo.person, photo)
    return enrolled


def _pools(probes: Collection[Photo]) -> list[list[Photo]]:
    """The photos of each size of yaw, in a fixed random order."""
    by_yaw = defaultdict(list)
    for photo in sorted(probes, key=lambda photo: photo.path.name):
        by_yaw[abs(photo.yaw)].append(photo)
    random = np.random.default_rng(0)
    return [[photos[i] for i in random.permutation(len(photos))] for photos in by_yaw.values()]


def _training_count(pool: Sequence[Photo]) -> int:
    return min(PAPER_TRAINING, 2 * len(pool) // 3)


def _redraw(probes: Collection[Photo], hold_out_training: bool) -> Counter[Photo]:
    random = np.random.default_rng(1)
    drawn: Counter[Photo] = Counter()
    for pool in _pools(probes):
        if hold_out_training:
            pool = pool[_training_count(pool) :]
        for _ in range(REPEATS):
            # HPID has no photos to spare, so its draws are with replacement.
            chosen = random.choice(len(pool), min(PAPER_PROBES, len(pool)), replace=not hold_out_training)
            drawn.update(pool[i] for i in chosen)
    return drawn


def probed_people(
    data: Path, people: Path | None, split: str, photos: Sequence[Photo] | None = None
) -> tuple[list[Photo], list[Photo]]:
    """All the photos, and those of the split. If no one is set aside, those are all of them too.

    Each split of CFP is a benchmark of its own, so the other's photos are not among "all".
    """
    if split not in ("test", "val"):
        raise FtganError(f"The split must be test or val, not '{split}'.")
    splits = read_splits([data], people, photos)
    everyone = [photo for own in splits.values() for photo in own]
    if not splits["test"] and not splits["val"]:
        return everyone, everyone
    if not splits[split] and all(photo.dataset == CFP for photo in everyone):
        raise FtganError(f"Nobody in {data} is in the {split} split. Choose the other with --split.")
    chosen = set(splits[split])
    return [photo for photo in everyone if photo.dataset != CFP or photo in chosen], splits[split]
