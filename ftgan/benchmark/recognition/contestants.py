"""A recogniser with a method: what gives one curve of the benchmark."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ftgan.benchmark.recognition.method_names import MATCHER
from ftgan.benchmark.recognition.methods import Method, Probe
from ftgan.errors import UnreadableImageError
from ftgan.files.embedding_cache import Arrays, EmbeddingCache
from ftgan.matching.embedder import recognizer_digest
from ftgan.matching.matcher import Matcher
from ftgan.matching.template import pack, unpack
from recognition.interface import Recognizer, stock_embedding

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparisons:
    distances: np.ndarray
    """(probes, gallery) distances; infinite where either face was missed."""
    accepted: np.ndarray
    """(probes, gallery): under the threshold."""
    missed: np.ndarray
    """(probes,)."""


class Contestant:
    """A stock recogniser judges the method's picture of each probe against the gallery's own photos."""

    def __init__(self, recognizer: Recognizer, method: Method) -> None:
        self.recognizer, self.method = recognizer, method
        self.name, self.people = method.name, method.people | recognizer.trained_on | recognizer.threshold_people
        self._digest = recognizer_digest(recognizer)

    def embed(self, probe: Probe, cache: EmbeddingCache, in_gallery: bool) -> Arrays:
        """Empty if no face was found."""
        method = Method() if in_gallery else self.method

        def compute() -> Arrays:
            picture, aim = method.picture(probe), probe.aim if type(method) is Method else None
            embedding = stock_embedding(self.recognizer, picture, aim) if picture else None
            return {} if embedding is None else {"embedding": np.asarray(embedding, np.float32)}

        return cache.get(probe.path, f"{self._digest} {method.recipe(probe.path)}{probe.condition}", compute)

    def compare(self, probes: Sequence[Arrays], gallery: Sequence[Arrays]) -> Comparisons:
        width = max(len(found.get("embedding", [0])) for found in (*probes, *gallery))
        missing = np.full(width, np.nan, np.float32)
        distances = self.recognizer.distances(
            *(np.stack([found.get("embedding", missing) for found in side]) for side in (probes, gallery))
        )
        return Comparisons(
            distances, distances < self._limits(probes, gallery), np.array([not found for found in probes])
        )

    def _limits(self, probes: Sequence[Arrays], gallery: Sequence[Arrays]) -> np.ndarray:
        return np.array(self.recognizer.stock_threshold)


class MatcherContestant(Contestant):
    """What `ftgan verify` does, on both sides and with its own thresholds."""

    def __init__(self, matcher: Matcher) -> None:
        super().__init__(matcher.embedder.recognizer, Method())
        self._matcher = matcher
        self.name = MATCHER
        self.people |= matcher.embedder.frontalizer.people | set(matcher.calibration.people)

    def embed(self, probe: Probe, cache: EmbeddingCache, in_gallery: bool) -> Arrays:
        def compute() -> Arrays:
            return pack(*self._matcher.templates_of([probe.face])) if probe.face else {}

        return cache.get(probe.path, self._matcher.digest + probe.condition, compute)

    def _limits(self, probes: Sequence[Arrays], gallery: Sequence[Arrays]) -> np.ndarray:
        rows, columns = ([unpack(found) for found in side] for side in (probes, gallery))
        return np.array([[self._matcher.threshold(a, b) if a and b else 0 for b in columns] for a in rows])


def embed_probe(
    contestants: Sequence[Contestant], probe: Probe, cache: EmbeddingCache, in_gallery: bool, unread: set[str]
) -> list[Arrays]:
    """What each contestant makes of a photo. An unreadable file is named, added to `unread`, and fails."""
    embedded = []
    for contestant in contestants:
        try:
            embedded.append(contestant.embed(probe, cache, in_gallery))
        except UnreadableImageError as error:
            embedded.append({})
            if str(error) not in unread:
                log.warning(f"Counted as a failure: {error}")
                unread.add(str(error))
    return embedded
