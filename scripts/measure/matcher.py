"""The matcher's error rates on the test people, for docs/accuracy.md.

python -m scripts.measure.matcher DATA CACHE_FILE RECOGNIZER [--refine]
"""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import combinations
from pathlib import Path

import numpy as np

from ftgan import Matcher
from ftgan.data.layouts import Photo
from ftgan.data.protocols import enrol
from ftgan.data.splits import read_splits
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.matching.calibration import POSES
from ftgan.matching.template import Template
from recognition.search import search

Faces = Mapping[Photo, Template]


def embed_photos(matcher: Matcher, photos: Sequence[Photo], cache_file: Path) -> Faces:
    with closing(EmbeddingCache(cache_file)) as cache:
        found = zip(photos, matcher.describe_files((photo.path for photo in photos), cache), strict=True)
        return {photo: template for photo, template in found if isinstance(template, Template)}


def pair_rates(matcher: Matcher, faces: Faces) -> dict[tuple[str, ...], tuple[float, float, int]]:
    """For each pair of estimated poses: true accepts, false accepts, and the number of pairs of strangers."""
    matches: dict[tuple[str, ...], tuple[list[bool], list[bool]]] = defaultdict(lambda: ([], []))
    for (a, first), (b, second) in combinations(faces.items(), 2):
        poses = tuple(sorted((first.pose, second.pose), key=POSES.index))
        matches[poses][a.person != b.person].append(matcher.compare(first, second).match)
    return {
        poses: (float(np.mean(own or np.nan)), float(np.mean(others)), len(others))
        for poses, (own, others) in sorted(matches.items(), key=lambda item: [*map(POSES.index, item[0])])
        if others
    }


def named(matcher: Matcher, probe: Template, gallery: Faces) -> str | None:
    """Whom `identify` takes the probe for."""
    chunk = (
        np.stack([one.embedding for one in gallery.values()]),
        np.array([POSES.index(one.pose) for one in gallery.values()]),
    )
    found = search(probe.embedding[None], np.array([matcher.gallery_limits(probe, len(gallery))]), [chunk])
    return list(gallery)[found.index[0]].person if found.accepted[0] else None


def stranger_rates(matcher: Matcher, probes: Faces, known: Faces) -> tuple[float, float]:
    """The share of probes that `identify` names rightly, and that it names at all once their own front is removed."""
    fronts = {photo: known[photo] for photo in enrol(list(known)).values()}
    right, wrong = [], []
    for photo, probe in probes.items():
        if photo not in fronts:
            others = {front: template for front, template in fronts.items() if front.person != photo.person}
            right.append(named(matcher, probe, fronts) == photo.person)
            wrong.append(bool(named(matcher, probe, others)))
    return float(np.mean(right)), float(np.mean(wrong))


def main(data: Path, cache: Path, recognizer: str, refine: bool) -> None:
    matcher, splits = Matcher(recognizer, refine=refine), read_splits([data], None)
    fronts = list(enrol([photo for split in splits.values() for photo in split]).values())
    known = embed_photos(matcher, fronts, cache)
    for dataset in ("london", "hpid"):
        photos = [photo for photo in splits["test"] if photo.dataset == dataset and photo.tilt == 0]
        faces = embed_photos(matcher, photos, cache)
        print(f"{dataset}: faces found in {len(faces)} of {len(photos)} photos")
        for poses, (true, false, pairs) in pair_rates(matcher, faces).items():
            print(f"  {' / '.join(poses)}: true accepts {true:.0%}, false accepts {false:.2%} of {pairs}")
        for pose in (*POSES, None):
            if asked := {photo: face for photo, face in faces.items() if pose in (face.pose, None)}:
                right, wrong = stranger_rates(matcher, asked, known)
                print(f"  identify among {len(known)}, {pose or 'all'}: named {right:.0%}, strangers named {wrong:.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], "--refine" in sys.argv)
