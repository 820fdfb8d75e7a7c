"""What every benchmark of accuracy leaves in OUT: results.csv, tables.tex, and a report.html that stands alone."""

import base64
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from ftgan.benchmark.report import latex
from ftgan.data.layouts import CREDITS, Photo
from ftgan.errors import FtganError
from ftgan.files import spreadsheets
from ftgan.files.writing import replacing, sole_writer

COLUMNS = ("recognizer", "method", "yaw", "metric", "value", "low", "high", "n")
# The two kinds of scores.csv.
PROBE_COLUMNS = (
    *("recognizer", "method", "photo", "person", "yaw", "weight", "rank", "distance", "accepted"),
    *("nearest_stranger", "stranger_distance", "identity_similarity"),
)
PAIR_COLUMNS = ("recognizer", "method", "fold", "first", "second", "same", "distance", "right")
_SIGNATURE = '<meta name="generator" content="ftgan">'


@dataclass(frozen=True)
class Tile:
    source: str | None
    caption: str

    @staticmethod
    def of(picture: Image.Image | None, caption: str) -> "Tile":
        if picture is None:
            return Tile(None, caption)
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=88, subsampling=0)
        return Tile(address("jpeg", file.getvalue()), caption)


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    chart: bytes = b""
    """SVG."""
    table: Sequence[Sequence[str]] = ()
    """The first row is the header."""
    strips: Sequence[Sequence[Tile]] = ()
    points: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome:
    text: str
    scores: Sequence[Any]
    """The rows of results.csv, as dataclasses."""
    unread: int
    out: Path

    def __str__(self) -> str:
        return f"{self.text}\n\nResults: {self.out / 'results.csv'}\nReport: {self.out / 'report.html'}"


def _figure(value: float) -> str | float:
    """As text, a number under 0 would be taken for a formula."""
    return float(f"{value:.6g}") if value < 0 else f"{value:.6g}"


def address(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def markdown(header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    """A table that reads as well in a terminal as in a document. All but the first column are figures."""
    widths = [max(4, *map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [header, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])], *body]
    padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def as_text(description: str, sections: Sequence[Section]) -> str:
    tables = (f"{one.title}\n{markdown(one.table[0], one.table[1:])}" for one in sections if one.table)
    return "\n\n".join([description, *tables])


class Output:
    """Refuses a folder whose files are something else, before any work is done."""

    def __init__(self, folder: Path, columns: Sequence[str] = COLUMNS) -> None:
        self._folder, self._columns, self._page = folder, columns, folder / "report.html"
        spreadsheets.check_replaceable(folder / "results.csv", columns)
        spreadsheets.check_replaceable(folder / "scores.csv", PROBE_COLUMNS, PAIR_COLUMNS)
        self._tables = folder / "tables.tex"
        for file, signature in ((self._page, _SIGNATURE), (self._tables, latex.SIGNATURE)):
            if file.exists() and signature.encode() not in file.read_bytes():
                raise FtganError(f"{file} exists and holds something else. Move it, or choose another output.")

    def held(self) -> AbstractContextManager[None]:
        return sole_writer(self._folder)

    def write_results(self, scores: Iterable[Any]) -> None:
        with spreadsheets.writing_table(self._folder / "results.csv", self._columns) as write:
            for score in scores:
                write({name: _figure(one) if isinstance(one, float) else one for name, one in vars(score).items()})

    def write_each(self, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
        """scores.csv, with a row for each probe or pair. A number that is not finite leaves its cell empty."""
        with spreadsheets.writing_table(self._folder / "scores.csv", columns, PROBE_COLUMNS, PAIR_COLUMNS) as write:
            for row in rows:
                figures = {name: one for name, one in row.items() if isinstance(one, float)}
                write({**row, **{name: round(one, 6) if math.isfinite(one) else "" for name, one in figures.items()}})

    def write_page(self, title: str, photos: Iterable[Photo], description: str, sections: Sequence[Section]) -> None:
        """The datasets of `photos` are credited. The tables also go to tables.tex."""
        datasets = {photo.dataset for photo in photos}
        credit = [text for name, text in CREDITS.items() if name in datasets]
        pages = Environment(
            loader=PackageLoader("ftgan.benchmark.report", "."), autoescape=True, undefined=StrictUndefined
        )
        page = pages.get_template("page.html").render(
            title=title, description=description, sections=sections, credits=credit, address=address
        )
        with replacing(self._page) as partial:
            partial.write_text(page, encoding="utf-8", errors="backslashreplace")
        tables = (latex.latex_table(section.title, section.table) for section in sections if section.table)
        with replacing(self._tables) as partial:
            partial.write_text("\n\n".join([latex.SIGNATURE, *tables]) + "\n", "utf-8", "backslashreplace")
