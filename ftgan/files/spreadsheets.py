"""Writing CSV files in which users' names stay text."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

from ftgan.errors import FtganError
from ftgan.files.writing import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_LEADING_COLUMNS = 3


def _cell(value: object) -> object:
    if isinstance(value, PurePath):
        text = value.as_posix()
        return f"./{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return str(value).lower() if isinstance(value, bool) else value


def check_replaceable(path: Path, *kinds: Sequence[str]) -> None:
    """Refuse a file that is not an earlier table with one of these kinds of columns, even as a spreadsheet saved it.

    An earlier version's table starts with the same columns, and may lack later ones. One that listed more of
    something repeats a column with a number: `nearest_2`.
    """
    if not path.exists() or not path.stat().st_size:
        return
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(100_000).strip().replace('"', "").replace(";", ",").split(",")
    if not any(_is_header_of(header, columns) for columns in kinds):
        raise FtganError(f"{path} exists and holds something else. Move it, or choose another output.")


def _is_header_of(header: list[str], columns: Sequence[str]) -> bool:
    known = all(name in columns or re.sub(r"_\d+$", "", name) in columns for name in header)
    return known and header[:_LEADING_COLUMNS] == list(columns[:_LEADING_COLUMNS])


@contextmanager
def writing_table(
    path: Path, columns: Sequence[str], *other_kinds: Sequence[str]
) -> Iterator[Callable[[Mapping[str, object]], object]]:
    """Yield a function that adds a row. The UTF-8 file appears, whole, when the block ends.

    It may replace a table that has these columns, or those of the `other_kinds`.
    """
    check_replaceable(path, columns, *other_kinds)
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        yield lambda row: writer.writerow({name: _cell(value) for name, value in row.items()})
