"""A pair of photos or videos, in a fold."""

import math
from dataclasses import dataclass
from pathlib import Path

from ftgan.data.layouts import LISTED, Photo


@dataclass(frozen=True)
class Clip:
    """One side of a pair: a photo, or the frames of a video."""

    person: str
    frames: tuple[Path, ...]
    centres: tuple[tuple[float, float] | None, ...]
    """Where the face is in each frame. None is the picture's middle."""
    dataset: str = LISTED

    @property
    def photo(self) -> Photo:
        """Its first frame, which stands for it in splits and credits."""
        return Photo(self.frames[0], self.dataset, self.person, math.nan)


@dataclass(frozen=True)
class Pair:
    fold: int
    first: Clip
    second: Clip
    same: bool
