"""Faces cut from their photos once, kept on disk, and drawn at random for training."""

import io
import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment import keypoints
from alignment.boxes import CANVAS, true_box
from alignment.canvas import cut_canvas, to_tensor
from ftgan.data.layouts import Photo
from ftgan.errors import NoFaceError, UnreadableImageError
from ftgan.files import stamp
from ftgan.images import load_image
from ftgan.terminal import progress, say
from ftgan.training.backdrop import find_backdrop
from ftgan.training.labellers import Labeller


@dataclass(frozen=True)
class Crops:
    canvases: Tensor
    """(n, 4, 320, 320): RGB, then 1 where a plain backdrop shows."""
    keypoints: Tensor
    """(n, 68, 2) in the canvases' pixels."""

    def mirrored(self, which: Tensor) -> "Crops":
        """The same, with the faces marked in `which` (n,) flipped."""
        canvases, points = self.canvases.clone(), self.keypoints.clone()
        canvases[which] = canvases[which].flip(3)
        points[which] = keypoints.mirror(points[which], CANVAS.width_px)
        return Crops(canvases, points)


class CropStore:
    """An SQLite file of canvases, so that memory doesn't grow with the dataset."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=600)
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS crops (path PRIMARY KEY, stamp, keypoints, canvas, backdrop)")

    def prepare(self, photos: Sequence[Photo], labeller: Labeller) -> list[Photo]:
        """Store each photo's face unless it is stored already. Names the unusable photos and returns the rest."""
        usable = []
        for photo in progress(photos, "Preparing faces", len(photos)):
            try:
                key = bytes(photo.path), f"{stamp(photo.path)}:{labeller.stamp}"
                if not self._db.execute("SELECT 1 FROM crops WHERE path = ? AND stamp = ?", key).fetchone():
                    image = load_image(photo.path)
                    with self._db:
                        row = *key, *_cut(image, labeller(photo, image))
                        self._db.execute("REPLACE INTO crops VALUES (?, ?, ?, ?, ?)", row)
                usable.append(photo)
            except (UnreadableImageError, NoFaceError) as error:
                say(f"Left out: {error}")
        return usable

    def keypoints(self, photo: Photo) -> Tensor:
        return torch.frombuffer(bytearray(self._cell("keypoints", photo)), dtype=torch.float32).view(-1, 2)

    def load(self, photos: Sequence[Photo]) -> Crops:
        canvases = [
            torch.cat([to_tensor(Image.open(io.BytesIO(self._cell(part, photo)))) for part in ("canvas", "backdrop")])
            for photo in photos
        ]
        return Crops(torch.stack(canvases), torch.stack([self.keypoints(photo) for photo in photos]))

    def close(self) -> None:
        self._db.close()

    def _cell(self, column: str, photo: Photo) -> bytes:
        return self._db.execute(f"SELECT {column} FROM crops WHERE path = ?", (bytes(photo.path),)).fetchone()[0]


def _cut(image: Image.Image, points: Tensor) -> tuple[bytes, bytes, bytes]:
    box = true_box(points[None]) * torch.tensor([1, 1, 1, 0])
    canvas = cut_canvas(image, box[0])
    points = CANVAS.from_source(points[None], box)[0]
    canvas_file, backdrop_file = io.BytesIO(), io.BytesIO()
    canvas.save(canvas_file, "JPEG", quality=95, subsampling=0)
    find_backdrop(np.array(canvas), points.numpy()).save(backdrop_file, "JPEG", quality=80)
    return points.numpy().tobytes(), canvas_file.getvalue(), backdrop_file.getvalue()


class Sampler:
    """Draws photos. At `balance` 0 every photo is equally likely, and at 1 every person is."""

    def __init__(self, photos: Sequence[Photo], balance: float) -> None:
        self.photos = photos
        counts = Counter(photo.person for photo in photos)
        self._weights = torch.tensor([counts[photo.person] ** -balance for photo in photos])

    def draw(self, count: int) -> list[Photo]:
        return [self.photos[i] for i in torch.multinomial(self._weights, count, replacement=True).tolist()]
