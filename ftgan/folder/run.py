"""Frontalizing every photo under some paths, one at a time, resumably."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from PIL import Image

from ftgan.errors import UnreadableImageError
from ftgan.files import sole_writer, stamp
from ftgan.folder.ledger import LEDGER, Ledger, Rows
from ftgan.folder.sheet import Sheets
from ftgan.images import load_image
from ftgan.marks import is_marked
from ftgan.pipeline import Frontalizer
from ftgan.sources import Entry, count_photos, identity, walk
from ftgan.spreadsheets import writing_table
from ftgan.summary import Summary
from ftgan.terminal import counted, progress, say

COLUMNS = ("source", "face", "status", "output", "x", "y", "width", "height", "yaw", "message")


def frontalize_folder(frontalizer: Frontalizer, sources: Sequence[Path], out: Path, sheet: bool = False) -> Summary:
    summary = Summary(out / "results.csv", *count_photos(_inputs(sources, out), sources))
    recipe = f"{version('ftgan')} {frontalizer.digest} {frontalizer.faces}"
    with sole_writer(out), writing_table(summary.results, COLUMNS) as write, closing(Ledger(out)) as ledger:
        sheets, kept = Sheets(out), 0
        for entry in progress((entry for entry in _inputs(sources, out) if entry.is_photo), "Photos", summary.photos):
            photo = cache(partial(load_image, entry.path))
            photo_recipe = f"{recipe} {stamp(entry.path)}"
            try:
                rows = ledger.finished(entry.path, photo_recipe)
                if rows:
                    kept += 1
                else:
                    rows = _frontalize(frontalizer, entry, photo, out, ledger)
                    ledger.finish(entry.path, photo_recipe, rows)
                for row in rows:
                    if sheet and "output" in row:
                        sheets.add(photo(), entry.path.name, row)
            except UnreadableImageError as error:
                say(str(error))
                rows = [{"status": error.status, "message": error.cause}]
            for row in rows:
                summary.statuses[row["status"]] += 1
                write({**row, "source": entry.path, "output": Path(row["output"]) if "output" in row else ""})
        if kept:
            summary.notes.append(f"Kept from an earlier run: {counted(kept, 'photo')}.")
        if sheet:
            sheets.finish()
        if sheets.written:
            summary.notes.append(f"Before and after: {sheets.written[0]} ({counted(len(sheets.written), 'page')})")
    return summary


def _frontalize(
    frontalizer: Frontalizer, entry: Entry, photo: Callable[[], Image.Image], out: Path, ledger: Ledger
) -> Rows:
    faces = frontalizer(photo())
    ledger.begin(entry.path)
    rows: Rows = []
    for number, face in enumerate(faces):
        name = ledger.reserve(entry, number)
        face.save(out / name)
        status = "frontalized" if face.synthesized else "aligned"
        box = dict(zip(("x", "y", "width", "height"), face.box, strict=True))
        rows.append({"face": number, "status": status, "output": str(name), **box, "yaw": round(face.yaw, 1)})
    return rows or [{"status": "no_face", "message": "no face was found"}]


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
