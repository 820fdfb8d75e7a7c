"""Distances between embeddings, and nearest-neighbour search in bounded memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

CHUNK = 2048
Metric = Callable[[np.ndarray, np.ndarray], np.ndarray]


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Euclidean distances (n, m) between rows (n, d) and (m, d). A row of NaN, a missed face, is infinitely far."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    squared = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T
    return np.where(np.isnan(squared), np.inf, np.sqrt(squared.clip(min=0)))


@dataclass(frozen=True)
class Nearest:
    index: np.ndarray
    distance: np.ndarray
    accepted: np.ndarray


def search(
    probes: np.ndarray, limits: np.ndarray, gallery: Iterable[tuple[np.ndarray, np.ndarray]], metric: Metric = distances
) -> Nearest:
    """For each probe (n, d), the nearest gallery row within its limit, or else the nearest of all.

    The gallery comes in chunks of embeddings (m, d) and their classes (m,). `limits[i, c]` is the
    distance below which probe i accepts a row of class c.
    """
    rows = np.arange(len(probes))
    # Row 0 is the nearest of all so far, and row 1 the nearest accepted.
    best, index = np.full((2, len(probes)), np.inf), np.zeros((2, len(probes)), int)
    start = 0
    for embeddings, classes in gallery:
        to_chunk = metric(probes, embeddings)
        for kind, candidates in enumerate((to_chunk, np.where(to_chunk < limits[:, classes], to_chunk, np.inf))):
            column = candidates.argmin(1)
            nearer = candidates[rows, column] < best[kind]
            best[kind, nearer], index[kind, nearer] = candidates[rows, column][nearer], start + column[nearer]
        start += len(embeddings)
    accepted = np.isfinite(best[1])
    return Nearest(np.where(accepted, index[1], index[0]), np.where(accepted, best[1], best[0]), accepted)
