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


class _NoHeaderError(FtganError):
    pass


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


def has_columns(path: Path, columns: Sequence[str]) -> bool:
    try:
        next(read_table(path, columns), None)
    except _NoHeaderError:
        return False
    return True


def read_table(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """The rows under the header that names `columns`, in any case and order, split by commas, semicolons or tabs."""
    text = read_text(path)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        try:
            header = next((row for row in rows if set(columns) <= {cell.lower() for cell in row}), None)
            if header is None:
                continue
            names = [name.lower() for name in header]
            if repeated := [column for column in columns if names.count(column) > 1]:
                raise FtganError(f"{path} has two columns named '{repeated[0]}'.")
            for row in rows:
                place = f"{path}, line {reader.line_num}"
                if any(row[len(header) :]):
                    raise FtganError(f"{place}: more cells than the header has. Quote cells that hold '{delimiter}'.")
                if any(row) and row != header:
                    yield Row(place, dict(zip_longest(names, row[: len(names)], fillvalue="")))
        except csv.Error as error:
            raise FtganError(f"{path}, line {reader.line_num}: {error}") from None
        return
    shown = columns if len(columns) < 7 else [*columns[:4], "…", columns[-1]]
    raise _NoHeaderError(f"{path} needs a header row with the columns: {', '.join(shown)}.")


def read_lines(path: Path) -> list[tuple[str, list[str]]]:
    """The place and the cells of each line that has any, in a list without a header.

    Cells are split by tabs, commas or semicolons, or in a line with none of those, by spaces.
    """
    lines = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if cells := [cell for part in re.split(r"[\t,;]", line) if (cell := part.strip().strip('"'))]:
            lines.append((f"{path}, line {number}", cells[0].split() if len(cells) == 1 else cells))
    return lines
