"""OUT's record of finished photos and of every picture written, so that only what can be made again is replaced."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ftgan.commands.frontalize import ledger_format
from ftgan.commands.frontalize.ledger_format import SHEETS
from ftgan.commands.frontalize.names import earlier_names, picture_names, sheet_names
from ftgan.files.databases import Database
from ftgan.files.digests import digest, file_digest
from ftgan.files.sources import Entry, identity
from ftgan.files.writing import write_whole

LEDGER = ".ftgan.sqlite"
# In place of a face's number.
_SET_ASIDE = -1
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Stored:
    name: Path
    """Relative to OUT."""
    digest: str


class Ledger:
    """A picture is recorded before it is written, so that a kill between the two leaves none that looks foreign."""

    def __init__(self, out: Path) -> None:
        self.out, self._resolved_out = out, out.resolve()
        self.replaced = 0
        """How many pictures this process has replaced by different ones."""
        self.set_aside: list[tuple[Path, Path]] = []
        """The earlier and the new name of each picture that it has moved out of the way."""
        self._db = Database(out / LEDGER, durable=True)
        ledger_format.bring_up_to_date(self._db, out)
        self._earlier_sheets = self.sheets()

    def finished(self, photo: Path, recipe: str) -> Rows | None:
        """The photo's rows, if it was done with this recipe and its pictures are still as they were written."""
        query = "SELECT rows, digests FROM finished WHERE photo = ? AND recipe = ?"
        for rows, digests in self._db.run(query, self._key(photo), recipe):
            if all(file_digest(self.out / name) == written for name, written in json.loads(digests).items()):
                return json.loads(rows)
        return None

    def store(self, entry: Entry, content: str, face: int, picture: bytes, suffix: str) -> Stored:
        """Write a face's picture over its own untouched one, or else under a free name. `content` is the photo's."""
        key, new = self._key(entry.path), digest(picture)
        # Another process may want the same name.
        with self._db.transaction():
            name = self._untouched(entry.path, content, face, suffix) or next(
                name for name in picture_names(entry, face, suffix, self._is_file) if self._is_free(name, key, new)
            )
            self._record(Stored(name, new), key, content, face)
        old = file_digest(self.out / name)
        if old not in (None, new):
            self.remove_earlier_sheets()
            self.replaced += 1
        if old != new:
            write_whole(self.out / name, picture)
        return Stored(name, new)

    def set_aside_outdated(self, entry: Entry, content: str, suffix: str) -> None:
        """A folder that has lost a photo may have lost the stranger whom its picture shows.

        That picture can't be made again, so it is kept, but the person's name goes to their new one.
        """
        key = self._key(entry.path)
        with self._db.transaction():
            query = "SELECT name, digest, content FROM pictures WHERE photo = ? AND face = 0"
            for recorded_name, written, recorded in self._db.run(query, key):
                name = Path(os.fsdecode(recorded_name))
                if _holds_all(content, recorded) or name.suffix != suffix or file_digest(self.out / name) != written:
                    continue
                new_name = next(one for one in earlier_names(name) if not self._is_taken(one))
                # As another face's, it is never replaced or moved again.
                self._record(Stored(new_name, written), key, recorded, _SET_ASIDE)
                (self.out / name).rename(self.out / new_name)
                self.set_aside.append((name, new_name))

    def finish(self, photo: Path, recipe: str, rows: Rows, pictures: list[Stored]) -> None:
        digests = json.dumps({str(picture.name): picture.digest for picture in pictures})
        self._db.run("REPLACE INTO finished VALUES (?, ?, ?, ?)", self._key(photo), recipe, json.dumps(rows), digests)

    def store_sheet(self, page: bytes) -> Path:
        new = digest(page)
        name = next(name for name in sheet_names() if not os.path.lexists(self.out / name))
        self._record(Stored(name, new), SHEETS, "", 0)
        write_whole(self.out / name, page)
        return self.out / name

    def sheets(self) -> list[Path]:
        """The untouched ones."""
        written = self._db.run("SELECT name, digest FROM pictures WHERE photo = ?", SHEETS)
        return [path for name, page in written if file_digest(path := self.out / os.fsdecode(name)) == page]

    def remove_earlier_sheets(self) -> None:
        while self._earlier_sheets:
            # Another process may have been first.
            self._earlier_sheets.pop().unlink(missing_ok=True)

    def close(self) -> None:
        self._db.close()

    def _record(self, picture: Stored, key: bytes, content: str, face: int) -> None:
        values = bytes(picture.name), picture.digest, key, content, face
        self._db.run("REPLACE INTO pictures VALUES (?, ?, ?, ?, ?)", *values)

    def _untouched(self, photo: Path, content: str, face: int, suffix: str) -> Path | None:
        """The picture of this face of this same photo, if OUT has it as ftgan wrote it.

        A person's folder counts as the same while it holds all the photos that it had.
        """
        query = "SELECT name, digest, content FROM pictures WHERE photo = ? AND face = ?"
        for name, written, recorded in self._db.run(query, self._key(photo), face):
            same_photo = _holds_all(content, recorded) or ledger_format.fits_stamp(photo, recorded)
            if same_photo and name.endswith(suffix.encode()) and file_digest(self.out / os.fsdecode(name)) == written:
                return Path(os.fsdecode(name))
        return None

    def _is_free(self, name: Path, key: bytes, new: str) -> bool:
        """Whether no other path's picture has the name, and no file but one that is the new picture already."""
        if self._db.run("SELECT 1 FROM pictures WHERE name = ? AND photo != ?", bytes(name), key):
            return False
        return not os.path.lexists(self.out / name) or file_digest(self.out / name) == new

    def _is_file(self, name: Path) -> bool:
        """Or is about to be one."""
        return not (self.out / name).is_dir() and self._is_taken(name)

    def _is_taken(self, name: Path) -> bool:
        recorded = self._db.run("SELECT 1 FROM pictures WHERE name = ?", bytes(name))
        return bool(recorded) or os.path.lexists(self.out / name)

    def _key(self, photo: Path) -> bytes:
        # Relative, so that photos and OUT can be moved together; hashed, so that sharing OUT shares no folder names.
        path, out = identity(photo), self._resolved_out
        return hashlib.sha256(os.fsencode(os.path.relpath(path, out) if path.drive == out.drive else path)).digest()


def _holds_all(content: str, earlier_content: str) -> bool:
    """Whether a source still has all the photos that it had."""
    return set(earlier_content.split()) <= set(content.split())
