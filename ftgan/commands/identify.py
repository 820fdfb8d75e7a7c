"""`ftgan identify`: who is in these photos?"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from ftgan.commands.cells import BOX_COLUMNS, face_cells
from ftgan.commands.summary import Summary
from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.formats import pixel_count
from ftgan.files.sources import count_photos, walk
from ftgan.files.spreadsheets import writing_table
from ftgan.matching.gallery import Gallery, Identification
from ftgan.matching.matcher import Matcher
from ftgan.matching.template import Template
from ftgan.pipeline.describing import describe_faces
from ftgan.pipeline.options import Faces
from ftgan.runtime.terminal import counted, progress

log = logging.getLogger(__name__)

COLUMNS = (
    "source",
    "face",
    "status",
    "nearest",
    "distance",
    "threshold",
    "match",
    *BOX_COLUMNS,
    "yaw",
    "quality",
    "message",
)

Embedded = list[Template] | UnreadableImageError


def identify(
    matcher: Matcher, folder: Path, probes: Sequence[Path], out: Path, faces: str = "largest", top: int = 1
) -> Summary:
    if out.is_dir():
        raise FtganError(f"{out} is a folder. Give the name of a CSV file.")
    photos, passed_over = count_photos(walk(probes), probes)
    further = [f"{column}_{rank}" for rank in range(2, top + 1) for column in ("nearest", "distance")]
    with writing_table(out, [*COLUMNS, *further]) as write, closing(matcher.gallery(folder)) as gallery:
        summary = Summary(out, photos, passed_over, other_unread=gallery.unread)
        summary.notes.append(
            f"Gallery: {counted(len(gallery.names), 'face')} under {counted(len(set(gallery.names)), 'name')}."
        )
        paths = (entry.path for entry in walk(probes) if entry.is_photo)
        embedded = matcher.embedder.workers.map(partial(_embed, matcher, faces == Faces.all), paths, pixel_count)
        for path, templates in progress(embedded, "Photos", photos):
            for row in _rows(gallery, templates, top):
                summary.statuses[str(row["status"])] += 1
                write({"source": path, "match": False, **row})
    return summary


def _embed(matcher: Matcher, every: bool, paths: list[Path]) -> Iterator[tuple[Path, Embedded]]:
    locator = matcher.embedder.frontalizer.locator
    return zip(paths, describe_faces(locator, paths, matcher.templates_of, every), strict=True)


def _rows(gallery: Gallery, templates: Embedded, top: int) -> list[dict[str, object]]:
    if isinstance(templates, UnreadableImageError):
        log.warning(str(templates))
        return [{"status": templates.status, "message": templates.cause}]
    found = gallery.search(templates, top)
    return [{"face": number, **_row(one)} for number, one in enumerate(found)] or [{"status": "no_face"}]


def _row(found: Identification) -> dict[str, object]:
    row: dict[str, object] = {"status": found.status, "threshold": round(found.threshold, 4), "match": found.match}
    for rank, (name, distance) in enumerate(found.candidates, 1):
        ending = f"_{rank}" if rank > 1 else ""
        row |= {f"nearest{ending}": name, f"distance{ending}": round(distance, 4)}
    return row | face_cells(found.face.box, found.face.quality, yaw=found.face.yaw) | {"message": found.message}
