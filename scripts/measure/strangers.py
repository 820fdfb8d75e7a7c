"""How many strangers `identify` names, in every set of people that we have, for docs/accuracy.md.

python -m scripts.measure.strangers DATASETS CACHE_FILE RECOGNIZER [--refine]
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ftgan import Matcher, Template
from ftgan.data.layouts import Photo, spread
from ftgan.data.portraits import read_portraits
from ftgan.data.protocols import enrol
from ftgan.data.splits import read_splits
from ftgan.matching.calibration import POSES
from scripts.measure.matcher import embed_photos

GALLERY_SIZES = (20, 100)
_GALLERIES, _MOST_SINGLE_PHOTOS, _CFP_FRONTS_EACH = 200, 400, 2


def sets_of_people(datasets: Path) -> dict[str, tuple[list[Photo], list[Photo]]]:
    """For each: one photo of everyone who may be enrolled, and the photos that are asked about."""
    sets = {}
    for name in ("london", "hpid"):
        splits = read_splits([datasets / "data" / name], None)
        fronts = enrol([photo for photos in splits.values() for photo in photos])
        sets[name] = list(fronts.values()), [photo for photo in splits["test"] if photo.tilt == 0]
    cfp = read_splits([datasets / "cfp"], None)["test"]
    asked = [photo for photo in cfp if not photo.frontal or int(photo.path.stem) <= _CFP_FRONTS_EACH]
    sets["cfp"] = list(enrol(cfp).values()), asked
    singles = defaultdict[str, list[Photo]](list)
    for path in sorted((datasets / "lfw").glob("*/*")):
        if not singles["lfw"] or singles["lfw"][-1].name != path.parent.name:
            singles["lfw"].append(Photo(path, "lfw", path.parent.name, 0))
    for photo in read_portraits(datasets / "portraits").photos:
        singles[photo.sitting].append(photo)
    return sets | {name: (spread(own, _MOST_SINGLE_PHOTOS),) * 2 for name, own in singles.items()}


def strangers_named(
    matcher: Matcher, known: Sequence[tuple[str, Template]], asked: Sequence[tuple[str, Template]], size: int
) -> float:
    """The share of the asked faces that get a name, over random galleries of `size` other people, or all there are."""
    size, poses = min(size, len(known) - 1), [POSES.index(face.pose) for _, face in known]
    distances = matcher.distances(*(np.stack([face.embedding for _, face in side]) for side in (asked, known)))
    accepted = distances < np.array([matcher.gallery_limits(face, size) for _, face in asked])[:, poses]
    own = np.array([person for person, _ in asked])[:, None] == np.array([person for person, _ in known])
    random, rates = np.random.default_rng(0), []
    for _ in range(_GALLERIES):
        # A face's own person sorts last, and so is never enrolled.
        enrolled = (random.random(own.shape) + own).argsort(1)[:, :size]
        rates.append(np.take_along_axis(accepted, enrolled, 1).any(1).mean())
    return float(np.mean(rates))


def main(datasets: Path, cache: Path, recognizer: str, refine: bool) -> None:
    matcher = Matcher(recognizer, refine=refine)
    for name, sides in sets_of_people(datasets).items():
        faces = embed_photos(matcher, list(dict.fromkeys(photo for side in sides for photo in side)), cache)
        known, asked = (
            [(photo.person, faces[photo]) for photo in side if photo in faces and not faces[photo].refusal]
            for side in sides
        )
        rates = (f"{strangers_named(matcher, known, asked, size):.2%}" for size in GALLERY_SIZES)
        print(f"{name}, {len(asked)} faces against {len(known)} people: {' and '.join(rates)} named")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], "--refine" in sys.argv)
