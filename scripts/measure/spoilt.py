"""What the matchers make of spoilt fronts, and how often a turned photo comes out upright, for docs/accuracy.md.

python -m scripts.measure.spoilt SHARED [val]
"""

import sys
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from ftgan import Located, Locator, Matcher, Template
from ftgan.benchmark.report.output import markdown
from ftgan.data.layouts import spread
from ftgan.data.protocols import enrol
from ftgan.data.splits import read_splits
from ftgan.files.images import load_image
from scripts.measure.spoilers import SPOILERS, turned

_CFP_PEOPLE, _TURNED_PHOTOS = 24, 60
_RECOGNIZERS = ("mobilefacenet", "facenet", "dlib")


def strangers_accepted(matcher: Matcher, templates: Sequence[Template | None]) -> float:
    """Among the pairs that it judges. Each template is another person's."""
    judged = [template for template in templates if template and not template.refusal]
    return float(np.mean([matcher.compare(a, b).match for a, b in combinations(judged, 2)] or [False]))


def way_up(locator: Locator, faces: Sequence[Located]) -> tuple[float, float]:
    """The shares of turned photos that give the upright face, and that give none. The others are wrong."""
    right, missed = [], []
    for number, face in enumerate(faces):
        degrees = 90 * (1 + number % 3)
        found = locator.largest(turned(degrees)(face))
        right.append(found is not None and abs((found.roll - face.roll - degrees + 180) % 360 - 180) < 20)
        missed.append(found is None)
    return float(np.mean(right)), float(np.mean(missed))


def main(shared: Path, split: str = "test") -> None:
    matchers = [Matcher(name) for name in _RECOGNIZERS]
    locator = matchers[0].embedder.frontalizer.locator
    london, cfp = (read_splits([shared / name], None)[split] for name in ("data/london", "cfp"))
    fronts = [*enrol(london).values(), *spread(list(enrol(cfp).values()), _CFP_PEOPLE)]
    faces = [face for photo in fronts if (face := locator.largest(load_image(photo.path)))]
    clean = [matcher.templates_of(faces) for matcher in matchers]
    rows = []
    for name, spoil in SPOILERS.items():
        found, cells = [locator.largest(spoil(face)) for face in faces], []
        for matcher, owners in zip(matchers, clean, strict=True):
            spoilt = [
                matcher.templates_of([face])[0] if face and not face.quality.photo_faults else None for face in found
            ]
            owned = np.mean([bool(a and matcher.compare(a, b)) for a, b in zip(spoilt, owners, strict=True)])
            cells += [f"{100 * owned:.0f}", f"{100 * strangers_accepted(matcher, spoilt):.1f}"]
        rows.append([name, f"{100 * np.mean([template is None for template in spoilt]):.0f}", *cells])
    print(f"{len(faces)} people")
    columns = [f"{name}: {whom}" for name in _RECOGNIZERS for whom in ("owner", "strangers")]
    print(markdown(["%", "refused", *columns], rows))
    for name, photos in (("London", london), ("CFP", cfp)):
        upright = [
            face for one in spread(photos, _TURNED_PHOTOS + 1) if (face := locator.largest(load_image(one.path)))
        ]
        right, missed = way_up(locator, upright)
        print(f"{name}, {len(upright)} turned photos: {right:.0%} upright, {missed:.0%} no face")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
