"""`ftgan benchmark pairs`: the protocol of LFW, YouTube Faces and CFP."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import stdtrit

from ftgan.benchmark.recognition.contestants import Contestant, embed_probe
from ftgan.benchmark.recognition.entrants import Entrants, label
from ftgan.benchmark.recognition.methods import Aim, Probe
from ftgan.benchmark.recognition.scores import Score
from ftgan.benchmark.report.charts import line_chart
from ftgan.benchmark.report.output import Outcome, Output, Section, as_text
from ftgan.data.layouts import CFP
from ftgan.data.pairs.pair import Clip, Pair
from ftgan.data.pairs.reading import find_pairs, pairs_of_split, read_pairs
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.pipeline.locate import Locator
from ftgan.runtime.devices import choose_device
from ftgan.runtime.terminal import progress
from recognition.metrics import fold_accuracies, roc, wilson_interval

Pooled = dict[Clip, np.ndarray]


@dataclass(frozen=True)
class PairsPlan:
    data: Path
    entrants: Entrants
    listing: Path | None = None
    most_frames: int = 20
    split: str = "test"
    people: Path | None = None


def benchmark_pairs(plan: PairsPlan, out: Path, device: str | None = None) -> Outcome:
    output, listing = Output(out), plan.listing or find_pairs(plan.data)
    pairs = pairs_of_split(read_pairs(listing, plan.data, plan.most_frames), plan.data, plan.people, plan.split)
    locator = Locator(choose_device(device))
    _, contestants = plan.entrants.load(locator)
    clips = list(dict.fromkeys(clip for pair in pairs for clip in (pair.first, pair.second)))
    photos = [clip.photo for clip in clips]
    same, folds = np.array([pair.same for pair in pairs]), np.array([pair.fold for pair in pairs])
    with output.held(), closing(EmbeddingCache(out / "embeddings.sqlite")) as cache:
        unread: set[str] = set()
        scores, table = [], [["%", "accuracy", "standard error", "pairs with a missed face"]]
        curves: dict[str, dict[str, list[tuple[float, float]]]] = {}
        for contestant, pooled in zip(contestants, _pool(contestants, clips, locator, cache, unread), strict=True):
            names = contestant.recognizer.name, label(contestant, photos)
            distances = np.array([_distance(contestant, pooled, pair) for pair in pairs])
            each = fold_accuracies(distances, same, folds)
            mean, error = float(each.mean()), float(each.std(ddof=1) / len(each) ** 0.5)
            reach = float(stdtrit(len(each) - 1, 0.975)) * error
            interval = (
                (max(0, mean - reach), min(1, mean + reach)) if np.ptp(each) else wilson_interval(mean, len(pairs))
            )
            scores.append(Score(*names, None, "accuracy", mean, *interval, len(pairs)))
            table.append(
                [" ".join(names), *(f"{100 * share:.2f}" for share in (mean, error, np.isinf(distances).mean()))]
            )
            if same.any() and not same.all():
                false, true = roc(distances[same], distances[~same])
                curves.setdefault(names[0], {})[names[1]] = list(zip(100 * false, 100 * true, strict=True))
        description = (
            f"{len(pairs)} pairs in {len(set(folds))} folds, from {_source(listing, pairs)}. Each fold's threshold is "
            "the best on the others. A method is applied to both faces, and a pair with a missed face counts as wrong."
        )
        chart = line_chart(curves, "false accepts, %", "true accepts, %") if curves else b""
        sections = [Section("Accuracy, as the mean over folds", chart=chart, table=table)]
        output.write_results(scores)
        output.write_page("Verification of pairs", photos, description, sections)
    return Outcome(as_text(description, sections), scores, len(unread), out)


def _source(listing: Path, pairs: Sequence[Pair]) -> str:
    if pairs[0].first.dataset != CFP:
        return listing.name
    return f"CFP's {listing.resolve().name} folds {', '.join(map(str, sorted({pair.fold for pair in pairs})))}"


def _pool(
    contestants: Sequence[Contestant], clips: Sequence[Clip], locator: Locator, cache: EmbeddingCache, unread: set[str]
) -> list[Pooled]:
    """For each contestant, each clip's mean embedding. A clip in which no face was found is absent."""
    pooled: list[Pooled] = [{} for _ in contestants]
    for clip in progress(clips, "Photos or videos", len(clips)):
        # CFP's photos hold one face, which fills them.
        default: Aim = None if clip.dataset == CFP else "middle"
        places = zip(clip.frames, clip.centres, strict=True)
        probes = (Probe(path, locator, aim=centre or default) for path, centre in places)
        frames = [embed_probe(contestants, probe, cache, False, unread) for probe in probes]
        for own, found in zip(pooled, zip(*frames, strict=True), strict=True):
            if embeddings := [arrays["embedding"] for arrays in found if arrays]:
                # A plain mean is shorter the more its frames differ, which would bring varied videos together.
                mean, length = np.mean(embeddings, 0), np.linalg.norm(embeddings, axis=1).mean()
                own[clip] = mean * length / (np.linalg.norm(mean) + 1e-12)
    return pooled


def _distance(contestant: Contestant, pooled: Pooled, pair: Pair) -> float:
    if pair.first not in pooled or pair.second not in pooled:
        return math.inf
    return float(contestant.recognizer.distances(pooled[pair.first][None], pooled[pair.second][None])[0, 0])
