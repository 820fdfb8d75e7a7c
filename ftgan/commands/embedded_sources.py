"""The templates of the faces in the files that a user names, for `identify` and `embed`."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ftgan.commands.summary import Summary
from ftgan.errors import UnreadableImageError
from ftgan.files.formats import pixel_count
from ftgan.files.sources import count_photos, walk
from ftgan.matching.embedder import Embedder
from ftgan.matching.template import Template
from ftgan.pipeline.describing import describe_faces
from ftgan.pipeline.locate import Located
from ftgan.runtime.terminal import progress

log = logging.getLogger(__name__)

Row = dict[str, object]


class EmbeddedSources(NamedTuple):
    embedder: Embedder
    templates_of: Callable[[Sequence[Located]], list[Template]]
    sources: Sequence[Path]
    every_face: bool

    def summary(self, results: Path) -> Summary:
        """With the files counted. Having none is an error."""
        return Summary(results, *count_photos(walk(self.sources), self.sources))

    def rows(self, describe: Callable[[list[Template]], list[Row]], summary: Summary) -> Iterator[tuple[Path, Row]]:
        """What `describe` makes of each file's faces, or else a row that says why it has none. Each is counted."""
        paths = (entry.path for entry in walk(self.sources) if entry.is_photo)
        for path, found in progress(
            self.embedder.workers.map(self._embed, paths, pixel_count), "Photos", summary.photos
        ):
            rows: list[Row]
            if isinstance(found, UnreadableImageError):
                log.warning(str(found))
                rows = [{"status": found.status, "message": found.cause}]
            else:
                rows = [{"face": number, **row} for number, row in enumerate(describe(found))]
            for row in rows or [{"status": "no_face"}]:
                summary.statuses[str(row["status"])] += 1
                yield path, row

    def _embed(self, paths: list[Path]) -> Iterator[tuple[Path, list[Template] | UnreadableImageError]]:
        locator = self.embedder.frontalizer.locator
        return zip(paths, describe_faces(locator, paths, self.templates_of, self.every_face), strict=True)
