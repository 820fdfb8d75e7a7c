"""How often the keypoints are grossly off on CFP's profiles, for docs/accuracy.md.

python -m scripts.measure.cfp_keypoints CFP [val]
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from alignment.geometry.layouts import CHIN, MIRRORED, NOSE_BRIDGE, NOSE_TIP
from ftgan import Locator
from ftgan.data.splits import read_splits
from ftgan.files.images import load_image

# iBUG's nearest to each of CFP's 30 points, on a face that looks to the image's left. The first eight are the jaw.
IBUG_POINTS = [*range(16, 7, -1), 26, 24, 22, 45, 44, 43, 42, 46, 47, 27, 28, 29, 30, 33, 34, 35, 54, 51, 62, 57, 66]
JAW_POINTS = 8
GROSS_ERROR = 0.08


def errors(locator: Locator, profiles: Sequence[Path]) -> np.ndarray:
    """Each face's mean error off the jaw, as a share of its height from nose bridge to chin. Infinite if missed."""
    found = np.full(len(profiles), np.inf)
    for row, path in enumerate(profiles):
        true = np.loadtxt(path.parents[3] / "Fiducials" / Path(*path.parts[-3:]).with_suffix(".txt"), delimiter=",")
        bridge, tip, chin = (true[IBUG_POINTS.index(point)] for point in (NOSE_BRIDGE, NOSE_TIP, CHIN))
        numbers = IBUG_POINTS if tip[0] < true[0, 0] else [MIRRORED[point] for point in IBUG_POINTS]
        if face := locator.largest(load_image(path)):
            distances = np.linalg.norm(face.keypoints.numpy()[numbers] - true, axis=1)
            found[row] = distances[JAW_POINTS:].mean() / np.linalg.norm(bridge - chin)
    return found


def profiles_of(cfp: Path, split: str) -> list[Path]:
    return [photo.path for photo in read_splits([cfp], None)[split] if photo.path.parent.name == "profile"]


def main(cfp: Path, split: str = "test") -> None:
    found = errors(Locator(), profiles_of(cfp, split))
    print(
        f"CFP {split}, {len(found)} profiles: {(found > GROSS_ERROR).mean():.1%} off by over {GROSS_ERROR:.0%}, "
        f"with the {np.isinf(found).mean():.1%} that were missed; median error {np.median(found):.1%}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
