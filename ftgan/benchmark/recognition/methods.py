"""The things compared: each turns a probe into the picture that a stock recogniser then judges."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import torch
from PIL import Image, ImageOps

from ftgan.benchmark.recognition.method_names import ORIGINAL
from ftgan.benchmark.recognition.ordinary import make_ordinary
from ftgan.data.layouts import Photo, is_cfp
from ftgan.errors import FtganError
from ftgan.files.images import load_image
from ftgan.files.sources import identity, walk
from ftgan.files.writing import stamp
from ftgan.pipeline.face import Face
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.locate import Located, Locator
from recognition.interface import Recognizer

log = logging.getLogger(__name__)

# The stock detectors miss a face that fills its photo, as CFP's do. This much of its longer side is added all round.
BORDER_SHARE = 0.25

Aim = tuple[float, float] | Literal["middle"] | None


class Probe:
    """One photo. It is read, located and rendered at most once, and only if something asks."""

    def __init__(self, path: Path, locator: Locator, ordinary: bool = False, aim: Aim = None) -> None:
        """The face is the one nearest to `aim`, or else the largest."""
        self.path, self._locator, self._ordinary, self._aim = path, locator, ordinary, aim
        self.condition = f" ordinary {locator.digest}" * ordinary + f" at {aim}" * bool(aim)
        """For the cache: what is done to the photo before any method sees it."""
        self._rendered: dict[str, Face] = {}

    @cached_property
    def image(self) -> Image.Image:
        photo = load_image(self.path)
        if not self._ordinary:
            return photo
        face = self._locator.largest(photo)
        # A face that can't be found can't be made ordinary. It is blanked, and so fails for every method.
        return make_ordinary(face, self.path.name) if face else Image.new("RGB", photo.size)

    @cached_property
    def face(self) -> Located | None:
        return (
            self._locator.nearest(self.image, torch.tensor(self.aim)) if self.aim else self._locator.largest(self.image)
        )

    @property
    def aim(self) -> tuple[float, float] | None:
        return (self.image.width / 2, self.image.height / 2) if self._aim == "middle" else self._aim

    def render(self, frontalizer: Frontalizer) -> Image.Image | None:
        if self.face is None:
            return None
        if frontalizer.digest not in self._rendered:
            self._rendered[frontalizer.digest] = frontalizer.render([self.face])[0]
        return self._rendered[frontalizer.digest].image


class Method:
    """The photo as it is; one of CFP's, within a grey border."""

    name = ORIGINAL
    people: frozenset[str] = frozenset()
    """Who it was trained on."""

    def was_shaped_by(self, recognizer: Recognizer) -> bool:
        """Whether its pictures were made to please this recogniser, whose verdict then means nothing."""
        return False

    def recipe(self, path: Path) -> str:
        """Changes when this photo's picture would, other than by the photo changing."""
        return "original bordered" if is_cfp(path) else "original"

    def picture(self, probe: Probe) -> Image.Image | None:
        if is_cfp(probe.path):
            return ImageOps.expand(probe.image, round(BORDER_SHARE * max(probe.image.size)), "grey")
        return probe.image


class Frontalized(Method):
    def __init__(self, name: str, frontalizer: Frontalizer) -> None:
        self.name, self.people, self._frontalizer = name, frontalizer.people, frontalizer
        self.frame = frontalizer.frame

    def was_shaped_by(self, recognizer: Recognizer) -> bool:
        return self._frontalizer.was_shaped_by(recognizer)

    def recipe(self, path: Path) -> str:
        return self._frontalizer.digest

    def picture(self, probe: Probe) -> Image.Image | None:
        return probe.render(self._frontalizer)


class OtherTool(Method):
    """Pictures named after the photos, with any suffix: in one flat folder, or in a mirror of their folders."""

    def __init__(self, name: str, folder: Path) -> None:
        if not folder.is_dir():
            raise FtganError(f"{folder} is not a folder.")
        self.name, self._folder = name, folder
        self._files: dict[Path, Path] = {}

    def pair_with(self, probes: Sequence[Photo]) -> None:
        by_stem = defaultdict(list)
        for entry in walk([self._folder]):
            if entry.is_photo:
                by_stem[entry.path.stem].append(entry.path)
        owners: dict[Path, Path] = {}
        for photo in probes:
            files = by_stem[photo.path.name] or by_stem[photo.path.stem]
            files = sorted(files, key=lambda file: -_shared_folders(file, photo.path))
            if not files:
                continue
            tied = len(files) > 1 and _shared_folders(files[0], photo.path) == _shared_folders(files[1], photo.path)
            if tied or owners.setdefault(files[0], photo.path) != photo.path:
                raise FtganError(f"Can't tell which picture in {self._folder} is of {photo.path}. Mirror the folders.")
            self._files[photo.path] = files[0]
        if not self._files:
            raise FtganError(f"No picture in {self._folder} is named after a probe, such as {probes[0].path.stem}.png.")
        if missing := len(probes) - len(self._files):
            log.warning(f"{self._folder} has no picture for {missing} of {len(probes)} probes. They count as failures.")

    def recipe(self, path: Path) -> str:
        file = self._files.get(path)
        return f"{bytes(identity(file))!r} {stamp(file)}" if file else "missing"

    def picture(self, probe: Probe) -> Image.Image | None:
        return load_image(self._files[probe.path]) if probe.path in self._files else None


def _shared_folders(a: Path, b: Path) -> int:
    pairs = list(zip(reversed(a.parent.parts), reversed(b.parent.parts), strict=False))
    return next((i for i, (x, y) in enumerate(pairs) if x != y), len(pairs))
