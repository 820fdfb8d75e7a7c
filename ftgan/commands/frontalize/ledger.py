"""OUT's record of finished photos and of which picture belongs to which, so that a run can be repeated."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from ftgan.errors import FtganError
from ftgan.files.marks import is_marked
from ftgan.files.sources import Entry, identity

FORMAT_VERSION = 1
LEDGER = ".ftgan.sqlite"
Rows = list[dict[str, Any]]


class Ledger:
    def __init__(self, out: Path) -> None:
        self.out = out
        self._db = sqlite3.connect(out / LEDGER, isolation_level=None, timeout=60)
        try:
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise FtganError(f"{out} was written by a newer version of ftgan. Use another folder.")
            self._db.executescript(
                f"""
                PRAGMA synchronous = OFF;
                PRAGMA user_version = {FORMAT_VERSION};
                CREATE TABLE IF NOT EXISTS finished (photo PRIMARY KEY, recipe, rows);
                CREATE TABLE IF NOT EXISTS pictures (name PRIMARY KEY, photo, face, UNIQUE (photo, face));
                """
            )
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            raise FtganError(f"{out / LEDGER} is damaged. Delete it, or use another folder.") from None

    def finished(self, photo: Path, recipe: str) -> Rows | None:
        """The photo's rows, if it was done with this recipe and its pictures are still there."""
        query = "SELECT rows FROM finished WHERE photo = ? AND recipe = ?"
        found = self._db.execute(query, (self._key(photo), recipe)).fetchone()
        rows = json.loads(found[0]) if found else None
        return rows if rows and all(is_marked(self.out / row["output"]) for row in rows if "output" in row) else None

    def begin(self, photo: Path) -> None:
        self._db.execute("DELETE FROM finished WHERE photo = ?", (self._key(photo),))

    def reserve(self, entry: Entry, face: int) -> Path:
        """A name in OUT for this face: the one it had before, or else one that nothing has."""
        owner = self._key(entry.path), face
        had = self._db.execute("SELECT name FROM pictures WHERE photo = ? AND face = ?", owner).fetchone()
        if had:
            name = Path(os.fsdecode(had[0]))
            if is_marked(self.out / name) or not os.path.lexists(self.out / name):
                return name
        with self._db:
            # Another process may want the same name.
            self._db.execute("BEGIN IMMEDIATE")
            name = next(name for name in _names(entry.relative, face) if self._free(name))
            self._db.execute("REPLACE INTO pictures VALUES (?, ?, ?)", (bytes(name), *owner))
        return name

    def finish(self, photo: Path, recipe: str, rows: Rows) -> None:
        """Record the photo as done, and remove pictures of faces that it no longer has."""
        key, faces = self._key(photo), sum("output" in row for row in rows)
        for (name,) in self._db.execute("SELECT name FROM pictures WHERE photo = ? AND face >= ?", (key, faces)):
            if is_marked(path := self.out / os.fsdecode(name)):
                path.unlink()
        self._db.execute("REPLACE INTO finished VALUES (?, ?, ?)", (key, recipe, json.dumps(rows)))

    def close(self) -> None:
        self._db.close()

    def _free(self, name: Path) -> bool:
        taken = self._db.execute("SELECT 1 FROM pictures WHERE name = ?", (bytes(name),)).fetchone()
        return not taken and not os.path.lexists(self.out / name)

    def _key(self, photo: Path) -> bytes:
        # Relative, so that photos and OUT can be moved together; hashed, so that sharing OUT shares no folder names.
        path, out = identity(photo), self.out.resolve()
        return hashlib.sha256(os.fsencode(os.path.relpath(path, out) if path.drive == out.drive else path)).digest()


def _names(relative: Path, face: int) -> Iterator[Path]:
    ending = f"_face{face}.png" if face else ".png"
    # Room for the ending within a file system's 255 bytes.
    stem, whole = (os.fsencode(name)[:230].decode(errors="ignore") for name in (relative.stem, relative.name))
    # Names that start with "sheet" at the top of OUT are left to the before-and-after sheets.
    if len(relative.parts) > 1 or not stem.lower().startswith("sheet"):
        yield relative.with_name(stem + ending)
    yield relative.with_name(whole + ending)
    yield from (relative.with_name(f"{whole}-{number}{ending}") for number in count(2))
