"""The one reader of the CSV files and lists that users write."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from ftgan.errors import FtganError

Line = tuple[str, list[str]]
"""A line's place, for messages, and its cells."""


@dataclass(frozen=True)
class Row:
    place: str
    """The file and line, for messages."""
    cells: dict[str, str]

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise FtganError(f"{self.place}: '{column}' is empty.")
        return self.cells[column]

    def path(self, column: str, folder: Path) -> Path:
        """A path relative to `folder`, with either kind of slash."""
        path = folder / self.text(column).replace("\\", "/")
        return path.parent.resolve() / path.name

    def number(self, column: str) -> float:
        """A finite number. A comma is a decimal mark: no angle or pixel position is written in thousands."""
        try:
            value = float(self.text(column).replace(",", ".").replace("−", "-").removesuffix("°"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise FtganError(f"{self.place}: '{column}' must be a number, not '{self.cells[column]}'.")
        return value


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise FtganError(f"{path} is not UTF-8 text. Save it as UTF-8, or from a spreadsheet as 'CSV UTF-8'.") from None


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    """The header's names, in lower case."""
    rows: Iterator[Row]
    """Parsed as they are read, once."""

    def require(self, columns: Sequence[str]) -> None:
        if not set(columns) <= set(self.columns):
            raise _no_header(self.path, columns)
        if repeated := [column for column in columns if self.columns.count(column) > 1]:
            raise FtganError(f"{self.path} has two columns named '{repeated[0]}'.")


def read_table(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """The rows of a table that must have these columns."""
    return open_table(path, columns).rows


def open_table(path: Path, columns: Sequence[str]) -> Table:
    table = find_table(path, columns)
    if table is None:
        raise _no_header(path, columns)
    return table


def find_table(path: Path, columns: Sequence[str]) -> Table | None:
    """What is under the header that names `columns`, in any case and order, split by commas, semicolons or tabs."""
    text = read_text(path)
    for delimiter in ",;\t":
        lines = _csv_lines(path, text, delimiter)
        for _, header in lines:
            names = [name.lower() for name in header]
            if set(columns) <= set(names):
                table = Table(path, names, _rows(lines, header, delimiter))
                table.require(columns)
                return table
    return None


def _csv_lines(path: Path, text: str, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield f"{path}, line {reader.line_num}", [cell.strip() for cell in cells]
    except csv.Error as error:
        raise FtganError(f"{path}, line {reader.line_num}: {error}") from None


def _rows(lines: Iterator[Line], header: list[str], delimiter: str) -> Iterator[Row]:
    names = [name.lower() for name in header]
    for place, cells in lines:
        if any(cells[len(header) :]):
            raise FtganError(f"{place}: more cells than the header has. Quote cells that hold '{delimiter}'.")
        if any(cells) and cells != header:
            yield Row(place, dict(zip_longest(names, cells[: len(names)], fillvalue="")))


def _no_header(path: Path, columns: Sequence[str]) -> FtganError:
    shown = columns if len(columns) < 7 else [*columns[:4], "…", columns[-1]]
    return FtganError(f"{path} needs a header row with the columns: {', '.join(shown)}.")


def read_lines(path: Path) -> list[Line]:
    """Each line that has any cells, in a list without a header.

    Cells are split by tabs, commas or semicolons, or in a line with none of those, by spaces.
    """
    lines = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if cells := [cell for part in re.split(r"[\t,;]", line) if (cell := part.strip().strip('"'))]:
            lines.append((f"{path}, line {number}", cells[0].split() if len(cells) == 1 else cells))
    return lines
