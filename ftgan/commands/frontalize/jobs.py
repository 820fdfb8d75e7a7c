"""From a batch of sources to their pictures, and their rows of results.csv."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ftgan.commands.cells import BOX_COLUMNS, face_cells, keypoints_cell
from ftgan.commands.frontalize.inputs import Source
from ftgan.commands.frontalize.ledger import Rows
from ftgan.commands.frontalize.sheet import before_picture
from ftgan.errors import DifferentPeopleError, FtganError, NoFaceError, NoGuideError, UnreadableImageError
from ftgan.files.digests import content_digest, video_digest
from ftgan.files.images import load_each, load_photo
from ftgan.files.video import Clip, is_video
from ftgan.pipeline.face import Face
from ftgan.pipeline.frontalizer import NO_FACE, POOR, SOMEONE_ELSE, Frontalizer
from ftgan.pipeline.people.following import STILLS_A_SECOND
from ftgan.pipeline.people.recurring import Appearance
from ftgan.pipeline.stages.locate.located import Located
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
    errors: list[FtganError] = field(default_factory=list)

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
            except NoGuideError as error:
                job.errors, job.made = [error], [Made({"status": error.status, "message": str(error)})]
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
    cells["keypoints"] = keypoints_cell(np.asarray(face.keypoints))
    if isinstance(face, Face):
        status = "frontalized" if face.synthesized else "aligned"
        described = face_cells(face.box, face.quality, yaw=face.yaw, pitch=face.pitch, roll=face.roll)
        return Made({"face": number, "status": status, "warning": face.warning, **described, **cells}, face)
    described = face_cells(face.pixel_box, face.quality.score, yaw=face.yaw, pitch=face.pose.pitch, roll=face.roll)
    warning = "; ".join(face.quality.faults)
    return Made({"face": number, "status": "low_quality", "warning": warning, **described, **cells, "message": POOR})


def _follow(frontalizer: Frontalizer, job: Job) -> None:
    clip = Clip(job.source.entry.path)
    for number, (best, face) in enumerate(frontalizer.work_through_video(clip)):
        job.made.append(_made(number, face or best.face, time_s=round(best.time_s, 3), message=clip.damage))
    job.content = video_digest(clip.path)


def _combine(frontalizer: Frontalizer, job: Job) -> None:
    files, read, contents = job.source.files, list[int](), set[str]()

    def everyone() -> Iterator[list[Appearance]]:
        for number, path in enumerate(files):
            try:
                source = Clip(path) if is_video(path) else load_photo(path)
                appearances = frontalizer.appearances_in(source)
            except UnreadableImageError as error:
                job.errors.append(error)
                job.made.append(Made({"file": number, "status": error.status, "message": error.cause}))
                continue
            contents.add(video_digest(path) if isinstance(source, Clip) else content_digest(source))
            read.append(number)
            yield appearances

    try:
        face = frontalizer.combine_appearances(everyone())
    except NoFaceError as error:
        if isinstance(error, DifferentPeopleError):
            log.warning(f"No picture of {job.source.entry.path}: {error}")
        job.made.insert(0, Made({"status": error.status, "message": str(error)}))
        return
    job.content = " ".join(sorted(contents))
    for place, reason in face.left_out.items():
        log.warning(f"Left out: {files[read[place]]}: {reason}")
        job.made.append(Made({"file": read[place], "status": _LEFT_OUT_STATUSES[reason], "message": reason}))
    best = read[face.source]
    message = f"of {counted(len(read) - len(face.left_out), 'file')}, the best is {files[best].name}"
    time_s = round(face.time_s, 3) if is_video(files[best]) else None
    job.made.insert(0, _made(0, face, best=best, time_s=time_s, message=message))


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
