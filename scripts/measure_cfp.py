"""The figures on CFP that `ftgan benchmark` doesn't give, for docs/accuracy.md.

python -m scripts.measure_cfp CFP CACHE_FILE [val]
"""

import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from ftgan import Frontalizer, Matcher, NoFaceError
from ftgan.benchmark.recognition.contestants import Contestant
from ftgan.benchmark.recognition.methods import Frontalized, Method, Probe
from ftgan.data.layouts import Photo
from ftgan.data.protocols import enrol
from ftgan.data.splits import read_splits
from ftgan.files.embedding_cache import Arrays, EmbeddingCache
from ftgan.files.images import load_image
from ftgan.matching.recognizers import load_recognizer
from recognition.interface import stock_embedding
from recognition.metrics import rank_one
from scripts.measure_matcher import embed_photos, named

_ENROLLED, _FRONTS_EACH = 100, 3


def combined(frontalizer: Frontalizer, judge: Contestant, photos: Sequence[Photo]) -> Arrays:
    try:
        face = frontalizer.combine_located(frontalizer.locator.largest(load_image(photo.path)) for photo in photos)
    except NoFaceError:
        return {}
    embedding = stock_embedding(judge.recognizer, face.image)
    return {} if embedding is None else {"embedding": embedding}


def main(cfp: Path, cache_file: Path, split: str = "test") -> None:
    photos, matcher = read_splits([cfp], None)[split], Matcher()
    frontalizer, fronts = matcher.embedder.frontalizer, list(enrol(photos).values())
    profiles = [photo for photo in photos if not photo.frontal]
    some_fronts = [photo for photo in photos if photo.frontal and int(photo.path.stem) <= _FRONTS_EACH]
    faces = embed_photos(matcher, [*some_fronts, *profiles], cache_file)
    judged = {photo: face for photo, face in faces.items() if not face.refusal}
    for name, own in (("fronts", some_fronts), ("profiles", profiles)):
        print(f"Missed or refused: {np.mean([photo not in judged for photo in own]):.1%} of {len(own)} {name}")

    people = [photo.person for photo in fronts[:_ENROLLED]]
    gallery = {photo: judged[photo] for photo in fronts[:_ENROLLED] if photo in judged}
    names = {photo: photo in judged and named(matcher, judged[photo], gallery) for photo in profiles}
    right = [name == photo.person for photo, name in names.items() if photo.person in people]
    wrong = [bool(name) for photo, name in names.items() if photo.person not in people]
    print(f"identify among {len(people)}: {np.mean(right):.1%} named, and {sum(wrong)} of {len(wrong)} strangers")

    with closing(EmbeddingCache(cache_file)) as cache:

        def recognised(judge: Contestant, probes: Sequence[Arrays], people: Sequence[str]) -> np.ndarray:
            known = [judge.embed(Probe(photo.path, frontalizer.locator), cache, True) for photo in fronts]
            same = np.array(people)[:, None] == np.array([photo.person for photo in fronts])
            return rank_one(judge.compare(probes, known).distances, same)

        facenet = Contestant(matcher.embedder.recognizer, Frontalized("gan", frontalizer))
        pictured = sorted((photo for photo in profiles if photo in faces), key=lambda photo: faces[photo].quality)
        probes = [facenet.embed(Probe(photo.path, frontalizer.locator), cache, False) for photo in pictured]
        hits = recognised(facenet, probes, [photo.person for photo in pictured])
        for places, part in zip(np.array_split(np.arange(len(hits)), 4), np.array_split(hits, 4), strict=True):
            print(f"Quality up to {faces[pictured[places[-1]]].quality:.2f}: FaceNet's rank-1 is {part.mean():.0%}")

        dlib, people = (
            Contestant(load_recognizer("dlib", frontalizer.locator.device), Method()),
            [p.person for p in fronts],
        )
        for name, one in (("Combined", frontalizer), ("Combined and refined", Frontalizer(refine=True))):
            probes = [combined(one, dlib, [photo for photo in profiles if photo.person == who]) for who in people]
            print(f"{name}: Dlib's rank-1 is {recognised(dlib, probes, people).mean():.0%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
