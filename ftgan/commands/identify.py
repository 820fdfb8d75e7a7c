"""`ftgan identify`: who is in these photos?"""

import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ftgan.commands.cells import BOX_COLUMNS, face_cells
from ftgan.commands.summary import Summary
from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.sources import count_photos, walk
from ftgan.files.spreadsheets import writing_table
from ftgan.matching.gallery import Gallery, Identification
from ftgan.matching.matcher import Matcher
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
        for path in progress((entry.path for entry in walk(probes) if entry.is_photo), "Photos", photos):
            for row in _rows(gallery, path, faces, top):
                summary.statuses[str(row["status"])] += 1
                write({"source": path, "match": False, **row})
    return summary


def _rows(gallery: Gallery, path: Path, faces: str, top: int) -> list[dict[str, object]]:
    try:
        found = gallery.identify(path, faces, top)
    except UnreadableImageError as error:
        log.warning(str(error))
        return [{"status": error.status, "message": error.cause}]
    return [{"face": number, **_row(one)} for number, one in enumerate(found)] or [{"status": "no_face"}]


def _row(found: Identification) -> dict[str, object]:
    row: dict[str, object] = {"status": found.status, "threshold": round(found.threshold, 4), "match": found.match}
    for rank, (name, distance) in enumerate(found.candidates, 1):
        ending = f"_{rank}" if rank > 1 else ""
        row |= {f"nearest{ending}": name, f"distance{ending}": round(distance, 4)}
    return row | face_cells(found.face.box, found.face.quality, yaw=found.face.yaw) | {"message": found.message}
