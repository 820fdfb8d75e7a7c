"""Frontalizing every photo under some paths, resumably."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ftgan.commands.frontalize.ledger import LEDGER, Ledger, Rows
from ftgan.commands.frontalize.names import SUFFIX
from ftgan.commands.frontalize.sheet import Sheets
from ftgan.commands.frontalize.team import Team
from ftgan.commands.frontalize.workers import Job, work_through, worker_count
from ftgan.commands.summary import Summary
from ftgan.files.marks import encode_marked, is_marked
from ftgan.files.sources import Entry, count_photos, walk
from ftgan.files.spreadsheets import writing_table
from ftgan.files.writing import sole_writer, stamp
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.runtime.terminal import counted, progress

log = logging.getLogger(__name__)

COLUMNS = ("source", "face", "status", "output", "x", "y", "width", "height", "yaw", "message")


@dataclass(frozen=True)
class Tally:
    photos: int = 0
    """How many were done, and not kept from an earlier run."""
    replaced: int = 0
    """How many pictures gave way to different ones."""


def frontalize_folder(
    frontalizer: Frontalizer, sources: Sequence[Path], out: Path, sheet: bool = False, team: Team | None = None
) -> Summary:
    """In a team, this is the first process's part, and `help_frontalize` the others'."""
    summary = Summary(out / "results.csv", *count_photos(_inputs(sources, out), sources))
    with sole_writer(out), writing_table(summary.results, COLUMNS) as write, closing(Ledger(out)) as ledger:
        if sheet:
            ledger.remove_earlier_sheets()
        had_sheets = bool(ledger.sheets())
        # Once each process has done its share, this one finds every photo in the ledger.
        done_by_team = help_frontalize(frontalizer, sources, out, team) if team and team.size > 1 else Tally()
        found_done = 0
        sheets, photos = Sheets(ledger), (entry for entry in _inputs(sources, out) if entry.is_photo)
        for job, rows in _done(frontalizer, photos, summary.photos, ledger, sheet):
            found_done += bool(job.kept)
            if job.error:
                log.warning(str(job.error))
            for before, row in zip(job.befores, rows, strict=False):
                sheets.add(before, job.entry.path.name, row)
            for row in rows:
                summary.statuses[row["status"]] += 1
                write({**row, "source": job.entry.path, "output": Path(row["output"]) if "output" in row else ""})
        sheets.finish()
        if (kept := found_done - done_by_team.photos) > 0:
            summary.notes.append(f"Kept from an earlier run: {counted(kept, 'photo')}.")
        if replaced := ledger.replaced + done_by_team.replaced:
            summary.notes.append(f"Replaced: {counted(replaced, 'picture')} from an earlier run.")
        if had_sheets and not ledger.sheets():
            summary.notes.append("Removed the sheets that showed them. --sheet draws new ones.")
        if sheets.written:
            summary.notes.append(f"Before and after: {sheets.written[0]} ({counted(len(sheets.written), 'page')})")
    return summary


def help_frontalize(frontalizer: Frontalizer, sources: Sequence[Path], out: Path, team: Team) -> Tally:
    """Do this process's share once the first holds OUT. Returns what the whole team did."""

    def share() -> Iterator[Entry]:
        return (entry for entry in _inputs(sources, out) if entry.is_photo and team.takes(entry))

    team.barrier()
    with closing(Ledger(out)) as ledger:
        jobs = _done(frontalizer, share(), sum(1 for _ in share()), ledger, False)
        done = sum(not (job.kept or job.error) for job, _ in jobs)
        return Tally(team.total(done), team.total(ledger.replaced))


def _done(
    frontalizer: Frontalizer, photos: Iterable[Entry], count: int, ledger: Ledger, sheet: bool
) -> Iterator[tuple[Job, Rows]]:
    """Each photo's rows, once its pictures are written."""
    recipe = f"{version('ftgan')} {frontalizer.digest} {frontalizer.faces}"
    stamped = ((entry, f"{recipe} {stamp(entry.path)}") for entry in photos)
    jobs = (Job(entry, own, ledger.finished(entry.path, own)) for entry, own in stamped)
    for job in progress(work_through(frontalizer, jobs, worker_count(frontalizer, count), sheet), "Photos", count):
        if job.error:
            rows: Rows = [{"status": job.error.status, "message": job.error.cause}]
        else:
            with frontalizer.locator.stopwatch("write"):
                rows = job.kept or _write(job, ledger)
        yield job, rows


def _write(job: Job, ledger: Ledger) -> Rows:
    rows: Rows = []
    pictures = []
    for number, face in enumerate(job.faces):
        stored = ledger.store(job.entry, job.content, number, encode_marked(face.image, face.synthesized, SUFFIX))
        pictures.append(stored)
        status = "frontalized" if face.synthesized else "aligned"
        box = dict(zip(("x", "y", "width", "height"), face.box, strict=True))
        yaw = round(face.yaw, 1) + 0  # The sum turns -0.0 into 0.0.
        rows.append({"face": number, "status": status, "output": str(stored.name), **box, "yaw": yaw})
    rows = rows or [{"status": "no_face", "message": "no face was found"}]
    ledger.finish(job.entry.path, job.recipe, rows, pictures)
    return rows


def _inputs(sources: Sequence[Path], out: Path) -> Iterator[Entry]:
    """The walk, less ftgan's own pictures in OUT or in an earlier output folder below a source."""
    out = out.resolve()
    roots = {parent for source in sources for parent in (source.resolve(), *source.resolve().parents)}

    @cache
    def holds_outputs(folder: Path) -> bool:
        places = folder.resolve(), *folder.resolve().parents
        return any(place == out or (place not in roots and (place / LEDGER).exists()) for place in places)

    for entry in walk(sources):
        ours = holds_outputs(entry.path.parent) and is_marked(entry.path)
        yield replace(entry, is_photo=False) if ours else entry
