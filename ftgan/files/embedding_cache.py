"""Arrays computed from photos, kept until the photo or the recipe changes."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load, save

from ftgan.files.databases import Database
from ftgan.files.sources import identity
from ftgan.files.writing import stamp

Arrays = dict[str, np.ndarray]


def _key(photo: Path) -> bytes:
    return hashlib.sha256(os.fsencode(identity(photo))).digest()


class Entry(NamedTuple):
    photo: Path
    recipe: str
    stamp: str
    """The photo's, from before it was read."""
    arrays: Arrays | None
    """None if they are still to be computed."""


class EmbeddingCache:
    def __init__(self, path: Path | None) -> None:
        """Without a path, nothing outlives the cache."""
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Embeddings identify people, so the file is its owner's alone.
            path.touch(0o600)
        self._db = Database(path)
        self._db.run("PRAGMA secure_delete = ON")
        self._db.run("CREATE TABLE IF NOT EXISTS arrays (photo, recipe, stamp, data, PRIMARY KEY (photo, recipe))")

    def get(self, photo: Path, recipe: str, compute: Callable[[], Arrays]) -> Arrays:
        entry = self.find(photo, recipe)
        if entry.arrays is not None:
            return entry.arrays
        self.store(entry, arrays := compute())
        return arrays

    def find(self, photo: Path, recipe: str) -> Entry:
        query, now = "SELECT data FROM arrays WHERE photo = ? AND recipe = ? AND stamp = ?", stamp(photo)
        rows = self._db.run(query, _key(photo), recipe, now)
        return Entry(photo, recipe, now, load(rows[0][0]) if rows else None)

    def store(self, entry: Entry, arrays: Arrays) -> None:
        self._db.run(
            "REPLACE INTO arrays VALUES (?, ?, ?, ?)", _key(entry.photo), entry.recipe, entry.stamp, save(arrays)
        )

    def keep_only(self, photos: Iterable[Path]) -> None:
        stored = {key for (key,) in self._db.run("SELECT photo FROM arrays")}
        for key in stored - set(map(_key, photos)):
            self._db.run("DELETE FROM arrays WHERE photo = ?", key)

    def close(self) -> None:
        self._db.close()
