"""What a run works on: photos, videos and, with `--combine`, people's folders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path

from ftgan.commands.frontalize.ledger import LEDGER
from ftgan.errors import FtganError
from ftgan.files.marks import is_marked
from ftgan.files.sources import Entry, MediaCounts, count_media, walk, with_videos


@dataclass(frozen=True)
class Source:
    """What gives pictures: one file, or a person's folder."""

    entry: Entry
    files: tuple[Path, ...]

    @property
    def is_person(self) -> bool:
        return self.files != (self.entry.path,)


class Inputs:
    """The walk is made anew for each use, so that memory doesn't grow with the number of files."""

    def __init__(self, paths: Sequence[Path], out: Path, combine: bool) -> None:
        self._paths, self._out, self._combine = paths, out.resolve(), combine

    def __iter__(self) -> Iterator[Source]:
        entries = (entry for entry in self._entries() if entry.is_photo)
        for owner, own in groupby(entries, key=self._owner):
            yield Source(owner, tuple(entry.path for entry in own))

    def count(self) -> tuple[int, MediaCounts]:
        """The number of sources, and of their files. Having nothing to work on is an error."""
        files = count_media(self._entries(), self._paths)
        if self._combine and not any(source.is_person for source in self):
            names = ", ".join(map(str, self._paths))
            raise FtganError(
                f"--combine takes a folder for each person, and there is none in {names}. Give the one above."
            )
        return sum(1 for _ in self) if self._combine else files.photos + files.videos, files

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

        for entry in with_videos(walk(self._paths)):
            ours = holds_outputs(entry.path.parent) and is_marked(entry.path)
            yield replace(entry, is_photo=False) if ours else entry
