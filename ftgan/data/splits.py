"""The files that come with a dataset: finding them, and reading each person's split."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from ftgan.data.layouts import Photo, dataset_root, plain_name, read_photos
from ftgan.errors import FtganError
from ftgan.files.tables import Row, read_table

log = logging.getLogger(__name__)

PEOPLE_FILE = "people.csv"
SPLITS = ("train", "val", "test")


def beside(data: Iterable[Path], name: str) -> list[Path]:
    """For each dataset, the file of this name in its folder or else in the folder above; for a list, beside it."""
    places = ((path.resolve(), path.resolve().parent, dataset_root(path)) for path in data)
    nearest = (next((folder / name for folder in own if (folder / name).is_file()), None) for own in places)
    return sorted({path for path in nearest if path})


def read_splits(
    data: Sequence[Path], people: Path | None, photos: Iterable[Photo] | None = None
) -> dict[str, list[Photo]]:
    """The photos of each split, by `people` or else by a people.csv beside the data. Without one, all are train.

    `photos` are the data's, if they have been read already.
    """
    photos = chain.from_iterable(map(read_photos, data)) if photos is None else photos
    photos = list({photo.path: photo for photo in photos}.values())
    files = [people] if people else beside(data, PEOPLE_FILE)
    splits = split_photos(photos, files)
    listed, names = sum(map(len, splits.values())), ", ".join(map(str, files))
    if not listed and files:
        nobody = f"{names} lists nobody in the data, such as dataset {photos[0].dataset}, person {photos[0].name}."
        # A file in the folder above may well belong to other data.
        if people or any(file.parent != path.resolve().parent or path.is_file() for file in files for path in data):
            raise FtganError(nobody)
        log.warning(f"{nobody} It is not used.")
    if not listed:
        return splits | {"train": photos}
    unlisted = len(photos) - listed
    log.info(
        f"Splits are from {names}." + (f" Left out: {unlisted} photos of people not listed there." if unlisted else "")
    )
    return splits


def split_photos(photos: Sequence[Photo], files: Sequence[Path]) -> dict[str, list[Photo]]:
    """The photos of each split. People that the files don't list are left out."""
    listed: dict[str, str] = {}
    for file in files:
        for row in read_table(file, ["person", "split"]):
            split = row.text("split").lower()
            if split not in SPLITS:
                raise FtganError(f"{row.place}: the split must be train, val or test, not '{split}'.")
            if listed.setdefault(_listed_name(row), split) != split:
                raise FtganError(f"{row.place}: person {row.text('person')} is in two splits.")
    splits: dict[str, list[Photo]] = {split: [] for split in SPLITS}
    for photo in photos:
        if found := _look_up(photo, listed):
            splits[found].append(photo)
    return splits


def subgroups_of_people(photos: Sequence[Photo], files: Sequence[Path], column: str) -> list[set[str]]:
    """The people of each dataset who share a value in this column of the files. An empty cell is in no subgroup."""
    rows = [row for file in files for row in read_table(file, ["person"]) if column.lower() in row.cells]
    if not rows:
        raise FtganError(f"No {PEOPLE_FILE} of this data has the column '{column}'.")
    values = {_listed_name(row): row.cells[column.lower()].casefold() for row in rows}
    subgroups = defaultdict(set)
    for photo in photos:
        if value := _look_up(photo, values):
            subgroups[photo.dataset, value].add(photo.person)
    return list(subgroups.values())


def _listed_name(row: Row) -> str:
    dataset = row.text("dataset").lower() if "dataset" in row.cells else "*"
    return f"{dataset}/{plain_name(row.text('person'))}"


def _look_up(photo: Photo, listed: Mapping[str, str]) -> str | None:
    names = (name.split("/", 1) for name in (f"*/{photo.name}", photo.person, *photo.names))
    return next(filter(None, (listed.get(f"{dataset}/{plain_name(name)}") for dataset, name in names)), None)
