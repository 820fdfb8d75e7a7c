"""From a batch of sources to their pictures, and their rows of results.csv."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ftgan.commands.cells import BOX_COLUMNS, face_cells
from ftgan.commands.frontalize.inputs import Source
from ftgan.commands.frontalize.ledger import Rows
from ftgan.commands.frontalize.sheet import before_picture
from ftgan.errors import NoFaceError, UnreadableImageError
from ftgan.files.digests import content_digest, video_digest
from ftgan.files.images import load_each, load_photo
from ftgan.files.video import Clip, is_video
from ftgan.pipeline.combine import View
from ftgan.pipeline.face import Face
from ftgan.pipeline.following import STILLS_A_SECOND, Track, follow
from ftgan.pipeline.frontalizer import NO_FACE, POOR, SOMEONE_ELSE, Frontalizer
from ftgan.pipeline.locate import Located, Locator
from ftgan.pipeline.options import Faces
from ftgan.runtime.terminal import counted

log = logging.getLogger(__name__)

_LEFT_OUT_STATUSES = {NO_FACE: "no_face", POOR: "low_quality", SOMEONE_ELSE: "someone_else"}


class Made(NamedTuple):
    row: dict[str, Any]
    """In a person's folder, `file` says which file a row is about, and `best` which one its box is in."""
    face: Face | None = None


@dataclass
class Job:
    source: Source
    recipe: str
    kept: Rows | None
    """The rows of an earlier run, if they still hold."""
    content: str = ""
    """Stands for the source's pixels, once they are read."""
    made: list[Made] = field(default_factory=list)
    befores: list[Image.Image] = field(default_factory=list)
    """For the sheet, one for each picture."""
    errors: list[UnreadableImageError] = field(default_factory=list)

    @property
    def is_photo(self) -> bool:
        return not (self.source.is_person or is_video(self.source.entry.path))


def work(frontalizer: Frontalizer, batch: list[Job], sheet: bool) -> list[Job]:
    """The jobs, filled in."""
    to_do = {place: job for place, job in enumerate(batch) if not job.kept}
    with frontalizer.locator.stopwatch("read"):
        photos, errors = load_each({place: job.source.entry.path for place, job in to_do.items() if job.is_photo})
    for place, job in to_do.items():
        if place in photos:
            job.content = content_digest(photos[place])
        elif not job.is_photo:
            try:
                (_combine if job.source.is_person else _follow)(frontalizer, job)
            except UnreadableImageError as error:
                errors[place] = error
    read = [batch[place] for place in photos]
    for number, found, face in frontalizer.work_through(list(photos.values())):
        read[number].made.append(_made(len(read[number].made), face or found))
    for place, job in enumerate(batch):
        if fault := errors.get(place):
            job.errors, job.made = [fault], [Made({"status": fault.status, "message": fault.cause})]
        job.made = job.made or [Made({"status": "no_face", "message": NO_FACE})]
        job.befores = _befores(job, photos.get(place)) if sheet else []
    return batch


def _made(number: int, face: Face | Located, **cells: object) -> Made:
    """A face that is only located was too poor to be given a picture."""
    if isinstance(face, Face):
        status = "frontalized" if face.synthesized else "aligned"
        described = face_cells(face.box, face.quality, yaw=face.yaw, pitch=face.pitch, roll=face.roll)
        return Made({"face": number, "status": status, "warning": face.warning, **described, **cells}, face)
    described = face_cells(face.pixel_box, face.quality.score, yaw=face.yaw, pitch=face.pose.pitch, roll=face.roll)
    warning = "; ".join(face.quality.faults)
    return Made({"face": number, "status": "low_quality", "warning": warning, **described, **cells, "message": POOR})


def _follow(frontalizer: Frontalizer, job: Job) -> None:
    clip = Clip(job.source.entry.path)
    tracks = _people_in(clip, frontalizer.locator, frontalizer.faces)
    people = [(track.sightings, _picture_of(frontalizer, track)) for track in tracks]
    for number, (_, (face, time_s)) in enumerate(sorted(people, key=lambda person: -person[0])):
        job.made.append(_made(number, face, time_s=time_s, message=clip.damage))
    job.content = video_digest(clip.path)


def _people_in(clip: Clip, locator: Locator, faces: Faces) -> Iterator[Track]:
    """Everyone, or the most seen."""
    tracks = follow(locator, clip.stills(STILLS_A_SECOND))
    yield from tracks if faces == Faces.all else nlargest(1, tracks, key=lambda track: track.sightings)
    if clip.damage:
        log.warning(f"{clip.path}: {clip.damage}.")


def _picture_of(frontalizer: Frontalizer, track: Track) -> tuple[Face | Located, float]:
    """And the time of its best frame."""
    views = track.shortlist.views()
    try:
        face = frontalizer.combine_located(view.face for view in views)
    except NoFaceError:
        return views[0].face, views[0].number / 1000
    return face, views[face.source].number / 1000


def _combine(frontalizer: Frontalizer, job: Job) -> None:
    files, origins, contents = job.source.files, list[tuple[int, float | None]](), []

    def faces() -> Iterator[Located | None]:
        for number, path in enumerate(files):
            try:
                content, views = _views_in(frontalizer, path)
            except UnreadableImageError as error:
                job.errors.append(error)
                job.made.append(Made({"file": number, "status": error.status, "message": error.cause}))
                continue
            contents.append(content)
            origins.extend((number, view.number / 1000 if is_video(path) else None) for view in views)
            if not views:
                job.made.append(Made({"file": number, "status": "no_face", "message": NO_FACE}))
            yield from (view.face for view in views)

    try:
        face = frontalizer.combine_located(faces())
    except NoFaceError as error:
        job.made.insert(0, Made({"status": "low_quality" if origins else "no_face", "message": str(error)}))
        return
    job.content = " ".join(sorted(set(contents)))
    used = {number for place, (number, _) in enumerate(origins) if place not in face.left_out}
    for number, reason in {origins[place][0]: reason for place, reason in face.left_out.items()}.items():
        if number not in used:
            log.warning(f"Left out: {files[number]}: {reason}")
            job.made.append(Made({"file": number, "status": _LEFT_OUT_STATUSES[reason], "message": reason}))
    best, time_s = origins[face.source]
    message = f"of {counted(len(used), 'file')}, the best is {files[best].name}"
    job.made.insert(0, _made(0, face, best=best, time_s=time_s, message=message))


def _views_in(frontalizer: Frontalizer, path: Path) -> tuple[str, Sequence[View]]:
    """What stands for a file's content; and a photo's largest face, or the best of a video's most seen."""
    if is_video(path):
        tracks = _people_in(Clip(path), frontalizer.locator, Faces.largest)
        return video_digest(path), [view for track in tracks for view in track.shortlist.views()]
    photo = load_photo(path)
    face = frontalizer.locator.largest(photo)
    return content_digest(photo), [View(0, face)] if face else []


def _befores(job: Job, photo: Image.Image | None) -> list[Image.Image]:
    """`photo` is the job's, if it has been read already. A job's pictures all have their boxes in one file."""
    rows = [row for row in job.kept if "output" in row] if job.kept else [row for row, face in job.made if face]
    if not rows:
        return []
    path, boxes = job.source.files[rows[0].get("best", 0)], [[row[name] for name in BOX_COLUMNS] for row in rows]
    if not is_video(path):
        photo = photo or load_photo(path)
        return [before_picture(photo, box) for box in boxes]
    befores: dict[int, Image.Image] = {}
    for still in Clip(path).stills(STILLS_A_SECOND):
        for number, row in enumerate(rows):
            # A row's time is rounded to a millisecond.
            if number not in befores and still.time_s >= row["time_s"] - 0.001:
                befores[number] = before_picture(still.image, boxes[number])
        if len(befores) == len(rows):
            break
    return [befores[number] for number in range(len(rows))]
