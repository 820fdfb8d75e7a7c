"""The exported pipeline's rank-1 beside the command's, on CFP's val profiles, for docs/deploying.md.

python -m scripts.measure.export CFP CACHE_FILE PIPELINE.onnx [--refine]
"""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from PIL import Image

from ftgan import Frontalizer
from ftgan.benchmark.recognition.evaluators import Evaluator
from ftgan.benchmark.recognition.methods import Frontalized, Probe
from ftgan.data.protocols import enrol
from ftgan.data.splits import read_splits
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.files.images import load_image
from ftgan.matching.recognizers import load_recognizer
from recognition.interface import stock_embedding
from recognition.metrics import rank_one


def main(cfp: Path, cache_file: Path, exported: Path, refine: bool) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session, frontalizer = onnxruntime.InferenceSession(exported, options), Frontalizer(refine=refine)
    photos = read_splits([cfp], None)["val"]
    gallery, profiles = list(enrol(photos).values()), [photo for photo in photos if not photo.frontal]
    same = np.array([photo.person for photo in profiles])[:, None] == [front.person for front in gallery]

    def exported_picture(path: Path) -> Image.Image | None:
        (rows,) = session.run(["picture"], {"photo": np.asarray(load_image(path))})
        return Image.fromarray(rows[0]) if len(rows) else None

    paths = [photo.path for photo in profiles]
    pictures = {
        "command": [faces[0].image if faces else None for faces in frontalizer.batch(paths)],
        "exported": list(map(exported_picture, paths)),
    }
    for name, own in pictures.items():
        print(f"{name}: a picture for {sum(map(bool, own))} of {len(own)} profiles")
    with closing(EmbeddingCache(cache_file)) as cache:
        for judge_name in ("dlib", "facenet", "sface"):
            recognizer = load_recognizer(judge_name, torch.device("cpu"))
            judge = Evaluator(recognizer, Frontalized("gan", frontalizer))
            known = [judge.embed(Probe(front.path, frontalizer.locator), cache, True) for front in gallery]
            for name, own in pictures.items():
                embeddings = (stock_embedding(recognizer, picture) if picture else None for picture in own)
                asked = [{} if embedding is None else {"embedding": embedding} for embedding in embeddings]
                print(
                    f"{judge_name}, {name}: rank-1 {rank_one(judge.compare(asked, known).distances, same).mean():.1%}"
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), "--refine" in sys.argv)
