"""The photos that are timed: the user's, and larger ones that are made of them."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps

from alignment.geometry.canvas import to_picture
from ftgan.data.layouts import read_photos, spread
from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.images import load_image
from ftgan.files.sources import walk
from ftgan.training.faces.augment import clutter

log = logging.getLogger(__name__)

PHONE_SIZE, SCENE_SIZE, SMALL_SCENE_SIZE = (4032, 3024), (2048, 1536), (640, 480)
GROUP_COLUMNS, GROUP_ROWS = 3, 2
# A camera's grain, in levels, and its JPEG quality. They make 12 megapixels about 3 MB.
_GRAIN, _QUALITY = 3, 92
_HELD_UPRIGHT = 6


def choose_photos(data: Sequence[Path], most: int) -> list[Path]:
    lists = [path for path in data if path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt")]
    paths = [entry.path for entry in walk([path for path in data if path not in lists]) if entry.is_photo]
    paths += [photo.path for path in lists for photo in read_photos(path)]
    if photos := list(filter(_readable, spread(paths, most))):
        return photos
    raise FtganError(f"No readable photos found in {', '.join(map(str, data))}.")


def phone_photos(photos: Sequence[Path], folder: Path) -> list[Path]:
    """Each fills the middle of 12 megapixels. Every other one is stored on its side, as by a phone held upright."""
    files = []
    for number, path in enumerate(photos):
        scene, side, exif = _backdrop(number, PHONE_SIZE), min(PHONE_SIZE), Image.Exif()
        photo = ImageOps.contain(load_image(path), (side, side))
        if number % 2:
            photo, exif[ExifTags.Base.Orientation] = photo.rotate(90, expand=True), _HELD_UPRIGHT
        scene.paste(photo, ((scene.width - photo.width) // 2, (scene.height - photo.height) // 2))
        files.append(_saved(scene, folder / f"phone-{number}.jpg", exif=exif))
    return files


def group_photos(photos: Sequence[Path], count: int, folder: Path) -> list[Path]:
    files, places = [], GROUP_COLUMNS * GROUP_ROWS
    width, height = SCENE_SIZE[0] // GROUP_COLUMNS, SCENE_SIZE[1] // GROUP_ROWS
    for number in range(count):
        scene = _backdrop(number, SCENE_SIZE)
        for place in range(places):
            photo = ImageOps.contain(load_image(photos[(number + place * count) % len(photos)]), (width, height))
            scene.paste(photo, (place % GROUP_COLUMNS * width, place // GROUP_COLUMNS * height))
        files.append(_saved(scene, folder / f"group-{number}.jpg"))
    return files


def empty_scenes(size: tuple[int, int], count: int, folder: Path) -> list[Path]:
    return [_saved(_backdrop(number, size), folder / f"empty-{size[0]}-{number}.jpg") for number in range(count)]


def _readable(path: Path) -> bool:
    """This also brings the file into the system's cache, for both sides alike."""
    try:
        load_image(path)
    except UnreadableImageError as error:
        log.warning(f"Left out: {error}")
        return False
    return True


def _backdrop(seed: int, size: tuple[int, int]) -> Image.Image:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return to_picture(clutter(1, torch.Size(SMALL_SCENE_SIZE[::-1]), busy_share=1)[0]).resize(size)


def _saved(scene: Image.Image, file: Path, **options: object) -> Path:
    grain = np.random.default_rng(0).standard_normal((scene.height, scene.width, 1), np.float32) * _GRAIN
    grainy = (np.asarray(scene) + grain.round().astype(np.int16)).clip(0, 255).astype(np.uint8)
    Image.fromarray(grainy).save(file, "JPEG", quality=_QUALITY, **options)
    return file
