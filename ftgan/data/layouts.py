"""Recognising public datasets by their file names."""

import re
from dataclasses import dataclass
from pathlib import Path

from ftgan.errors import FtganError

CREDITS = {
    "hpid": "Head Pose Image Database: N. Gourier, D. Hall, J. L. Crowley, Pointing 2004, ICPR.",
    "london": "Face Research Lab London Set: L. DeBruine, B. Jones (2017), CC BY 4.0, "
    "doi:10.6084/m9.figshare.5047666.v5.",
}


@dataclass(frozen=True, slots=True)
class Photo:
    path: Path
    dataset: str
    name: str
    """The person's name within the dataset."""
    yaw: float
    """Nominal degrees, positive when the face looks to the image's left."""
    tilt: float = 0
    sitting: str = ""
    """Photos of one person and sitting share an expression, clothes and glasses."""

    @property
    def person(self) -> str:
        return f"{self.dataset}/{self.name}"

    @property
    def frontal(self) -> bool:
        return self.yaw == 0 and self.tilt == 0


_HPID = re.compile(r"person(?:ne)?(\d\d)([12])\d\d([+-]\d+)([+-]\d+)\.(?:jpe?g|png)", re.IGNORECASE)
_LONDON = re.compile(r"(neutral|smiling)_\w+/(\d{3})_(0[1-9]|10)\.(?:jpe?g|png)", re.IGNORECASE)
_LONDON_YAWS = (90, 45, 0, -45, -90)


def _hpid(path: Path) -> Photo | None:
    match = _HPID.fullmatch(path.name)
    # Front/ repeats photos of the person folders.
    if not match or path.parent.name.lower() == "front":
        return None
    return Photo(path, "hpid", match[1], yaw=int(match[4]), tilt=int(match[3]), sitting=match[2])


def _london(path: Path) -> Photo | None:
    match = _LONDON.fullmatch(f"{path.parent.name}/{path.name}")
    if not match:
        return None
    return Photo(path, "london", match[2], yaw=_LONDON_YAWS[(int(match[3]) - 1) % 5], sitting=match[1].lower())


def read_photos(data: Path) -> list[Photo]:
    """Every HPID and London Set photo under a folder, in a fixed order."""
    if not data.is_dir():
        raise FtganError(f"{data} is not a folder.")
    photos = [photo for path in sorted(data.resolve().rglob("*")) if (photo := _hpid(path) or _london(path))]
    if not photos:
        raise FtganError(f"{data} holds no photos named as HPID or the London Set names them.")
    return photos
