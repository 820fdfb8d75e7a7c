"""The ledger's tables, and how those of version 0.3.0 become them."""

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from ftgan.errors import FtganError
from ftgan.files.databases import Database
from ftgan.files.digests import file_digest
from ftgan.files.marks import is_marked

FORMAT_VERSION = 2
# In place of a photo, for the before-and-after sheets.
SHEETS = b"sheets"

# `photo` stands for a path, and `content` for what the photo there showed. `pictures` has a row for every file that
# was ever written under a name, so a file is ftgan's own and untouched if its name and digest are there.
_TABLES = (
    "CREATE TABLE finished (photo PRIMARY KEY, recipe, rows, digests)",
    "CREATE TABLE pictures (name, digest, photo, content, face, PRIMARY KEY (name, digest))",
    "CREATE INDEX pictures_by_face ON pictures (photo, face)",
)

# Format 1 knew a photo only by its file's size and times. They stand in for its content.
_STAMP = re.compile(r"(?P<size>\d+):(?P<modified_ns>-?\d+):-?\d+")
# All of one camera's files may have the same size in these formats.
_UNCOMPRESSED = {".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pnm"}
_PNG_SIGNATURE_BYTES = 8
_FASTEST_ZLIB_HEADER = b"\x78\x01"


def bring_up_to_date(db: Database, out: Path) -> None:
    with db.transaction():
        ((version,),) = db.run("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise FtganError(f"{out} was written by a newer version of ftgan. Use another folder.")
        if version == FORMAT_VERSION:
            return
        has_pictures = db.run("SELECT 1 FROM sqlite_master WHERE name = 'pictures'")
        pictures = list(_format_1_pictures(db, out)) if has_pictures else []
        for statement in ("DROP TABLE IF EXISTS finished", "DROP TABLE IF EXISTS pictures", *_TABLES):
            db.run(statement)
        for picture in pictures:
            db.run("REPLACE INTO pictures VALUES (?, ?, ?, ?, ?)", *picture)
        db.run(f"PRAGMA user_version = {FORMAT_VERSION}")


def fits_stamp(photo: Path, content: str) -> bool:
    """Whether `content` is format 1's stamp of this file. Copying changes a file's times, so its size may decide."""
    stamp = _STAMP.fullmatch(content)
    if not stamp or photo.stat().st_size != int(stamp["size"]):
        return False
    return photo.suffix.lower() not in _UNCOMPRESSED or photo.stat().st_mtime_ns == int(stamp["modified_ns"])


def _format_1_pictures(db: Database, out: Path) -> Iterator[tuple[bytes, str | None, bytes, str, int]]:
    """Today's rows for the untouched pictures and sheets. The others are left out, and so are never replaced."""
    faces = db.run("SELECT name, photo, recipe, face FROM pictures JOIN finished USING (photo)")
    pages = {os.fsencode(path.name) for path in out.iterdir() if re.fullmatch(r"sheet(-\d+)?\.png", path.name)}
    sheets = [(name, SHEETS, "", 0) for name in pages - {name for name, *_ in faces}]
    for name, photo, recipe, face in faces + sheets:
        path = out / os.fsdecode(name)
        if not path.name.startswith(".") and _is_as_first_written(path):
            yield name, file_digest(path), photo, recipe.rpartition(" ")[2], face


def _is_as_first_written(path: Path) -> bool:
    """Format 1 kept no digests. But an editor that saves a PNG drops the mark, adds chunks or compresses harder."""
    if not is_marked(path):
        return False
    chunks = list(_png_chunks(path.read_bytes()))
    kinds = b" ".join(kind for kind, _ in chunks)
    if not re.fullmatch(rb"IHDR tEXt tEXt( IDAT)+ IEND", kinds):
        return False
    return next(body for kind, body in chunks if kind == b"IDAT").startswith(_FASTEST_ZLIB_HEADER)


def _png_chunks(png: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's kind and body."""
    header, checksum_bytes, start = struct.Struct(">I4s"), 4, _PNG_SIGNATURE_BYTES
    while start + header.size <= len(png):
        length, kind = header.unpack_from(png, start)
        start += header.size
        yield kind, png[start : start + length]
        start += length + checksum_bytes
