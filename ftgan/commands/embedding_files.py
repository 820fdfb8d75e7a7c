"""The two files that `ftgan embed` writes, row by row: JSON lines, and NumPy's archive."""

import json
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ftgan.errors import FtganError
from ftgan.files.writing import replacing

Row = dict[str, Any]
WriteRow = Callable[[Row], object]

# Each array of the archive but `embedding` and `box`. `str` stands for text as wide as the longest.
_COLUMNS: dict[str, type] = {
    **dict.fromkeys(("source", "status", "recognizer"), str),
    "face": np.int32,
    **dict.fromkeys(("yaw", "pitch", "roll", "quality", "first_s", "last_s"), np.float32),
}
_LONGEST_FIRST_LINE = 2**20


@contextmanager
def writing_embeddings(path: Path) -> Iterator[WriteRow]:
    """Yield a function that adds a row. The file appears, whole, when the block ends."""
    suffix = path.suffix.lower()
    if suffix not in (".jsonl", ".npz") or path.is_dir():
        raise FtganError(f"The output must be a file whose name ends in .jsonl or .npz, not {path}.")
    if path.exists() and path.stat().st_size and not _holds_embeddings(path):
        raise FtganError(f"{path} exists and holds something else. Move it, or choose another output.")
    with replacing(path, private=True) as partial:
        if suffix == ".jsonl":
            with partial.open("w", encoding="ascii") as file:
                yield lambda row: print(json.dumps(row), file=file)
        else:
            with tempfile.TemporaryFile(dir=path.parent) as facts, tempfile.TemporaryFile(dir=path.parent) as numbers:
                archive = _Archive(facts, numbers)
                yield archive.add
                archive.write(partial)


def _holds_embeddings(path: Path) -> bool:
    try:
        if zipfile.is_zipfile(path):
            with np.load(path) as arrays:
                return {"embedding", *_COLUMNS} <= set(arrays)
        with path.open("rb") as file:
            return {"source", "status", "recognizer"} <= json.loads(file.readline(_LONGEST_FIRST_LINE)).keys()
    except (ValueError, AttributeError):
        return False


class _Archive:
    """An array's length comes before its values, so the rows wait in temporary files until they are counted."""

    def __init__(self, facts: IO[bytes], numbers: IO[bytes]) -> None:
        self._facts, self._numbers = facts, numbers
        self._count = self._width = 0

    def add(self, row: Row) -> None:
        if "embedding" not in row:
            return
        embedding = np.array(row["embedding"], np.float32)
        self._numbers.write(embedding.tobytes())
        self._facts.write(json.dumps(row | {"embedding": None}).encode() + b"\n")
        self._count, self._width = self._count + 1, len(embedding)

    def write(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            self._numbers.seek(0)
            embeddings = (np.frombuffer(self._numbers.read(4 * self._width), np.float32) for _ in range(self._count))
            self._write_array(archive, "embedding", np.dtype(np.float32), embeddings, self._width)
            boxes = ([row["x"], row["y"], row["width"], row["height"]] for row in self._rows())
            self._write_array(archive, "box", np.dtype(np.int32), boxes, 4)
            for name, kind in _COLUMNS.items():
                longest = max((len(row[name]) for row in self._rows()), default=1) if kind is str else 0
                dtype = np.dtype(f"U{longest}") if kind is str else np.dtype(kind)
                self._write_array(archive, name, dtype, (row.get(name, np.nan) for row in self._rows()))

    def _rows(self) -> Iterator[Row]:
        self._facts.seek(0)
        return map(json.loads, self._facts)

    def _write_array(self, archive: zipfile.ZipFile, name: str, dtype: np.dtype, rows: Iterator, *width: int) -> None:
        header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": (self._count, *width)}
        with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
            npy.write_array_header_1_0(file, header)
            for row in rows:
                file.write(np.array(row, dtype).tobytes())
