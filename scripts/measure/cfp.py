"""The figures on CFP that `ftgan benchmark` doesn't give, for docs/accuracy.md.

python -m scripts.measure.cfp CFP CACHE_FILE identify RECOGNIZER [--refine]
python -m scripts.measure.cfp CFP CACHE_FILE quality|combine
"""

import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from copy import copy
from pathlib import Path

import numpy as np

from ftgan import Frontalizer, Matcher, NoFaceError
from ftgan.benchmark.recognition.evaluators import Evaluator
from ftgan.benchmark.recognition.methods import Frontalized, Method, Probe
from ftgan.data.layouts import Photo
from ftgan.data.protocols import enrol
from ftgan.data.splits import read_splits
from ftgan.files.embedding_cache import Arrays, EmbeddingCache
from ftgan.files.images import load_photo
from ftgan.matching.recognizers import load_recognizer
from ftgan.pipeline.people.recurring import Appearance, RecurringPerson
from recognition.interface import stock_embedding
from recognition.metrics import rank_one
from scripts.measure.matcher import embed_photos, named

_ENROLLED, _FRONTS_EACH = 100, 2


class Cfp:
    def __init__(self, folder: Path, cache_file: Path) -> None:
        self.photos, self.cache_file = read_splits([folder], None)["test"], cache_file
        self.fronts = list(enrol(self.photos).values())
        self.profiles = [photo for photo in self.photos if not photo.frontal]

    def identify(self, recognizer: str, *options: str) -> None:
        matcher = Matcher(recognizer, refine="--refine" in options)
        some_fronts = [photo for photo in self.photos if photo.frontal and int(photo.path.stem) <= _FRONTS_EACH]
        faces = embed_photos(matcher, [*some_fronts, *self.profiles], self.cache_file)
        judged = {photo: face for photo, face in faces.items() if not face.refusal}
        for name, own in (("fronts", some_fronts), ("profiles", self.profiles)):
            print(f"Missed or refused: {np.mean([photo not in judged for photo in own]):.1%} of {len(own)} {name}")
        people = [photo.person for photo in self.fronts[:_ENROLLED]]
        gallery = {photo: judged[photo] for photo in self.fronts[:_ENROLLED] if photo in judged}
        names = {photo: photo in judged and named(matcher, judged[photo], gallery) for photo in self.profiles}
        right = [name == photo.person for photo, name in names.items() if photo.person in people]
        wrong = [bool(name) for photo, name in names.items() if photo.person not in people]
        print(f"identify among {len(people)}: {np.mean(right):.1%} named, and {sum(wrong)} of {len(wrong)} strangers")
        own_fronts = {photo.person: judged.get(photo) for photo in self.fronts}
        pairs = [(judged.get(photo), own_fronts[photo.person]) for photo in self.profiles]
        print(f"verify: {np.mean([bool(a and b and matcher.compare(a, b)) for a, b in pairs]):.1%} of true pairs")

    def quality(self) -> None:
        matcher = Matcher()
        frontalizer, faces = matcher.embedder.frontalizer, embed_photos(matcher, self.profiles, self.cache_file)
        facenet = Evaluator(load_recognizer("facenet", frontalizer.locator.device), Frontalized("gan", frontalizer))
        pictured = sorted(faces, key=lambda photo: faces[photo].quality)
        with closing(EmbeddingCache(self.cache_file)) as cache:
            probes = [facenet.embed(Probe(photo.path, frontalizer.locator), cache, False) for photo in pictured]
        hits = self._recognised(facenet, frontalizer, probes, pictured)
        for places, part in zip(np.array_split(np.arange(len(hits)), 4), np.array_split(hits, 4), strict=True):
            print(f"Quality up to {faces[pictured[places[-1]]].quality:.2f}: FaceNet's rank-1 is {part.mean():.0%}")

    def combine(self) -> None:
        plain = Frontalizer()
        dlib = Evaluator(load_recognizer("dlib", plain.locator.device), Method())
        folders = [
            [plain.appearances_in(load_photo(photo.path)) for photo in self.profiles if photo.person == front.person]
            for front in self.fronts
        ]
        for name, frontalizer in (("Combined", plain), ("Combined and refined", Frontalizer(refine=True))):
            probes = [_embedding_of_combined(frontalizer, dlib, folder) for folder in folders]
            print(f"{name}: Dlib's rank-1 is {self._recognised(dlib, plain, probes, self.fronts).mean():.1%}")
        # Each folder gains the next person's front, or their first profile.
        fronts = [plain.appearances_in(load_photo(photo.path)) for photo in self.fronts]
        for name, strangers in (("front", fronts), ("profile", [folder[0] for folder in folders])):
            used = np.array([_used([*own, strangers[(k + 1) % len(folders)]]) for k, own in enumerate(folders)])
            with_a_face = np.array([list(map(bool, folder)) for folder in folders])
            print(
                f"With a stranger's {name}: it is left out of {1 - used[:, -1].mean():.1%} of the folders, and so are "
                f"{1 - used[:, :-1].mean():.1%} of the person's own photos; {1 - with_a_face.mean():.1%} had no face"
            )

    def _recognised(
        self, judge: Evaluator, frontalizer: Frontalizer, probes: Sequence[Arrays], photos: Sequence[Photo]
    ) -> np.ndarray:
        with closing(EmbeddingCache(self.cache_file)) as cache:
            known = [judge.embed(Probe(photo.path, frontalizer.locator), cache, True) for photo in self.fronts]
        same = np.array([photo.person for photo in photos])[:, None] == [photo.person for photo in self.fronts]
        return rank_one(judge.compare(probes, known).distances, same)


def _embedding_of_combined(frontalizer: Frontalizer, judge: Evaluator, folder: list[list[Appearance]]) -> Arrays:
    with suppress(NoFaceError):
        face = frontalizer.combine_appearances([list(map(copy, photo)) for photo in folder])
        if (embedding := stock_embedding(judge.recognizer, face.image)) is not None:
            return {"embedding": embedding}
    return {}


def _used(folder: list[list[Appearance]]) -> list[bool]:
    """Whether each photo is taken to show the folder's person. If there is no picture, none is."""
    recurring = RecurringPerson()
    for number, appearances in enumerate(folder):
        recurring.add(number, list(map(copy, appearances)))
    with suppress(NoFaceError):
        person = recurring.find()
        return [number in person for number in range(len(folder))]
    return [False] * len(folder)


if __name__ == "__main__":
    cfp = Cfp(Path(sys.argv[1]), Path(sys.argv[2]))
    if sys.argv[3] == "identify":
        cfp.identify(*sys.argv[4:])
    else:
        {"quality": cfp.quality, "combine": cfp.combine}[sys.argv[3]]()
