"""`ftgan identify`: who is in these photos?"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from ftgan.commands.summary import Summary
from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.sources import count_photos, walk
from ftgan.files.spreadsheets import writing_table
from ftgan.matching.gallery import Gallery, Identification
from ftgan.matching.matcher import Matcher, Template
from ftgan.runtime.terminal import counted, progress

log = logging.getLogger(__name__)

COLUMNS = ("source", "face", "status", "nearest", "distance", "threshold", "match")


def identify(matcher: Matcher, folder: Path, probes: Sequence[Path], out: Path, all_faces: bool = False) -> Summary:
    if out.is_dir():
        raise FtganError(f"{out} is a folder. Give the name of a CSV file.")
    photos, passed_over = count_photos(walk(probes), probes)
    with writing_table(out, COLUMNS) as write, closing(Gallery(matcher, folder)) as gallery:
        summary = Summary(out, photos, passed_over, other_unread=gallery.unread)
        summary.notes.append(
            f"Gallery: {counted(len(gallery.names), 'face')} under {counted(len(set(gallery.names)), 'name')}."
        )
        for path in progress((entry.path for entry in walk(probes) if entry.is_photo), "Photos", photos):
            for row in _rows(matcher, gallery, path, all_faces):
                summary.statuses[str(row["status"])] += 1
                write({"source": path, "match": False, **row})
    return summary


def _rows(matcher: Matcher, gallery: Gallery, path: Path, all_faces: bool) -> Iterator[dict[str, object]]:
    try:
        templates = matcher.templates(path, None if all_faces else 1)
    except UnreadableImageError as error:
        log.warning(str(error))
        yield {"status": error.status}
        return
    if not templates:
        yield {"status": "no_face"}
        return
    for number, (template, found) in enumerate(zip(templates, gallery.identify(templates), strict=True)):
        yield {
            "face": number,
            "status": _status(template, found),
            "nearest": found.nearest,
            "distance": round(found.distance, 4),
            "threshold": round(found.threshold, 4),
            "match": found.match,
        }


def _status(probe: Template, found: Identification) -> str:
    if found.match:
        return "match"
    if found.rival:
        return "ambiguous"
    if probe.synthesized:
        return "synthesized"
    if probe.too_small:
        return "too_small"
    return "no_match" if found.threshold else "unsupported_pose"
