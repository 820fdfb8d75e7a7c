"""What a run works on: photos, videos and, with `--combine`, people's folders."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path

from ftgan.commands.frontalize.ledger import LEDGER
from ftgan.errors import FtganError
from ftgan.files.marks import is_marked
from ftgan.files.sources import Entry, is_clutter, walk
from ftgan.files.video import can_read_video, is_video

VIDEO_EXTRA = "To read videos, run: pip install av"


@dataclass(frozen=True)
class Source:
    """What gives pictures: one file, or a person's folder."""

    entry: Entry
    files: tuple[Path, ...]

    @property
    def is_person(self) -> bool:
        return self.files != (self.entry.path,)


@dataclass(frozen=True)
class Counts:
    sources: int
    photos: int
    videos: int
    passed_over: int
    unread_videos: int
    """Those among the passed over that only lack PyAV."""


class Inputs:
    """The walk is made anew for each use, so that memory doesn't grow with the number of files."""

    def __init__(self, paths: Sequence[Path], out: Path, combine: bool) -> None:
        self._paths, self._out, self._combine = paths, out.resolve(), combine

    def __iter__(self) -> Iterator[Source]:
        entries = (entry for entry in self._entries() if entry.is_photo)
        for owner, own in groupby(entries, key=self._owner):
            yield Source(owner, tuple(entry.path for entry in own))

    def count(self) -> Counts:
        """Having nothing to work on is an error."""
        kinds = Counter((entry.is_photo, is_video(entry.path)) for entry in self._entries())
        unread, names = 0 if can_read_video() else kinds[False, True], ", ".join(map(str, self._paths))
        photos, videos, passed_over = kinds[True, False], kinds[True, True], kinds[False, False] + kinds[False, True]
        if not photos + videos:
            raise FtganError(
                f"No photos found in {names} ({passed_over} other files).{f' {VIDEO_EXTRA}' * bool(unread)}"
            )
        if self._combine and not any(source.is_person for source in self):
            raise FtganError(
                f"--combine takes a folder for each person, and there is none in {names}. Give the one above."
            )
        return Counts(sum(1 for _ in self) if self._combine else photos + videos, photos, videos, passed_over, unread)

    def _owner(self, entry: Entry) -> Entry:
        """With `--combine`, the folder directly in a source that the file lies under. Otherwise the file itself."""
        depth = len(entry.relative.parts) - 1 - (len(self._paths) > 1)
        if not self._combine or depth < 1:
            return entry
        return Entry(entry.path.parents[depth - 1], entry.relative.parents[depth - 1], True)

    def _entries(self) -> Iterator[Entry]:
        """The walk, with videos, and less ftgan's own pictures in OUT or in an earlier output folder below a source."""
        roots = {parent for path in self._paths for parent in (path.resolve(), *path.resolve().parents)}

        @cache
        def holds_outputs(folder: Path) -> bool:
            places = folder.resolve(), *folder.resolve().parents
            return any(place == self._out or (place not in roots and (place / LEDGER).exists()) for place in places)

        for entry in walk(self._paths):
            if is_video(entry.path) and not is_clutter(entry.path.name):
                yield replace(entry, is_photo=can_read_video())
            else:
                ours = holds_outputs(entry.path.parent) and is_marked(entry.path)
                yield replace(entry, is_photo=False) if ours else entry
