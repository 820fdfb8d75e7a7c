"""A folder of known people, embedded once and searched from disk."""

import hashlib
import logging
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from platformdirs import user_cache_path

from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.files.images import ImageSource
from ftgan.matching.calibration import POSES
from ftgan.matching.gallery_folder import KnownPhoto, known_photos
from ftgan.matching.template import Template
from ftgan.matching.verification import Verification
from ftgan.pipeline.options import Faces, one_of
from ftgan.runtime.terminal import progress
from recognition.search import CHUNK, search

log = logging.getLogger(__name__)

# Two enrolled faces within this share of a threshold are one face: copies of a photo, or nearly.
_SAME_FACE_SHARE = 0.5
_EMBEDDING_TYPE = np.dtype(np.float32)
_ANOTHER_IS_NEARER = "Another face in this photo is nearer to that person."


class FaceMatcher(Protocol):
    """What a gallery asks of the `Matcher` that opened it."""

    def templates(self, photo: ImageSource, most: int | None) -> list[Template]: ...

    def embed_video(self, path: str | os.PathLike[str]) -> list[Template]: ...

    def describe_files(
        self, paths: Iterable[Path], cache: EmbeddingCache
    ) -> Iterator[Template | UnreadableImageError | None]: ...

    def check_comparable(self, template: Template) -> None: ...

    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray: ...

    def gallery_limits(self, probe: Template, gallery_size: int) -> list[float]: ...

    def compare(self, a: Template, b: Template) -> Verification: ...


class Candidate(NamedTuple):
    name: str
    distance: float
    """To the nearest of that person's photos."""


@dataclass(frozen=True)
class Identification:
    status: str
    """match, no_match, ambiguous, synthesized, too_small, low_quality or unsupported_pose."""
    candidates: tuple[Candidate, ...]
    """First the nearest person under their threshold, if there is one, and then the others by distance."""
    threshold: float
    """The first candidate's. It is 0 where no match can be trusted."""
    face: Template
    message: str = ""
    """Why the face was not judged, or not named."""

    @property
    def match(self) -> bool:
        return self.status == "match"

    @property
    def name(self) -> str | None:
        """None unless it is a match."""
        return self.nearest if self.match else None

    @property
    def nearest(self) -> str:
        return self.candidates[0].name

    @property
    def distance(self) -> float:
        return self.candidates[0].distance

    def __bool__(self) -> bool:
        return self.match


class Gallery:
    """A folder for each person, or a file named after each. The largest face of every photo is enrolled."""

    def __init__(self, matcher: FaceMatcher, folder: Path) -> None:
        photos = known_photos(folder)
        self._matcher = matcher
        self._rows = tempfile.TemporaryFile()  # noqa: SIM115
        self._reading = threading.Lock()
        self._poses: list[int] = []
        self._paths: list[Path] = []
        self._reported_twins: set[frozenset[int]] = set()
        self.names: list[str] = []
        self.unread = 0
        with closing(_open_cache(gallery_cache(folder))) as cache:
            cache.keep_only(photo.path for photo in photos)
            described = zip(photos, matcher.describe_files((photo.path for photo in photos), cache), strict=True)
            for _, own in groupby(progress(described, "Gallery", len(photos)), key=lambda pair: pair[0].name):
                faces = {photo: template for photo, found in own if (template := self._usable(photo.path, found))}
                self._enrol(faces)
                _warn_of_several_people(matcher, faces)
        if not self.names:
            self.close()
            raise FtganError(f"The gallery {folder} holds no usable face.")

    def identify(self, photo: ImageSource, faces: str = "largest", top: int = 1) -> list[Identification]:
        """Who the largest face is, or each from the largest down, with `top` candidates. Empty if there is none."""
        return self.identify_together(
            self._matcher.templates(photo, None if one_of(Faces, faces) == Faces.all else 1), top
        )

    def identify_video(self, path: str | os.PathLike[str], top: int = 1) -> list[Identification]:
        """The same for each person of a video, from the most seen down."""
        return self.search(self._matcher.embed_video(path), top)

    def identify_together(self, probes: Sequence[Template], top: int = 1) -> list[Identification]:
        """For the faces of one photo. They are different people, so a name goes only to the nearest of them."""
        results = self.search(probes, top)
        named: set[str] = set()
        for place in sorted(range(len(results)), key=lambda place: results[place].distance):
            if (name := results[place].name) in named:
                results[place] = replace(results[place], status="no_match", message=_ANOTHER_IS_NEARER)
            elif name is not None:
                named.add(name)
        return results

    def search(self, probes: Sequence[Template], top: int = 1) -> list[Identification]:
        """Who each of any faces is, once they are embedded."""
        if top < 1:
            raise FtganError(f"top must be at least 1, not {top}.")
        if not probes:
            return []
        for probe in probes:
            self._matcher.check_comparable(probe)
        limits = np.array([self._matcher.gallery_limits(probe, len(self.names)) for probe in probes])
        embeddings = np.stack([probe.embedding for probe in probes])
        width = embeddings.shape[1]
        found = search(embeddings, limits, self._chunks(width), self._matcher.distances)
        results = []
        for row, (probe, index, accepted) in enumerate(zip(probes, found.index, found.accepted, strict=True)):
            threshold = float(limits[row, self._poses[index]])
            rival = self._rival(index, width, _SAME_FACE_SHARE * threshold) if accepted else None
            candidates = self._candidates(probe, Candidate(self.names[index], float(found.distance[row])), top)
            status = "ambiguous" if rival else "match" if accepted else _why_not(probe, threshold)
            results.append(Identification(status, candidates, threshold, probe, probe.refusal))
        return results

    def close(self) -> None:
        self._rows.close()

    def _enrol(self, faces: dict[KnownPhoto, Template]) -> None:
        for photo, template in faces.items():
            self._rows.write(template.embedding.astype(_EMBEDDING_TYPE).tobytes())
            self._poses.append(POSES.index(template.pose))
            self._paths.append(photo.path)
            self.names.append(photo.name)

    def _usable(self, path: Path, found: Template | UnreadableImageError | None) -> Template | None:
        if isinstance(found, UnreadableImageError):
            self.unread += 1
            log.warning(f"Left out of the gallery: {found}")
            return None
        if found is None or found.faults:
            log.warning(f"Left out of the gallery: {path}: {', '.join(found.faults) if found else 'no face found'}")
            return None
        return found

    def _candidates(self, probe: Template, first: Candidate, top: int) -> tuple[Candidate, ...]:
        found = {first.name: first}
        distances = self._distances_from(probe.embedding) if top > 1 else np.empty(0)
        for index in distances.argsort():
            if len(found) == top:
                break
            found.setdefault(self.names[index], Candidate(self.names[index], float(distances[index])))
        return tuple(found.values())

    def _distances_from(self, embedding: np.ndarray) -> np.ndarray:
        chunks = self._chunks(len(embedding))
        return np.concatenate([self._matcher.distances(embedding[None], rows)[0] for rows, _ in chunks])

    def _rival(self, index: int, width: int, within: float) -> str | None:
        """Another name that this face is enrolled under. Comparing every pair up front would not scale."""
        distances = self._distances_from(self._read(index, 1, width)[0])
        twin = next((int(i) for i in np.flatnonzero(distances < within) if self.names[i] != self.names[index]), None)
        if twin is None:
            return None
        if (pair := frozenset((index, twin))) not in self._reported_twins:
            self._reported_twins.add(pair)
            log.warning(
                f"{self._paths[index]} and {self._paths[twin]} show one face under two names, "
                f"'{self.names[index]}' and '{self.names[twin]}'. It matches neither until one is removed."
            )
        return self.names[twin]

    def _chunks(self, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(self.names), CHUNK):
            yield self._read(start, CHUNK, width), np.array(self._poses[start : start + CHUNK])

    def _read(self, start: int, count: int, width: int) -> np.ndarray:
        """Embeddings (at most `count`, `width`)."""
        row_bytes = width * _EMBEDDING_TYPE.itemsize
        with self._reading:
            self._rows.seek(start * row_bytes)
            return np.frombuffer(self._rows.read(count * row_bytes), _EMBEDDING_TYPE).reshape(-1, width)


def gallery_cache(folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]
    return user_cache_path("ftgan") / "galleries" / f"{name}.sqlite"


def _open_cache(file: Path) -> EmbeddingCache:
    try:
        return EmbeddingCache(file)
    except OSError:
        log.warning(f"{file.parent} can't be written, so the gallery is embedded anew each time.")
        return EmbeddingCache(None)


def _why_not(probe: Template, threshold: float) -> str:
    return probe.refusal_status or ("no_match" if threshold else "unsupported_pose")


def _warn_of_several_people(matcher: FaceMatcher, faces: dict[KnownPhoto, Template]) -> None:
    """Only the faces under one name tell `family/ann/` and `family/bob/` from `ann/2019/` and `ann/2020/`."""
    frontal_first = sorted(faces, key=lambda photo: abs(faces[photo].yaw))
    # A subfolder is judged by its most frontal face. A loose photo is judged only if frontal, where a miss is rare.
    judged: dict[Path, KnownPhoto] = {}
    for photo in frontal_first:
        if photo.in_subfolder:
            judged.setdefault(photo.place.parent, photo)
        elif faces[photo].pose == POSES[0] or photo is frontal_first[0]:
            judged[photo.place] = photo
    for place, photo in list(judged.items())[1:]:
        if not matcher.compare(faces[frontal_first[0]], faces[photo]).match:
            log.warning(
                f"The gallery's {next(iter(judged))} and {place} seem to show different people, but both are named "
                f"'{photo.name}'. If they are, give each a folder directly in the gallery."
            )
            return
