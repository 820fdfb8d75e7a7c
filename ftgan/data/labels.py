"""The files that come with a dataset: each person's split, and each photo's keypoints."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from alignment import keypoints
from ftgan.data.layouts import Photo
from ftgan.data.tables import read_table
from ftgan.errors import FtganError

PEOPLE_FILE = "people.csv"
KEYPOINTS_FILE = "landmarks68.csv"
SPLITS = ("train", "val", "test")


def beside(data: Iterable[Path], name: str) -> list[Path]:
    """For each dataset, the file of this name in its folder or else in the folder above."""
    nearest = (
        next((folder / name for folder in (path.resolve(), path.resolve().parent) if (folder / name).is_file()), None)
        for path in data
    )
    return sorted({path for path in nearest if path})


def split_photos(photos: Sequence[Photo], files: Sequence[Path]) -> dict[str, list[Photo]]:
    """The photos of each split. People that the files don't list are left out."""
    splits: dict[tuple[str, str], str] = {}
    for file in files:
        for row in read_table(file, ["dataset", "person", "split"]):
            split = row.text("split").lower()
            if split not in SPLITS:
                raise FtganError(f"{row.place}: the split must be train, val or test, not '{split}'.")
            if splits.setdefault(_key(row.text("dataset"), row.text("person")), split) != split:
                raise FtganError(f"{row.place}: person {row.text('person')} is in two splits.")
    return {split: [p for p in photos if splits.get(_key(p.dataset, p.name)) == split] for split in SPLITS}


def _key(dataset: str, name: str) -> tuple[str, str]:
    # Spreadsheets turn 007 into 7.
    return dataset.lower(), name.lstrip("0") if name.isdecimal() else name


def read_keypoints(files: Sequence[Path]) -> dict[Path, Tensor]:
    """Each labelled photo's (68, 2) keypoints. Paths in a file are relative to its folder."""
    columns = [f"{axis}{i}" for i in range(keypoints.COUNT) for axis in "xy"]
    labels = {}
    for file in files:
        for row in read_table(file, ["image", *columns]):
            path = (file.parent / row.text("image").replace("\\", "/")).resolve()
            labels[path] = torch.tensor([row.number(column) for column in columns]).view(-1, 2)
    return labels
