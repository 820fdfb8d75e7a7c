"""Arrays computed from photos, kept until the photo or the recipe changes."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from ftgan.files.sources import identity
from ftgan.files.writing import stamp

Arrays = dict[str, np.ndarray]


def _key(photo: Path) -> bytes:
    return hashlib.sha256(os.fsencode(identity(photo))).digest()


class EmbeddingCache:
    def __init__(self, path: Path | None) -> None:
        """Without a path, nothing outlives the cache."""
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Embeddings identify people, so the file is its owner's alone.
            path.touch(0o600)
        self._db = sqlite3.connect(path or "", isolation_level=None, timeout=60)
        self._db.executescript(
            """
            PRAGMA synchronous = OFF;
            PRAGMA secure_delete = ON;
            CREATE TABLE IF NOT EXISTS arrays (photo, recipe, stamp, data, PRIMARY KEY (photo, recipe));
            """
        )

    def get(self, photo: Path, recipe: str, compute: Callable[[], Arrays]) -> Arrays:
        key = _key(photo), recipe, stamp(photo)
        found = self._db.execute("SELECT data FROM arrays WHERE photo = ? AND recipe = ? AND stamp = ?", key).fetchone()
        if found:
            return load(found[0])
        arrays = compute()
        self._db.execute("REPLACE INTO arrays VALUES (?, ?, ?, ?)", (*key, save(arrays)))
        return arrays

    def keep_only(self, photos: Iterable[Path]) -> None:
        stored = {key for (key,) in self._db.execute("SELECT photo FROM arrays")}
        self._db.executemany("DELETE FROM arrays WHERE photo = ?", ((key,) for key in stored - set(map(_key, photos))))

    def close(self) -> None:
        self._db.close()
