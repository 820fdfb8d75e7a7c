"""Recognising datasets: HPID, Multi-PIE, the London Set and CFP by their file names, and CSV lists."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from ftgan.errors import FtganError
from ftgan.files.marks import is_marked
from ftgan.files.sources import Entry, walk
from ftgan.files.tables import read_table

T = TypeVar("T")

CFP = "cfp"
CREDITS = {
    CFP: "Celebrities in Frontal-Profile: S. Sengupta, J.-C. Chen, C. Castillo, V. M. Patel, R. Chellappa, "
    "D. W. Jacobs, Frontal to Profile Face Verification in the Wild, WACV 2016.",
    "hpid": "Head Pose Image Database: N. Gourier, D. Hall, J. L. Crowley, Pointing 2004, ICPR.",
    "london": "Face Research Lab London Set: L. DeBruine, B. Jones (2017), CC BY 4.0, "
    "doi:10.6084/m9.figshare.5047666.v5.",
    "multipie": "CMU Multi-PIE.",
    # Portraits are known by how their files' names begin.
    "portraits/sfhq_": "SFHQ-T2I: D. Beniaguev (2024), MIT licence.",
    "portraits/faker_": "faker-js/assets-person-portrait, CC0.",
    "portraits/congress_": "Portraits of the US Congress: US Government Printing Office, public domain.",
    "portraits/canada_": "Young Adult White Faces with Manipulated Versions: L. DeBruine, B. Jones (2017), CC BY, "
    "doi:10.6084/m9.figshare.4220517.v1.",
}
LISTED = "list"
"""The dataset of photos from people's folders, or from a CSV list without a `dataset` column."""
# An estimated yaw is a few degrees off, so a front gets more room than in a labelled dataset.
FRONT_DEGREES = 10


@dataclass(frozen=True, slots=True)
class Photo:
    path: Path
    dataset: str
    name: str
    """The person's name within the dataset."""
    yaw: float
    """Nominal degrees, positive when the face looks to the image's left. NaN until it is estimated, if unknown."""
    tilt: float = 0
    sitting: str = ""
    """Photos of one person and sitting share an expression, clothes, glasses and light."""

    @property
    def person(self) -> str:
        return f"{self.dataset}/{self.name}"

    @property
    def names(self) -> set[str]:
        """`person`, and who a public dataset says it is: a list may give its photos other names."""
        return {self.person, (by_public_name(self.path) or self).person}

    @property
    def frontal(self) -> bool:
        return abs(self.yaw) < 5 and self.tilt == 0

    def is_among(self, people: frozenset[str]) -> bool:
        return any(_plain_person(name) in _plain_people(people) for name in self.names)


def _plain_person(person: str) -> str:
    dataset, _, name = person.partition("/")
    return f"{dataset}/{plain_name(name)}"


@lru_cache(16)
def _plain_people(people: frozenset[str]) -> set[str]:
    return set(map(_plain_person, people))


_CFP = re.compile(r"Data/Images/(\d{3})/(frontal|profile)/\d\d\.jpg")
_HPID = re.compile(r"person(?:ne)?(\d\d)([12])\d\d([+-]\d+)([+-]\d+)\.(?:jpe?g|png)", re.IGNORECASE)
_LONDON = re.compile(r"(neutral|smiling)_\w+/(\d{3})_(0[1-9]|10)\.(?:jpe?g|png)", re.IGNORECASE)
_LONDON_YAWS = (90, 45, 0, -45, -90)
_MULTIPIE = re.compile(r"(\d{3})_(0[1-4])_(0\d)_(\d{3})_([01]\d)\.(?:jpe?g|png)", re.IGNORECASE)
# The two cameras that look down from above have no yaw, and are left out.
_MULTIPIE_CAMERAS = ("110", "120", "090", "080", "130", "140", "051", "050", "041", "190", "200", "010", "240")


def by_public_name(path: Path) -> Photo | None:
    if match := _HPID.fullmatch(path.name):
        return Photo(path, "hpid", match[1], yaw=int(match[4]), tilt=int(match[3]), sitting=match[2])
    if match := _LONDON.fullmatch(f"{path.parent.name}/{path.name}"):
        return Photo(path, "london", match[2], yaw=_LONDON_YAWS[(int(match[3]) - 1) % 5], sitting=match[1].lower())
    if (match := _MULTIPIE.fullmatch(path.name)) and match[4] in _MULTIPIE_CAMERAS:
        yaw = 15 * _MULTIPIE_CAMERAS.index(match[4]) - 90
        return Photo(path, "multipie", match[1], yaw, sitting=f"{match[2]}_{match[3]}_{match[5]}")
    if match := _CFP.fullmatch("/".join(path.parts[-5:])):
        return Photo(path, CFP, match[1], yaw=0 if match[2] == "frontal" else math.nan)
    return None


def is_cfp(path: Path) -> bool:
    """Whether a photo is one of CFP's, whatever a list calls it."""
    photo = by_public_name(path)
    return photo is not None and photo.dataset == CFP


def dataset_root(data: Path) -> Path:
    """`data`, or the top of CFP if `data` is its Data/Images."""
    folder = data.resolve()
    return folder.parents[1] if folder.parts[-2:] == ("Data", "Images") else folder


def check_trainable(photos: Iterable[Photo]) -> None:
    for photo in photos:
        if is_cfp(photo.path):
            raise FtganError(
                f"{photo.path} is from CFP, which has no licence and is for measuring only. Train on other data."
            )


def read_photos(data: Path) -> list[Photo]:
    """The photos of a CSV list, or of the public datasets under a folder, in a fixed order."""
    if data.is_file():
        return _read_list(data)
    if not data.is_dir():
        raise FtganError(f"{data} does not exist.")
    photos = public_photos(data, walk([data]))
    # Frontalized pictures keep their photos' names. They only count where there is nothing else.
    photos = [photo for photo in photos if not is_marked(photo.path)] or photos
    if not photos:
        raise FtganError(
            f"{data} holds no photos named as HPID, Multi-PIE, the London Set or CFP names them. "
            "For other data, give a CSV file with the columns image, person and yaw."
        )
    return photos


def public_photos(folder: Path, entries: Iterable[Entry]) -> list[Photo]:
    """Those of a folder's entries that are named as a public dataset names them."""
    root = folder.resolve()
    named = filter(None, (by_public_name(root / entry.relative) for entry in entries))
    # HPID's Front/ repeats photos of the person folders.
    return [photo for photo in named if (photo.dataset, photo.path.parent.name.lower()) != ("hpid", "front")]


def _read_list(file: Path) -> list[Photo]:
    photos: dict[Path, Photo] = {}
    for row in read_table(file, ["image", "person", "yaw"]):
        dataset = row.cells.get("dataset", "").lower() or LISTED
        name = typed_name(row.text("person"))
        photo = Photo(row.path("image", file.parent), dataset, name, row.number("yaw"))
        if not photo.path.is_file():
            raise FtganError(f"{row.place}: {photo.path} does not exist. Paths are relative to the list's folder.")
        if abs(photo.yaw) > 180:
            raise FtganError(f"{row.place}: the yaw must be in degrees from -180 to 180, not {photo.yaw:g}.")
        if photos.setdefault(photo.path, photo) != photo:
            raise FtganError(f"{row.place}: {photo.path.name} is listed earlier with another person or yaw.")
    if not photos:
        raise FtganError(f"{file} lists no photos.")
    return one_spelling_each(list(photos.values()), file)


def one_spelling_each(photos: list[Photo], file: Path) -> list[Photo]:
    """Refuse names that differ only as typing and spreadsheets make them differ."""
    spellings: dict[str, str] = {}
    for photo in photos:
        if (other := spellings.setdefault(f"{photo.dataset}/{plain_name(photo.name)}", photo.name)) != photo.name:
            raise FtganError(
                f"{file}: are '{other}' and '{photo.name}' one person? Spell them alike, or further apart."
            )
    return photos


def typed_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def plain_name(name: str) -> str:
    """A person's name without what typing and spreadsheets change: case, and the zeros of 007."""
    return name.lstrip("0") if name.isdecimal() else name.casefold()


def spread(items: Sequence[T], most: int) -> list[T]:
    """At most `most` of the items, evenly spaced."""
    return [items[i * len(items) // most] for i in range(most)] if len(items) > most else list(items)
