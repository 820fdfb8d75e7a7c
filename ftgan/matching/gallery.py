"""A folder of known people, embedded once and searched from disk."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.embedding_cache import Arrays, EmbeddingCache
from ftgan.files.sources import walk
from ftgan.matching.calibration import POSES
from ftgan.matching.matcher import SMALLEST_FACE_PX, Matcher, Template, pack, unpack
from ftgan.runtime.terminal import progress
from recognition.search import CHUNK, search

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Identification:
    nearest: str
    distance: float
    threshold: float
    """0 where no match can be trusted."""
    match: bool


class Gallery:
    """A folder for each person, or a file named after each. The largest face of every photo is enrolled."""

    def __init__(self, matcher: Matcher, folder: Path) -> None:
        if not folder.is_dir():
            raise FtganError(f"The gallery {folder} is not a folder.")
        self._matcher = matcher
        self._rows = tempfile.TemporaryFile()  # noqa: SIM115
        self._poses: list[int] = []
        self.names: list[str] = []
        self.unread = 0
        entries = [entry for entry in walk([folder]) if entry.is_photo]
        name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]
        with closing(EmbeddingCache(user_cache_path("ftgan") / "galleries" / f"{name}.sqlite")) as cache:
            cache.keep_only(entry.path for entry in entries)
            for entry in progress(entries, "Gallery", len(entries)):
                if template := self._enrol(cache, entry.path):
                    self._rows.write(template.embedding.astype(np.float32).tobytes())
                    self._poses.append(POSES.index(template.pose))
                    self.names.append(entry.relative.parts[0] if entry.relative.parent.name else entry.relative.stem)
        if not self.names:
            self.close()
            raise FtganError(f"The gallery {folder} holds no usable face.")

    def identify(self, probes: Sequence[Template]) -> list[Identification]:
        limits = np.array([self._matcher.gallery_limits(probe, len(self.names)) for probe in probes])
        embeddings = np.stack([probe.embedding for probe in probes])
        found = search(embeddings, limits, self._chunks(embeddings.shape[1]), self._matcher.metric)
        return [
            Identification(self.names[index], float(distance), float(limit[self._poses[index]]), bool(accepted))
            for index, distance, accepted, limit in zip(
                found.index, found.distance, found.accepted, limits, strict=True
            )
        ]

    def close(self) -> None:
        self._rows.close()

    def _enrol(self, cache: EmbeddingCache, path: Path) -> Template | None:
        try:
            template = unpack(cache.get(path, self._matcher.digest, partial(self._embed, path)))
        except UnreadableImageError as error:
            self.unread += 1
            log.warning(f"Left out of the gallery: {error}")
            return None
        if template is None or template.too_small:
            cause = f"the face is under {SMALLEST_FACE_PX} pixels high" if template else "no face found"
            log.warning(f"Left out of the gallery: {path}: {cause}")
            return None
        return template

    def _embed(self, path: Path) -> Arrays:
        templates = self._matcher.templates(path)
        return pack(templates[0]) if templates else {}

    def _chunks(self, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        self._rows.seek(0)
        for start in range(0, len(self.names), CHUNK):
            embeddings = np.frombuffer(self._rows.read(CHUNK * width * 4), np.float32).reshape(-1, width)
            yield embeddings, np.array(self._poses[start : start + CHUNK])
