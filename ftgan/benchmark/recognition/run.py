"""Running the recognition benchmark, from a dataset to results.csv and report.html."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ftgan.benchmark.recognition.answer import HOW_TO_READ, answer
from ftgan.benchmark.recognition.choices import Choices, label
from ftgan.benchmark.recognition.evaluators import Evaluator, embed_probe
from ftgan.benchmark.recognition.likeness import Likeness
from ftgan.benchmark.recognition.methods import Probe
from ftgan.benchmark.recognition.ordinary import DESCRIPTION as ORDINARY
from ftgan.benchmark.recognition.other_tool import OtherTool
from ftgan.benchmark.recognition.people import estimate_yaws, left_out, read_people, with_yaws
from ftgan.benchmark.recognition.probe_rows import probe_rows
from ftgan.benchmark.recognition.report import Report
from ftgan.benchmark.recognition.scores import Result, score
from ftgan.benchmark.recognition.tables import text_tables
from ftgan.benchmark.report.output import PROBE_COLUMNS, Outcome, Output
from ftgan.data.layouts import CFP
from ftgan.data.protocols import DESCRIPTIONS, Trial, plan_trial, probed_people
from ftgan.errors import FtganError
from ftgan.files.embedding_cache import EmbeddingCache
from ftgan.pipeline.stages.locate.locator import Locator
from ftgan.runtime.devices import choose_device
from ftgan.runtime.terminal import counted, counted_people, progress


@dataclass(frozen=True)
class Plan:
    data: Path
    choices: Choices
    protocol: str = "unseen"
    split: str = "test"
    people: Path | None = None
    ordinary: bool = False


def run_benchmark(plan: Plan, out: Path, device: str | None = None) -> Outcome:
    if plan.ordinary and plan.choices.outputs:
        raise FtganError(
            "--ordinary changes the probes, so pictures made from the unchanged ones (--outputs) don't apply."
        )
    output, locator = Output(out), Locator(choose_device(device))
    methods, evaluators = plan.choices.load(locator)
    trained = frozenset().union(*(evaluator.people for evaluator in evaluators))
    dataset = read_people(plan.data)
    everyone, chosen = probed_people(plan.data, plan.people, plan.split, dataset)
    if plan.ordinary and any(photo.dataset == CFP for photo in everyone):
        raise FtganError("--ordinary is for studio photos. CFP's are everyday photos already.")

    with output.held(), closing(EmbeddingCache(out / "embeddings.sqlite")) as cache:
        estimated = with_yaws(everyone, locator, cache)
        everyone, chosen = ([estimated[photo] for photo in photos] for photos in (everyone, chosen))
        allowed = {photo for photo in chosen if not photo.is_among(trained)}
        trial = plan_trial(plan.protocol, everyone, allowed.__contains__)
        if all(photo.dataset == CFP for photo in trial.probes):
            trial = replace(trial, estimated_yaws=estimate_yaws(trial.probes, locator, cache))
        for method in methods:
            if isinstance(method, OtherTool):
                method.pair_with([photo.path for photo in trial.probes], [photo.path for photo in dataset])
        named = {label(method, trial.probes): method for method in methods}
        likeness, unread = Likeness(trial, everyone, named, locator), set[str]()

        gallery, probes = [], []
        similarities: dict[Evaluator, list[float]] = {one: [] for one in evaluators if one.judges_a_picture}
        for photo in progress(trial.gallery, "Gallery", len(trial.gallery)):
            gallery.append(embed_probe(evaluators, Probe(photo.path, locator), cache, True, unread))
        for photo in progress(trial.probes, "Probes", len(trial.probes)):
            probe = Probe(photo.path, locator, plan.ordinary)
            probes.append(embed_probe(evaluators, probe, cache, False, unread))
            likeness.measure(photo, probe, cache)
            for evaluator, own in similarities.items():
                own.append(evaluator.similarity_to_photo(probe, cache))
        results = []
        for column, evaluator in enumerate(evaluators):
            comparisons = evaluator.compare([row[column] for row in probes], [row[column] for row in gallery])
            to_photos = np.array(similarities[evaluator]) if evaluator in similarities else None
            results.append(Result(evaluator.recognizer.name, label(evaluator, trial.probes), comparisons, to_photos))

        scores = [*(row for result in results for row in score(trial, result)), *likeness.scores()]
        output.write_results(scores)
        output.write_each(PROBE_COLUMNS, probe_rows(trial, results))
        description = " ".join([_description(plan, trial), *left_out(chosen, trial, trained)])
        paragraphs = answer(trial, results)
        Report(trial, results, named, locator, plan.ordinary).write(output, scores, description, paragraphs)
    return Outcome("\n\n".join([description, text_tables(scores), HOW_TO_READ, *paragraphs]), scores, len(unread), out)


def _description(plan: Plan, trial: Trial) -> str:
    names = sorted(photo.name for photo in trial.gallery if photo.dataset == CFP)
    probed_people = counted_people(len({photo.person for photo in trial.probes}))
    return (
        (f"CFP's people {names[0]} to {names[-1]}: " if names else "")
        + f"{counted(len(trial.probes), 'probe')} of {probed_people}, against one front "
        + f"of each of {len(trial.gallery)}. Protocol {plan.protocol}: {DESCRIPTIONS[plan.protocol]}"
        + (f" {ORDINARY}" if plan.ordinary else "")
    )
