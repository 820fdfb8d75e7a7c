"""Short texts that stand for what a file or a photo holds."""

import hashlib
from pathlib import Path

from PIL import Image

# A larger photo is known by a grid of its pixels. Hashing them all would take half as long as decoding it.
_MOST_SAMPLES_A_SIDE = 256


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def file_digest(path: Path) -> str | None:
    """None unless it is a plain file that can be read."""
    try:
        return digest(path.read_bytes()) if path.is_file() and not path.is_symlink() else None
    except OSError:
        return None


def content_digest(photo: Image.Image) -> str:
    """The same for the same pixels, whatever becomes of the file's times and tags."""
    grid = min(photo.width, _MOST_SAMPLES_A_SIDE), min(photo.height, _MOST_SAMPLES_A_SIDE)
    return digest(str(photo.size).encode() + photo.resize(grid, Image.Resampling.NEAREST).tobytes())


def video_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
