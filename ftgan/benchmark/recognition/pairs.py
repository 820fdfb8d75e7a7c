"""`ftgan benchmark pairs`: the protocol of LFW, YouTube Faces and CFP."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ftgan.benchmark.recognition.choices import Choices, label
from ftgan.benchmark.recognition.evaluators import Evaluator, embed_probe, mean_embedding
from ftgan.benchmark.recognition.methods import Aim, Probe
from ftgan.benchmark.recognition.other_tool import OtherTool
from ftgan.benchmark.recognition.pair_scores import PairResult, best_inputs, pair_sections
from ftgan.benchmark.report.output import PAIR_COLUMNS, Outcome, Output, Section, as_text
from ftgan.data.layouts import CFP
from ftgan.data.pairs.pair import Clip, Pair
from ftgan.data.pairs.reading import find_pairs, pairs_of_split, read_pairs
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.runtime.devices import choose_device
from ftgan.runtime.terminal import progress

Pooled = dict[Clip, np.ndarray]


@dataclass(frozen=True)
class PairsPlan:
    data: Path
    choices: Choices
    listing: Path | None = None
    most_frames: int = 20
    split: str = "test"
    people: Path | None = None


def benchmark_pairs(plan: PairsPlan, out: Path, device: str | None = None) -> Outcome:
    output, listing = Output(out), plan.listing or find_pairs(plan.data)
    every_pair = read_pairs(listing, plan.data, plan.most_frames)
    pairs, locator = pairs_of_split(every_pair, plan.data, plan.people, plan.split), Locator(choose_device(device))
    methods, evaluators = plan.choices.load(locator)
    clips = _clips(pairs)
    photos = [clip.photo for clip in clips]
    for method in methods:
        if isinstance(method, OtherTool):
            method.pair_with(*([frame for clip in own for frame in clip.frames] for own in (clips, _clips(every_pair))))
    with output.held(), closing(EmbeddingCache(out / "embeddings.sqlite")) as cache:
        unread, results = set[str](), []
        for evaluator, pooled in zip(evaluators, _pool(evaluators, clips, locator, cache, unread), strict=True):
            distances = np.array([_distance(evaluator, pooled, pair) for pair in pairs])
            results.append(PairResult(evaluator.recognizer.name, label(evaluator, photos), pairs, distances))
        description = (
            f"{len(pairs)} pairs in {len({pair.fold for pair in pairs})} folds, from {_source(listing, pairs)}. Each "
            "fold's threshold is the best on the others. A method is applied to both faces, and a pair with a missed "
            "face counts as wrong. Brackets are 95% bootstrap intervals, from resampling people."
        )
        scores, sections, answers = (
            [row for one in results for row in one.scores],
            pair_sections(results),
            best_inputs(results),
        )
        output.write_results(scores)
        output.write_each(PAIR_COLUMNS, _pair_rows(results))
        opening = [Section("Which input is best?", points=answers)] if answers else []
        output.write_page("Verification of pairs", photos, description, [*opening, *sections])
    return Outcome("\n\n".join([as_text(description, sections), *answers]), scores, len(unread), out)


def _clips(pairs: Sequence[Pair]) -> list[Clip]:
    return list(dict.fromkeys(clip for pair in pairs for clip in (pair.first, pair.second)))


def _pair_rows(results: Sequence[PairResult]) -> Iterator[dict[str, object]]:
    """A video is named by its first frame."""
    for result in results:
        for pair, distance, right in zip(result.pairs, result.distances.tolist(), result.right.tolist(), strict=True):
            files = pair.first.frames[0], pair.second.frames[0]
            cells = result.recognizer, result.method, pair.fold, *files, pair.same, distance, right
            yield dict(zip(PAIR_COLUMNS, cells, strict=True))


def _source(listing: Path, pairs: Sequence[Pair]) -> str:
    if pairs[0].first.dataset != CFP:
        return listing.name
    return f"CFP's {listing.resolve().name} folds {', '.join(map(str, sorted({pair.fold for pair in pairs})))}"


def _pool(
    evaluators: Sequence[Evaluator], clips: Sequence[Clip], locator: Locator, cache: EmbeddingCache, unread: set[str]
) -> list[Pooled]:
    """For each evaluator, each clip's mean embedding. A clip in which no face was found is absent."""
    pooled: list[Pooled] = [{} for _ in evaluators]
    for clip in progress(clips, "Photos or videos", len(clips)):
        # CFP's photos hold one face, which fills them.
        default: Aim = None if clip.dataset == CFP else "middle"
        places = zip(clip.frames, clip.centres, strict=True)
        probes = (Probe(path, locator, aim=centre or default) for path, centre in places)
        frames = [embed_probe(evaluators, probe, cache, False, unread) for probe in probes]
        for own, found in zip(pooled, zip(*frames, strict=True), strict=True):
            if embeddings := [arrays["embedding"] for arrays in found if arrays]:
                own[clip] = mean_embedding(embeddings)
    return pooled


def _distance(evaluator: Evaluator, pooled: Pooled, pair: Pair) -> float:
    if pair.first not in pooled or pair.second not in pooled:
        return math.inf
    return float(evaluator.recognizer.distances(pooled[pair.first][None], pooled[pair.second][None])[0, 0])
