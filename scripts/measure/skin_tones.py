"""Figures by skin tone on CFP's val people, for docs/model-card.md.

python -m scripts.measure.skin_tones CFP CACHE_FILE

A person's tone is the mean lightness of their cheeks in three fronts, so it also depends on those photos' light.
"""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from alignment.geometry.canvas import photo_extents
from ftgan import Frontalizer, Located
from ftgan.benchmark.recognition.evaluators import Evaluator
from ftgan.benchmark.recognition.methods import Frontalized, Probe
from ftgan.data.protocols import enrol
from ftgan.data.splits import read_splits
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.matching.recognizers import load_recognizer
from ftgan.pipeline.stages.locate.quality import LEAST_LIGHT, Fault, colours_of_faces, measure_exposure
from recognition.metrics import rank_one

_FRONTS_EACH, _PROFILES_EACH = 3, 2
# Where each group ends, as a share of the people from the darkest up.
_GROUPS = {"Darkest fifth": 0.2, "Next two fifths": 0.6, "Palest two fifths": 1.0}


def too_dark_from(face: Located) -> float:
    """The share of its photo's brightness at which a face starts to be too dark."""
    exposure = measure_exposure(face.canvas, face.head.keypoints[None], photo_extents([face.photo], face.window))
    return LEAST_LIGHT / float(exposure.light)


def main(cfp: Path, cache_file: Path) -> None:
    frontalizer, photos = Frontalizer(device="cpu"), read_splits([cfp], None)["val"]
    gallery, locator = list(enrol(photos).values()), frontalizer.locator
    lightness: dict[str, list[float]] = {front.person: [] for front in gallery}
    for photo in photos:
        if photo.frontal and int(photo.path.stem) <= _FRONTS_EACH and (face := Probe(photo.path, locator).face):
            lightness[photo.person].append(
                float(colours_of_faces(face.canvas, face.head.keypoints[None]).mean(1).median())
            )
    by_tone = sorted(lightness, key=lambda person: np.mean(lightness[person]))

    profiles = [photo for photo in photos if not photo.frontal and int(photo.path.stem) <= _PROFILES_EACH]
    probes = [Probe(photo.path, locator) for photo in profiles]
    same = np.array([photo.person for photo in profiles])[:, None] == [front.person for front in gallery]
    columns = {
        "missed": np.array([probe.face is None for probe in probes]),
        "face covered": np.array([bool(probe.face and Fault.COVERED in probe.face.quality.faults) for probe in probes]),
        "too dark from": np.array([too_dark_from(probe.face) if probe.face else np.nan for probe in probes]),
    }
    with closing(EmbeddingCache(cache_file)) as cache:
        for name in ("dlib", "facenet", "sface"):
            judge = Evaluator(load_recognizer(name, torch.device("cpu")), Frontalized("gan", frontalizer))
            known = [judge.embed(Probe(front.path, locator), cache, True) for front in gallery]
            distances = judge.compare([judge.embed(probe, cache, False) for probe in probes], known).distances
            columns[f"{name} rank-1"] = rank_one(distances, same)
    groups = np.searchsorted(
        list(_GROUPS.values()), [(by_tone.index(one.person) + 1) / len(by_tone) for one in profiles]
    )
    for number, title in enumerate(_GROUPS):
        means = (f"{name} {np.nanmean(values[groups == number]):.1%}" for name, values in columns.items())
        print(f"{title}, {(groups == number).sum()} profiles: {', '.join(means)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
