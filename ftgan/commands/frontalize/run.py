"""Frontalizing every photo under some paths, resumably."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ftgan.commands.cells import BOX_COLUMNS, print_json_line
from ftgan.commands.frontalize.inputs import Inputs, Source
from ftgan.commands.frontalize.jobs import Job, work
from ftgan.commands.frontalize.ledger import Ledger, Rows
from ftgan.commands.frontalize.processes import Processes
from ftgan.commands.frontalize.sheet import Sheets
from ftgan.commands.summary import Summary
from ftgan.errors import NoGuideError
from ftgan.files.digests import digest
from ftgan.files.formats import pixel_count
from ftgan.files.marks import encode_marked
from ftgan.files.spreadsheets import writing_table
from ftgan.files.writing import sole_writer, stamp
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.options import Format, check_combining, check_format
from ftgan.pipeline.workers import Workers
from ftgan.runtime.devices import float32_only
from ftgan.runtime.terminal import counted, progress

log = logging.getLogger(__name__)

COLUMNS = (
    *("source", "face", "status", "output", *BOX_COLUMNS, "yaw", "message"),
    *("pitch", "roll", "quality", "warning", "time_s"),
)
WHAT_REFINING_ADDS = "With --refine, the turned faces would look much more like their people. It downloads 3.5 MB once."


@dataclass(frozen=True)
class Request:
    """What the command line says, besides the frontalizer's options."""

    sources: Sequence[Path]
    out: Path
    sheet: bool = False
    combine: bool = False
    format: Format = Format.png
    as_json: bool = False

    def inputs(self) -> Inputs:
        return Inputs(self.sources, self.out, self.combine)

    def check(self, faces: str, background: str) -> None:
        check_format(self.format, background)
        check_combining(self.combine, faces)


@dataclass(frozen=True)
class Tally:
    sources: int = 0
    """How many were done, and not kept from an earlier run."""
    replaced: int = 0
    """How many pictures gave way to different ones."""
    set_aside: Sequence[tuple[Path, Path]] = ()
    """The old and the new names of the pictures that gave up their names."""


def frontalize_folder(frontalizer: Frontalizer, request: Request, processes: Processes | None = None) -> Summary:
    """Among several processes, this is the first process's part, and `help_frontalize` the others'."""
    out, (source_count, counts) = request.out, request.inputs().count()
    summary = Summary(out / "results.csv", counts.photos, counts.passed_over, videos=counts.videos)
    with sole_writer(out), writing_table(summary.results, COLUMNS) as write, closing(Ledger(out)) as ledger:
        if request.sheet:
            ledger.remove_earlier_sheets()
        had_sheets = bool(ledger.sheets())
        # Once each process has done its share, this one finds every source in the ledger.
        done_by_all = help_frontalize(frontalizer, request, processes) if processes and processes.size > 1 else Tally()
        found_done, warnings, sheets = 0, Counter[str](), Sheets(ledger)
        missing_guide = ""
        for job, rows in _done(frontalizer, request, request.inputs(), source_count, ledger):
            found_done += bool(job.kept)
            for error in job.errors:
                if isinstance(error, NoGuideError):
                    missing_guide = str(error)
                else:
                    log.warning(str(error))
            pictured = [row for row in rows if "output" in row]
            for before, row in zip(job.befores, pictured, strict=False):
                sheets.add(before, job.source.entry.path.name, row)
            warnings.update(row["warning"] for row in pictured if row["warning"])
            for row in rows:
                summary.statuses[row["status"]] += 1
                write(written := _as_written(row, job.source))
                if request.as_json:
                    print_json_line(written | {"keypoints": row.get("keypoints")}, COLUMNS)
        sheets.finish()
        summary.note_unread_videos(counts.unread_videos)
        if missing_guide:
            summary.notes.append(missing_guide)
        if warnings:
            summary.notes.append(_doubtful(warnings))
        if summary.statuses["frontalized"] and frontalizer.painter and not frontalizer.refiner:
            summary.notes.append(WHAT_REFINING_ADDS)
        if (kept := found_done - done_by_all.sources) > 0:
            summary.notes.append(
                f"Kept from an earlier run: {counted(kept, 'folder' if request.combine else 'photo')}."
            )
        if replaced := ledger.replaced + done_by_all.replaced:
            summary.notes.append(f"Replaced: {counted(replaced, 'picture')} from an earlier run.")
        for name, new_name in (*done_by_all.set_aside, *ledger.set_aside):
            summary.notes.append(f"The earlier {name} no longer fits its folder's photos, and is kept as {new_name}.")
        if had_sheets and not ledger.sheets():
            summary.notes.append("Removed the sheets that showed them. --sheet draws new ones.")
        if sheets.written:
            summary.notes.append(f"Before and after: {sheets.written[0]} ({counted(len(sheets.written), 'page')})")
    return summary


def help_frontalize(frontalizer: Frontalizer, request: Request, processes: Processes) -> Tally:
    """Do this process's share once the first holds OUT. Returns what all the processes did."""

    def share() -> Iterator[Source]:
        return (source for source in request.inputs() if processes.takes(source.entry))

    processes.barrier()
    with closing(Ledger(request.out)) as ledger:
        jobs = _done(frontalizer, replace(request, sheet=False), share(), sum(1 for _ in share()), ledger)
        done = sum(not (job.kept or job.errors) for job, _ in jobs)
        shares = processes.gather(Tally(done, ledger.replaced, ledger.set_aside))
    set_aside = [names for one in shares for names in one.set_aside]
    return Tally(sum(one.sources for one in shares), sum(one.replaced for one in shares), set_aside)


def _done(
    frontalizer: Frontalizer, request: Request, sources: Iterable[Source], count: int, ledger: Ledger
) -> Iterator[tuple[Job, Rows]]:
    """Each source's rows, once its pictures are written."""
    recipe = f"{version('ftgan')} {frontalizer.digest} {frontalizer.faces} {frontalizer.min_quality} {request.format}"
    if float32_only():
        recipe += " float32"
    stamped = ((source, f"{recipe} {_stamp(source)}") for source in sources)
    jobs = (Job(source, own, ledger.finished(source.entry.path, own)) for source, own in stamped)
    workers = Workers.on(frontalizer.locator.device)

    def pixels(job: Job) -> int:
        if job.kept and not request.sheet:
            return 0
        # A video or a person's folder takes long, so it is a batch of its own.
        return pixel_count(job.source.entry.path) if job.is_photo else workers.batch_pixels

    for job in progress(workers.map(partial(work, frontalizer, sheet=request.sheet), jobs, pixels), "Photos", count):
        with frontalizer.locator.stopwatch("write"):
            rows = job.kept or _write(job, ledger, f".{request.format}")
        yield job, rows


def _stamp(source: Source) -> str:
    return digest(ascii([(path.name, stamp(path)) for path in source.files]).encode())


def _write(job: Job, ledger: Ledger, suffix: str) -> Rows:
    entry, pictures = job.source.entry, []
    if job.source.is_person and not any(isinstance(error, NoGuideError) for error in job.errors):
        ledger.set_aside_outdated(entry, job.content, suffix)
    last_image = None
    for row, face in job.made:
        if face is None:
            continue
        # The faces of a whole photo share one picture.
        if face.image is not last_image:
            encoded, last_image = encode_marked(face.image, face.synthesized, suffix), face.image
            pictures.append(ledger.store(entry, job.content, row["face"], encoded, suffix))
        row["output"] = str(pictures[-1].name)
    rows = [row for row, _ in job.made]
    # What couldn't be read is tried again next time.
    if not job.errors:
        ledger.finish(entry.path, job.recipe, rows, pictures)
    return rows


def _as_written(row: dict[str, Any], source: Source) -> dict[str, object]:
    path = source.files[row["file"]] if "file" in row else source.entry.path
    cells = {name: value for name, value in row.items() if name in COLUMNS}
    return cells | {"source": path, "output": Path(row["output"]) if "output" in row else ""}


def _doubtful(warnings: Counter[str]) -> str:
    kinds = Counter(kind for warning in warnings.elements() for kind in warning.split("; "))
    listed = ", ".join(f"{number} {kind}" for kind, number in kinds.most_common())
    return f"Doubtful: {counted(warnings.total(), 'picture')} ({listed}). See the warning column."
