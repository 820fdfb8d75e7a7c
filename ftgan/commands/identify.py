"""`ftgan identify`: who is in these photos?"""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from ftgan.commands.cells import BOX_COLUMNS, face_cells, keypoints_cell, print_json_line
from ftgan.commands.embedded_sources import EmbeddedSources
from ftgan.commands.summary import Summary
from ftgan.errors import FtganError
from ftgan.files.spreadsheets import writing_table
from ftgan.files.video import is_video
from ftgan.matching.gallery import Gallery, Identification
from ftgan.matching.matcher import Matcher
from ftgan.matching.template import Template
from ftgan.pipeline.options import Faces
from ftgan.runtime.terminal import counted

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
# They come last, after any further candidates.
TIME_COLUMNS = ("first_s", "last_s")


def identify(
    matcher: Matcher,
    folder: Path,
    probes: Sequence[Path],
    out: Path,
    faces: str = "largest",
    top: int = 1,
    as_json: bool = False,
) -> Summary:
    if out.is_dir():
        raise FtganError(f"{out} is a folder. Give the name of a CSV file.")
    embedded = EmbeddedSources(matcher.embedder, matcher.templates_of, probes, faces == Faces.all)
    summary = embedded.summary(out)
    further = [f"{column}_{rank}" for rank in range(2, top + 1) for column in ("nearest", "distance")]
    columns = [*COLUMNS, *further, *TIME_COLUMNS]
    with writing_table(out, columns) as write, closing(matcher.gallery(folder)) as gallery:
        summary.other_unread = gallery.unread
        summary.notes.append(
            f"Gallery: {counted(len(gallery.names), 'face')} under {counted(len(set(gallery.names)), 'name')}."
        )
        for path, row in embedded.rows(partial(_rows, gallery, top), summary):
            row = {"source": path, "match": False, **row}
            write({name: cell for name, cell in row.items() if name in columns})
            if as_json:
                print_json_line(row, columns)
    return summary


def _rows(gallery: Gallery, top: int, path: Path, templates: list[Template]) -> list[dict[str, object]]:
    # One person may be taken for two in a video, and then both deserve the name.
    search = gallery.search if is_video(path) else gallery.identify_together
    return list(map(_row, search(templates, top)))


def _row(found: Identification) -> dict[str, object]:
    row: dict[str, object] = {"status": found.status, "threshold": round(found.threshold, 4), "match": found.match}
    for rank, (name, distance) in enumerate(found.candidates, 1):
        ending = f"_{rank}" if rank > 1 else ""
        row |= {f"nearest{ending}": name, f"distance{ending}": round(distance, 4)}
    row |= {
        "first_s": found.face.first_s,
        "last_s": found.face.last_s,
        "keypoints": keypoints_cell(found.face.keypoints),
    }
    return row | face_cells(found.face.box, found.face.quality, yaw=found.face.yaw) | {"message": found.message}
