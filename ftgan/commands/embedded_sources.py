"""The templates of the faces in the files that a user names, for `identify` and `embed`."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ftgan.commands.summary import Summary
from ftgan.errors import NoGuideError, UnreadableImageError
from ftgan.files.formats import pixel_count
from ftgan.files.sources import count_media, walk, with_videos
from ftgan.files.video import Clip, is_video
from ftgan.matching.embedder import Embedder
from ftgan.matching.template import Template
from ftgan.pipeline.describing import describe_faces
from ftgan.pipeline.stages.locate.located import Located
from ftgan.runtime.terminal import progress

log = logging.getLogger(__name__)

Row = dict[str, object]
Embedded = list[Template] | UnreadableImageError | NoGuideError


class EmbeddedSources(NamedTuple):
    embedder: Embedder
    templates_of: Callable[[Sequence[Located]], list[Template]]
    sources: Sequence[Path]
    every_face: bool

    def summary(self, results: Path) -> Summary:
        """With the files counted. Having none is an error."""
        counts = count_media(with_videos(walk(self.sources)), self.sources)
        summary = Summary(results, counts.photos, counts.passed_over, videos=counts.videos)
        summary.note_unread_videos(counts.unread_videos)
        return summary

    def rows(
        self, describe: Callable[[Path, list[Template]], list[Row]], summary: Summary
    ) -> Iterator[tuple[Path, Row]]:
        """What `describe` makes of each file's faces, or else a row that says why it has none. Each is counted."""
        workers = self.embedder.workers
        paths = (entry.path for entry in with_videos(walk(self.sources)) if entry.is_photo)

        def pixels(path: Path) -> int:
            # A video takes long, so it is a batch of its own.
            return workers.batch_pixels if is_video(path) else pixel_count(path)

        for path, found in progress(workers.map(self._embed, paths, pixels), "Photos", summary.photos + summary.videos):
            rows: list[Row]
            if isinstance(found, UnreadableImageError | NoGuideError):
                log.warning(str(found))
                rows = [{"status": found.status, "message": getattr(found, "cause", str(found))}]
            else:
                rows = [{"face": number, **row} for number, row in enumerate(describe(path, found))]
            for row in rows or [{"status": "no_face"}]:
                summary.statuses[str(row["status"])] += 1
                yield path, row

    def _embed(self, paths: list[Path]) -> list[tuple[Path, Embedded]]:
        locator, photos = self.embedder.frontalizer.locator, [path for path in paths if not is_video(path)]
        in_photos = iter(describe_faces(locator, photos, self.templates_of, self.every_face))
        return [(path, self._embed_video(path) if is_video(path) else next(in_photos)) for path in paths]

    def _embed_video(self, path: Path) -> Embedded:
        try:
            return self.embedder.describe_video(Clip(path), self.templates_of)
        except (UnreadableImageError, NoGuideError) as error:
            return error
