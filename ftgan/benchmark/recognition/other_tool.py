"""Another tool's pictures as a method: finding the file that is of each photo."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from ftgan.benchmark.recognition.methods import Method, Probe
from ftgan.data.layouts import by_public_name
from ftgan.errors import FtganError
from ftgan.files.images import load_image
from ftgan.files.sources import identity, walk
from ftgan.files.writing import stamp

log = logging.getLogger(__name__)

# CycleGAN's and pix2pix's code writes several pictures for each photo. This one is its result.
_CYCLEGAN_RESULT = "_fake_B"
_SEPARATOR = re.compile(r"[_\-. ]")


class OtherTool(Method):
    """Pictures that are named after the photos, in one flat folder or in a mirror of their folders.

    A name may have an ending, such as 01_fake_B.png for 01.jpg.
    """

    def __init__(self, name: str, folder: Path) -> None:
        if not folder.is_dir():
            raise FtganError(f"{folder} is not a folder.")
        self.name, self._folder = name, folder
        self._files: dict[Path, Path] = {}
        self._left_as_they_are: set[Path] = set()

    def pair_with(self, photos: Sequence[Path], others: Sequence[Path] = ()) -> None:
        """`others` are the dataset's further photos, whose pictures must not be taken for those of the `photos`."""
        by_name = defaultdict(list)
        for photo in dict.fromkeys([*photos, *others]):
            by_name[photo.name].append(photo)
            by_name[photo.stem].append(photo)
        candidates, wanted = defaultdict[Path, dict[Path, str]](dict), set(photos)
        for file in (entry.path for entry in walk([self._folder]) if entry.is_photo):
            if name := next((start for start in _beginnings(file.stem) if start in by_name), None):
                for photo in self._owners(file, by_name[name], wanted):
                    candidates[photo][file] = file.stem.removeprefix(name)
        self._files = {photo: self._result_among(own, photo) for photo, own in candidates.items()}
        if not self._files:
            raise FtganError(f"No picture in {self._folder} is named after a probe, such as {photos[0].stem}.png.")
        fronts = {photo for photo in wanted if (known := by_public_name(photo)) and known.frontal}
        if fronts and not fronts & self._files.keys():
            log.info(f"{self._folder} has no picture of any frontal photo, so those are used as they are.")
            self._left_as_they_are = fronts
        if missing := len(wanted - self._files.keys() - self._left_as_they_are):
            log.warning(f"{self._folder} has no picture for {missing} of {len(wanted)} photos. They count as failures.")

    def recipe(self, probe: Probe) -> str:
        if probe.path in self._left_as_they_are:
            return super().recipe(probe)
        file = self._files.get(probe.path)
        return f"{bytes(identity(file))!r} {stamp(file)}" if file else "missing"

    def picture(self, probe: Probe) -> Image.Image | None:
        if probe.path in self._left_as_they_are:
            return super().picture(probe)
        return load_image(self._files[probe.path]) if probe.path in self._files else None

    def aim(self, probe: Probe) -> tuple[float, float] | None:
        return probe.aim if probe.path in self._left_as_they_are else None

    def _owners(self, file: Path, namesakes: Sequence[Path], wanted: set[Path]) -> list[Path]:
        """Of the photos that have its name, the one whose folders it mirrors, if that is a wanted one."""
        shared = {photo: _shared_folders(file, photo) for photo in namesakes}
        most = max(shared.values())
        owners = [photo for photo in shared if shared[photo] == most and photo in wanted]
        if len(owners) > 1 and most == len(file.relative_to(self._folder).parent.parts):
            raise FtganError(f"Can't tell whether {file} is of {owners[0]} or of {owners[1]}. Mirror the folders.")
        # Otherwise its folders name someone who is not in the data.
        return owners if len(owners) == 1 else []

    def _result_among(self, endings: dict[Path, str], photo: Path) -> Path:
        nearest = max(_shared_folders(file, photo) for file in endings)
        endings = {file: ending for file, ending in endings.items() if _shared_folders(file, photo) == nearest}
        for wanted in ("", _CYCLEGAN_RESULT, None):
            if files := [file for file, ending in endings.items() if wanted in (ending, None)]:
                break
        if len(files) > 1:
            raise FtganError(f"Can't tell whether {files[0]} or {files[1]} is the picture of {photo}. Keep only one.")
        return files[0]


def _beginnings(stem: str) -> Iterator[str]:
    """The whole, and then ever less of it, up to each separator."""
    yield stem
    yield from (stem[: separator.start()] for separator in reversed(list(_SEPARATOR.finditer(stem))))


def _shared_folders(a: Path, b: Path) -> int:
    pairs = list(zip(reversed(a.parent.parts), reversed(b.parent.parts), strict=False))
    return next((i for i, (x, y) in enumerate(pairs) if x != y), len(pairs))
