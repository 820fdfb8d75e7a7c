"""Frontalizing every photo under some paths, one at a time, resumably."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from PIL import Image

from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files import sole_writer, stamp
from ftgan.folder.ledger import LEDGER, Ledger, Rows
from ftgan.folder.sheet import Sheets
from ftgan.images import load_image
from ftgan.marks import is_marked
from ftgan.pipeline import Frontalizer
from ftgan.sources import Entry, identity, walk
from ftgan.spreadsheets import writing_table
from ftgan.terminal import counted, progress, say

COLUMNS = ("source", "face", "status", "output", "x", "y", "width", "height", "yaw", "message")


@dataclass
class Summary:
    results: Path
    photos: int = 0
    passed_over: int = 0
    kept: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    sheets: Sequence[Path] = ()

    @property
    def unread(self) -> int:
        return self.statuses["unreadable"] + self.statuses["too_large"]

    def __str__(self) -> str:
        parts = ", ".join(f"{number} {status.replace('_', ' ')}" for status, number in self.statuses.most_common())
        lines = [f"{counted(self.photos, 'photo')}: {parts}."]
        if self.kept:
            lines.append(f"Kept from an earlier run: {counted(self.kept, 'photo')}.")
        if self.passed_over:
            lines.append(f"Passed over: {counted(self.passed_over, 'file')} (not photos, hidden, or earlier outputs).")
        lines.append(f"Results: {self.results}")
        if self.sheets:
            more = f" and {len(self.sheets) - 1} more" if len(self.sheets) > 1 else ""
            lines.append(f"Before and after: {self.sheets[0]}{more}")
        return "\n".join(lines)


def frontalize_folder(frontalizer: Frontalizer, sources: Sequence[Path], out: Path, sheet: bool = False) -> Summary:
    summary = Summary(out / "results.csv")
    kinds = Counter(entry.is_photo for entry in _inputs(sources, out))
    if not kinds[True]:
        raise FtganError(f"No photos found in {', '.join(map(str, sources))} ({kinds[False]} other files).")
    summary.passed_over = kinds[False]
    recipe = f"{version('ftgan')} {frontalizer.digest} {frontalizer.faces}"
    with sole_writer(out), writing_table(summary.results, COLUMNS) as write, closing(Ledger(out)) as ledger:
        sheets = Sheets(out)
        for entry in progress((entry for entry in _inputs(sources, out) if entry.is_photo), "Photos", kinds[True]):
            photo = cache(partial(load_image, entry.path))
            photo_recipe = f"{recipe} {stamp(entry.path)}"
            try:
                rows = ledger.finished(entry.path, photo_recipe)
                if rows:
                    summary.kept += 1
                else:
                    rows = _frontalize(frontalizer, entry, photo, out, ledger)
                    ledger.finish(entry.path, photo_recipe, rows)
                for row in rows:
                    if sheet and "output" in row:
                        sheets.add(photo(), entry.path.name, row)
            except UnreadableImageError as error:
                say(str(error))
                rows = [{"status": error.status, "message": error.cause}]
            summary.photos += 1
            for row in rows:
                summary.statuses[row["status"]] += 1
                write({**row, "source": entry.path, "output": Path(row["output"]) if "output" in row else ""})
        if sheet:
            sheets.finish()
            summary.sheets = sheets.written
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
