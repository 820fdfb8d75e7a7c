"""Frontalizing every photo under some paths, resumably."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from ftgan.commands.frontalize.ledger import LEDGER, Ledger, Rows
from ftgan.commands.frontalize.sheet import Sheets
from ftgan.commands.frontalize.team import Team
from ftgan.commands.frontalize.workers import Job, work_through, worker_count
from ftgan.commands.summary import Summary
from ftgan.files.marks import is_marked
from ftgan.files.sources import Entry, count_photos, identity, walk
from ftgan.files.spreadsheets import writing_table
from ftgan.files.writing import sole_writer, stamp
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.runtime.terminal import counted, progress

log = logging.getLogger(__name__)

COLUMNS = ("source", "face", "status", "output", "x", "y", "width", "height", "yaw", "message")


def frontalize_folder(
    frontalizer: Frontalizer, sources: Sequence[Path], out: Path, sheet: bool = False, team: Team | None = None
) -> Summary:
    """In a team, this is the first process's part, and `help_frontalize` the others'."""
    summary = Summary(out / "results.csv", *count_photos(_inputs(sources, out), sources))
    with sole_writer(out), writing_table(summary.results, COLUMNS) as write, closing(Ledger(out)) as ledger:
        # Once each process has done its share, this one finds every photo in the ledger.
        kept = -help_frontalize(frontalizer, sources, out, team) if team and team.size > 1 else 0
        sheets, photos = Sheets(out), (entry for entry in _inputs(sources, out) if entry.is_photo)
        for job, rows in _done(frontalizer, photos, summary.photos, ledger, sheet):
            kept += bool(job.kept)
            if job.error:
                log.warning(str(job.error))
            for before, row in zip(job.befores, rows, strict=False):
                sheets.add(before, job.entry.path.name, row)
            for row in rows:
                summary.statuses[row["status"]] += 1
                write({**row, "source": job.entry.path, "output": Path(row["output"]) if "output" in row else ""})
        if kept > 0:
            summary.notes.append(f"Kept from an earlier run: {counted(kept, 'photo')}.")
        if sheet:
            sheets.finish()
        if sheets.written:
            summary.notes.append(f"Before and after: {sheets.written[0]} ({counted(len(sheets.written), 'page')})")
    return summary


def help_frontalize(frontalizer: Frontalizer, sources: Sequence[Path], out: Path, team: Team) -> int:
    """Do this process's share once the first holds OUT. Returns how many photos the whole team did."""

    def share() -> Iterator[Entry]:
        return (entry for entry in _inputs(sources, out) if entry.is_photo and team.takes(entry))

    team.total(0)
    with closing(Ledger(out)) as ledger:
        jobs = _done(frontalizer, share(), sum(1 for _ in share()), ledger, False)
        return team.total(sum(not (job.kept or job.error) for job, _ in jobs))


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
    ledger.begin(job.entry.path)
    rows: Rows = []
    for number, face in enumerate(job.faces):
        name = ledger.reserve(job.entry, number)
        face.save(ledger.out / name)
        status = "frontalized" if face.synthesized else "aligned"
        box = dict(zip(("x", "y", "width", "height"), face.box, strict=True))
        rows.append({"face": number, "status": status, "output": str(name), **box, "yaw": round(face.yaw, 1) + 0})
    rows = rows or [{"status": "no_face", "message": "no face was found"}]
    ledger.finish(job.entry.path, job.recipe, rows)
    return rows


def _inputs(sources: Sequence[Path], out: Path) -> Iterator[Entry]:
    """The walk, less ftgan's own pictures in OUT or in an earlier output folder below a source."""
    out = out.resolve()
    roots = {parent for source in sources for parent in (source.resolve(), *source.resolve().parents)}
    for entry in walk(sources):
        ours = is_marked(entry.path) and any(
            folder == out or (folder not in roots and (folder / LEDGER).exists())
            for folder in identity(entry.path).parents
        )
        yield replace(entry, is_photo=False) if ours else entry
