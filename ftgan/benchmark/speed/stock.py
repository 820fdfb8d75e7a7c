"""What a user would put together from stock parts. Each takes the photos one by one, eagerly and in fp32."""

from collections.abc import Sequence
from pathlib import Path

import torch
from facenet_pytorch import MTCNN, extract_face
from PIL import Image

from alignment.geometry.canvas import to_picture
from alignment.geometry.frames import PORTRAIT
from ftgan.files.formats import open_picture
from ftgan.files.images import load_image
from ftgan.models.generators.generator import Generator, GeneratorArchitecture
from ftgan.runtime.stopwatch import Stopwatch
from recognition.facenet import MARGIN_PX
from recognition.interface import Recognizer, stock_embedding

_PAPER = GeneratorArchitecture(channels=64, guided=False)


class StockPipeline:
    """MTCNN, then the paper's generator on the largest face."""

    def __init__(self, device: torch.device) -> None:
        self._mtcnn, self.stopwatch = MTCNN(device=device), Stopwatch()
        # It takes as long with any weights.
        self.generator = Generator(_PAPER).eval().requires_grad_(False).to(device)

    def detect(self, photos: Sequence[Path], out: Path) -> None:
        for path in photos:
            self._largest(load_image(path))

    def frontalize(self, photos: Sequence[Path], out: Path) -> int:
        """Gives the number of faces."""
        faces = 0
        for path in photos:
            with self.stopwatch("read"):
                photo = load_image(path)
            with self.stopwatch("detect"):
                if (corners := self._largest(photo)) is None:
                    continue
                crop = extract_face(photo, corners, PORTRAIT.width_px, MARGIN_PX)[None].to(self._mtcnn.device) / 255
            with self.stopwatch("generate"):
                picture = to_picture(self.generator(crop, crop, crop, crop)[0])
            with self.stopwatch("write"):
                faces += 1
                picture.save(out / f"{faces}.png")
        return faces

    def _largest(self, photo: Image.Image) -> Sequence[float] | None:
        corners = self._mtcnn.detect(photo)[0] if min(photo.size) >= self._mtcnn.min_face_size else None
        return None if corners is None else corners[0]


def decode(photos: Sequence[Path], out: Path) -> None:
    for path in photos:
        with open_picture(path) as picture:
            picture.load()


def embed(recognizer: Recognizer, photos: Sequence[Path], out: Path) -> None:
    for path in photos:
        stock_embedding(recognizer, load_image(path))
