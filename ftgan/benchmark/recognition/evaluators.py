"""A recogniser with a method: what gives one curve of the benchmark."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ftgan.benchmark.recognition.method_names import FUSED, MATCHER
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


class Evaluator:
    """A stock recogniser judges the method's picture of each probe against the gallery's own photos."""

    def __init__(self, recognizer: Recognizer, method: Method) -> None:
        self.recognizer, self.method = recognizer, method
        self.name, self.people = method.name, method.people | recognizer.trained_on | recognizer.threshold_people
        self.judges_a_picture = type(method) is not Method
        self._digest = recognizer_digest(recognizer)

    def embed(self, probe: Probe, cache: EmbeddingCache, in_gallery: bool) -> Arrays:
        """Empty if no face was found."""
        method = Method() if in_gallery else self.method

        def compute() -> Arrays:
            picture, aim = method.picture(probe), method.aim(probe)
            embedding = stock_embedding(self.recognizer, picture, aim) if picture else None
            return {} if embedding is None else {"embedding": np.asarray(embedding, np.float32)}

        recipe = f"{self._digest} {method.recipe(probe)}{probe.condition}"
        # These find or align faces with ftgan's own models.
        if self.recognizer.reads_keypoints or not self.recognizer.takes_any_box:
            recipe += f" located by {probe.locator.digest}"
        return cache.get(probe.path, recipe, compute)

    def similarity_to_photo(self, probe: Probe, cache: EmbeddingCache) -> float:
        """The cosine between the embeddings of the method's picture and of its photo. NaN if either face is missed."""
        try:
            found = self.embed(probe, cache, in_gallery=False), self.embed(probe, cache, in_gallery=True)
        except UnreadableImageError:
            return math.nan
        if not all(found):
            return math.nan
        picture, photo = (arrays["embedding"] for arrays in found)
        return float(picture @ photo / (np.linalg.norm(picture) * np.linalg.norm(photo) + 1e-12))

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


class FusedEvaluator(Evaluator):
    """The mean of the embeddings of the photo and of its picture. If either face is missed, the other stands alone."""

    def __init__(self, recognizer: Recognizer, method: Method) -> None:
        super().__init__(recognizer, method)
        self.name, self.judges_a_picture, self._on_photo = FUSED, False, Evaluator(recognizer, Method())

    def embed(self, probe: Probe, cache: EmbeddingCache, in_gallery: bool) -> Arrays:
        both = self._on_photo.embed(probe, cache, in_gallery), super().embed(probe, cache, in_gallery)
        embeddings = [arrays["embedding"] for arrays in both if arrays]
        return {"embedding": mean_embedding(embeddings)} if embeddings else {}


def mean_embedding(embeddings: Sequence[np.ndarray]) -> np.ndarray:
    """It is as long as they are. A plain mean is shorter the more they differ, which would bring strangers together."""
    mean, length = np.mean(embeddings, 0), np.linalg.norm(embeddings, axis=1).mean()
    return mean * length / (np.linalg.norm(mean) + 1e-12)


class MatcherEvaluator(Evaluator):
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
    evaluators: Sequence[Evaluator], probe: Probe, cache: EmbeddingCache, in_gallery: bool, unread: set[str]
) -> list[Arrays]:
    """What each evaluator makes of a photo. An unreadable file is named, added to `unread`, and fails."""
    embedded = []
    for evaluator in evaluators:
        try:
            embedded.append(evaluator.embed(probe, cache, in_gallery))
        except UnreadableImageError as error:
            embedded.append({})
            if str(error) not in unread:
                log.warning(f"Counted as a failure: {error}")
                unread.add(str(error))
    return embedded
