"""Which photos a run trains on, and which it validates on."""

import logging
import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from alignment.head.face3d import Face3D
from ftgan.data.folders import UNPAIRED, read_training_photos
from ftgan.data.layouts import FRONT_DEGREES, Photo, check_trainable, read_photos
from ftgan.data.portraits import Portraits
from ftgan.data.protocols import training_photos
from ftgan.data.splits import read_splits
from ftgan.errors import FtganError
from ftgan.models.storage.weights import load_model
from ftgan.runtime.terminal import counted
from ftgan.training.faces.crops import CropStore

log = logging.getLogger(__name__)

# Beyond this, a face is mostly chin or forehead.
MOST_TILT_DEGREES = 30


@dataclass(frozen=True)
class Selection:
    train: list[Photo]
    val: list[Photo]

    @property
    def unpaired(self) -> bool:
        return any(photo.dataset == UNPAIRED for photo in self.train)


@dataclass(frozen=True)
class HeldOut:
    """How many people validate, where no file splits them."""

    share: float = 0
    fewest: int = 0
    known: frozenset[str] = frozenset()
    """Those whom the starting model was trained on, who never validate."""


def select_photos(
    data: Sequence[Path],
    people: Path | None,
    protocol: str | None,
    held_out: HeldOut,
    photos: Sequence[Photo] | None = None,
) -> Selection:
    """By a benchmark protocol, else by the people's splits, else with some people `held_out`.

    `photos` are the data's, if they have been read already.
    """
    if protocol:
        if people:
            raise FtganError("A protocol makes its own split, so --people has no meaning with --protocol.")
        return Selection(training_photos(protocol, [photo for path in data for photo in read_photos(path)]), [])
    photos = [photo for photo in photos or read_training_photos(data) if abs(photo.tilt) <= MOST_TILT_DEGREES]
    check_trainable(photos)
    splits = read_splits(data, people, photos)
    if not splits["train"]:
        raise FtganError("Nobody in the data is in the train split.")
    chosen = Selection(splits["train"], [photo for photo in splits["val"] if not photo.is_among(held_out.known)])
    if splits["val"] or splits["test"] or people or chosen.unpaired:
        return chosen
    return _hold_out(chosen.train, held_out)


def split_portraits(portraits: Portraits, held_out: HeldOut) -> Selection:
    """By their index, or else with some of them `held_out`."""
    check_trainable(portraits.photos)
    if not portraits.splits:
        return _hold_out(portraits.photos, held_out)
    train, val = (
        [one for one in portraits.photos if portraits.splits[one.path] == split] for split in ("train", "val")
    )
    return Selection(train, [photo for photo in val if not photo.is_among(held_out.known)])


def _hold_out(photos: Sequence[Photo], held_out: HeldOut) -> Selection:
    names = sorted({photo.person for photo in photos})
    unseen = sorted({*names} - {photo.person for photo in photos if photo.is_among(held_out.known)})
    wanted = max(round(held_out.share * len(names)), held_out.fewest) if held_out.share else 0
    held = set(random.Random(0).sample(unseen, min(wanted, len(names) - 1, len(unseen))))
    if held:
        log.info(f"Holding out {len(held)} of {len(names)} people for validation.")
    return Selection(*([photo for photo in photos if (photo.person in held) == side] for side in (False, True)))


def with_yaws(photos: Sequence[Photo], store: CropStore) -> list[Photo]:
    """The photos, with each unknown yaw estimated from the stored keypoints."""
    face3d = load_model(Face3D).network

    def estimate(photo: Photo) -> Photo:
        yaw = face3d.fit(store.points(store.rows([photo])[0]).placement).yaw
        return replace(photo, yaw=yaw if abs(yaw) >= FRONT_DEGREES else 0)

    return [estimate(photo) if math.isnan(photo.yaw) else photo for photo in photos]


def sort_unpaired(photos: Sequence[Photo]) -> list[Photo]:
    """Tell the frontal folder from the posed one by their yaws, and leave out the photos that are in the wrong one."""
    names = sorted({photo.name for photo in photos})
    turn = {name: statistics.median(abs(photo.yaw) for photo in photos if photo.name == name) for name in names}
    frontal = [name for name in names if turn[name] < FRONT_DEGREES]
    if len(names) != 2 or len(frontal) != 1:
        found = ", ".join(f"{name} {turn[name]:.0f}°" for name in names)
        raise FtganError(
            f"Unpaired training needs one folder of fronts and one of side views; the typical yaws are {found}. "
            "If each folder is a person, give the folder that holds them."
        )
    kept = [photo for photo in photos if photo.frontal == (photo.name in frontal)]
    wrong = len(photos) - len(kept)
    log.info(
        f"Training unpaired, with the fronts of {frontal[0]}."
        + (f" Left out: {counted(wrong, 'photo')} that the other folder would suit." if wrong else "")
    )
    return kept
