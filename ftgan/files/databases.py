"""An SQLite file whose failures name the file, and say what to do."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ftgan.errors import FtganError

_WAIT_FOR_OTHERS_S = 60
# An extended result code has its primary code in the lowest byte.
_PRIMARY_CODE = 0xFF


class Database:
    def __init__(self, path: Path | None, durable: bool = False) -> None:
        """Without a path, nothing outlives it. A `durable` one survives a power cut, which a cache needn't."""
        self._name = path or "The temporary database"
        with self._explained():
            self._connection = sqlite3.connect(path or "", isolation_level=None, timeout=_WAIT_FOR_OTHERS_S)
        self.run(f"PRAGMA synchronous = {'NORMAL' if durable else 'OFF'}")

    def run(self, statement: str, *values: object) -> list[Any]:
        """The statement's rows. Outside a transaction, it is committed at once."""
        with self._explained():
            return self._connection.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, while other processes wait."""
        with self._explained(), self._connection:
            self.run("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise FtganError(f"{self._name} is damaged. Delete it, and run the same command again.") from None
            if code == sqlite3.SQLITE_FULL:
                advice = "Free some space, and run the same command again."
            else:
                advice = "Check that the disk has room and can be written to, and run the same command again."
            raise FtganError(f"{self._name}: {error}. {advice}") from None
