"""Training data without labels: a folder for each person, or two unpaired folders. Their yaws are unknown."""

import math
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ftgan.data.layouts import LISTED, Photo, read_photos, read_public
from ftgan.errors import FtganError
from ftgan.sources import Entry, identity, walk

UNPAIRED = "unpaired"
"""The dataset of unpaired photos. Their `name` is their folder's."""
# Ours, and CycleGAN's.
_DOMAINS = ({"posed", "frontal"}, {"traina", "trainb"})


def read_training_photos(data: Sequence[Path]) -> list[Photo]:
    """The photos of any layout that training takes."""
    if folders := _unpaired_folders(data):
        names = [folder.resolve().name for folder in folders]
        names = names if len(set(names)) == 2 else [f"{name}-{i}" for i, name in enumerate(names, 1)]
        return [
            Photo(identity(entry.path), UNPAIRED, name, math.nan)
            for folder, name in zip(folders, names, strict=True)
            for entry in _photos(folder)
        ]
    return [
        photo
        for source in data
        for photo in ((read_public(source) or _read_people(source)) if source.is_dir() else read_photos(source))
    ]


def _photos(folder: Path) -> list[Entry]:
    entries = [entry for entry in walk([folder]) if entry.is_photo]
    if not entries:
        raise FtganError(f"{folder} holds no photos.")
    return entries


def _unpaired_folders(data: Sequence[Path]) -> list[Path]:
    if not all(path.is_dir() for path in data):
        return []
    candidates = sorted(path for path in data[0].iterdir() if path.is_dir()) if len(data) == 1 else data
    for names in _DOMAINS:
        folders = [path for path in candidates if path.resolve().name.lower() in names]
        if len(folders) == 2 and len(data) <= 2:
            return folders
    if len(data) == 2 and not any(map(read_public, data)):
        flat = [all(len(entry.relative.parts) == 1 for entry in _photos(folder)) for folder in data]
        return list(data) if all(flat) else []
    return []


def _read_people(folder: Path) -> list[Photo]:
    entries = _photos(folder)
    if loose := [entry for entry in entries if len(entry.relative.parts) == 1]:
        raise FtganError(
            f"{loose[0].path} is in no person's folder. Give a folder that holds a folder for each person, "
            "two unpaired folders (posed and frontal), or a CSV of image, person and yaw."
        )
    return [
        Photo(identity(entry.path), LISTED, unicodedata.normalize("NFC", entry.relative.parts[0]), math.nan)
        for entry in entries
    ]
