"""The figures of `--framing head` in docs/accuracy.md, on the val people, and the sheets that its flaws are counted on.

python -m scripts.measure.framing DATASETS CACHE_FILE SHEETS_FOLDER

The sheets show real people, so they are never committed.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ftgan import Frontalizer, Located
from ftgan.benchmark.recognition.evaluators import Evaluator
from ftgan.benchmark.recognition.methods import Frontalized, Probe
from ftgan.data.portraits import read_portraits
from ftgan.data.protocols import enrol
from ftgan.data.splits import read_splits
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.files.images import load_photo
from ftgan.matching.recognizers import load_recognizer
from recognition.metrics import rank_one

_SIDE_PX, _COLUMNS, _PROFILES_EACH = 512, 5, 2


def sheets(sets: Path, out: Path) -> None:
    frontalizer, dlib = Frontalizer(framing="head", size=_SIDE_PX), load_recognizer("dlib", torch.device("cpu"))

    def located(paths: Sequence[Path]) -> Iterator[Located]:
        return filter(None, (frontalizer.locator.largest(load_photo(path)) for path in paths))

    portraits, london = read_portraits(sets / "portraits"), read_splits([sets / "data" / "london"], None)["val"]
    turned = located([photo.path for photo in portraits.photos if portraits.splits.get(photo.path) == "val"])
    slightly_turned = (face for face in turned if 15 <= abs(face.yaw) <= 35)
    chosen: dict[str, Iterator[Located]] = {"portraits": islice(slightly_turned, 30)}
    for yaw in (45, 90):
        chosen[f"london-{yaw}"] = located([photo.path for photo in london if abs(photo.yaw) == yaw][:20])
    out.mkdir(parents=True, exist_ok=True)
    for name, faces in chosen.items():
        pictures = [face.image for face in frontalizer.render(faces)]
        sheet = Image.new("RGB", (_COLUMNS * _SIDE_PX, -(-len(pictures) // _COLUMNS) * _SIDE_PX))
        for place, picture in enumerate(pictures):
            sheet.paste(picture, (place % _COLUMNS * _SIDE_PX, place // _COLUMNS * _SIDE_PX))
        sheet.save(out / f"{name}.png")
        found = sum(len(dlib.detect(picture)) == 1 for picture in pictures)
        print(f"{name}: Dlib finds one face in {found} of {len(pictures)}")


def recognition(cfp: Path, cache_file: Path) -> None:
    """The head is made at 224 px, so that its face has as many pixels as the face framing's."""
    photos, framings = (
        read_splits([cfp], None)["val"],
        {"face": Frontalizer(), "head": Frontalizer(framing="head", size=224)},
    )
    gallery, locator = list(enrol(photos).values()), framings["face"].locator
    profiles = [photo for photo in photos if not photo.frontal and int(photo.path.stem) <= _PROFILES_EACH]
    probes = [Probe(photo.path, locator) for photo in profiles]
    same = np.array([photo.person for photo in profiles])[:, None] == [front.person for front in gallery]
    with closing(EmbeddingCache(cache_file)) as cache:
        for name in ("dlib", "facenet", "sface"):
            recognizer = load_recognizer(name, torch.device("cpu"))
            for framing, frontalizer in framings.items():
                judge = Evaluator(recognizer, Frontalized(framing, frontalizer))
                known = [judge.embed(Probe(front.path, locator), cache, True) for front in gallery]
                distances = judge.compare([judge.embed(probe, cache, False) for probe in probes], known).distances
                print(f"{name}, {framing} framing: rank-1 {rank_one(distances, same).mean():.1%}")


if __name__ == "__main__":
    sheets(Path(sys.argv[1]), Path(sys.argv[3]))
    recognition(Path(sys.argv[1]) / "cfp", Path(sys.argv[2]))
