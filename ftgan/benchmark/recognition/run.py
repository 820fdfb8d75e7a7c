"""Running the recognition benchmark, from a dataset to results.csv and report.html."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ftgan.benchmark.recognition.contestants import embed_probe
from ftgan.benchmark.recognition.entrants import Entrants, label
from ftgan.benchmark.recognition.methods import OtherTool, Probe
from ftgan.benchmark.recognition.ordinary import DESCRIPTION as ORDINARY
from ftgan.benchmark.recognition.report import Report
from ftgan.benchmark.recognition.scores import Result, score
from ftgan.benchmark.recognition.tables import text_tables
from ftgan.benchmark.report.output import Outcome, Output
from ftgan.data.layouts import CFP, Photo
from ftgan.data.protocols import DESCRIPTIONS, plan_trial, probed_people
from ftgan.errors import FtganError
from ftgan.files.embedding_cache import Arrays, EmbeddingCache
from ftgan.pipeline.locate import Locator
from ftgan.runtime.devices import choose_device
from ftgan.runtime.terminal import progress


@dataclass(frozen=True)
class Plan:
    data: Path
    entrants: Entrants
    protocol: str = "unseen"
    split: str = "test"
    people: Path | None = None
    ordinary: bool = False


def run_benchmark(plan: Plan, out: Path, device: str | None = None) -> Outcome:
    if plan.ordinary and plan.entrants.outputs:
        raise FtganError(
            "--ordinary changes the probes, so pictures made from the unchanged ones (--outputs) don't apply."
        )
    output, locator = Output(out), Locator(choose_device(device))
    methods, contestants = plan.entrants.load(locator)
    trained = frozenset().union(*(contestant.people for contestant in contestants))
    everyone, chosen = probed_people(plan.data, plan.people, plan.split)
    cfp = any(photo.dataset == CFP for photo in everyone)
    if plan.ordinary and cfp:
        raise FtganError("--ordinary is for studio photos. CFP's are everyday photos already.")
    allowed = {photo for photo in chosen if not photo.is_among(trained)}
    trial = plan_trial(plan.protocol, everyone, allowed.__contains__)
    for method in methods:
        if isinstance(method, OtherTool):
            method.pair_with(trial.probes)

    with output.held(), closing(EmbeddingCache(out / "embeddings.sqlite")) as cache:
        unread: set[str] = set()

        def embed(photos: Sequence[Photo], in_gallery: bool) -> list[tuple[Arrays, ...]]:
            """For each contestant, what it makes of each photo."""
            shown = progress(photos, "Gallery" if in_gallery else "Probes", len(photos))
            probes = (Probe(photo.path, locator, plan.ordinary and not in_gallery) for photo in shown)
            return list(zip(*(embed_probe(contestants, one, cache, in_gallery, unread) for one in probes), strict=True))

        gallery, probes = embed(trial.gallery, True), embed(trial.probes, False)
        results = [
            Result(contestant.recognizer.name, label(contestant, trial.probes), contestant.compare(*sides))
            for contestant, *sides in zip(contestants, probes, gallery, strict=True)
        ]
        scores = [row for result in results for row in score(trial, result)]
        output.write_results(scores)
        description = (
            f"{len(trial.probes)} probes of {len({photo.person for photo in trial.probes})} people, against one front "
            f"of each of {len(trial.gallery)}. Protocol {plan.protocol}: {DESCRIPTIONS[plan.protocol]}"
        ) + f" {ORDINARY}" * plan.ordinary
        if cfp:
            names = sorted(photo.name for photo in trial.gallery if photo.dataset == CFP)
            description = f"CFP's people {names[0]} to {names[-1]}: {description}"
        named = {label(method, trial.probes): method for method in methods}
        Report(trial, results, named, locator, plan.ordinary).write(output, scores, description)
    return Outcome(f"{description}\n\n{text_tables(scores)}", scores, len(unread), out)
