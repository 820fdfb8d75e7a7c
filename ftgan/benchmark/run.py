"""Running the recognition benchmark, from a dataset to results.csv and report.html."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from ftgan import spreadsheets
from ftgan.benchmark import report
from ftgan.benchmark.contestants import Contestant, MatcherContestant
from ftgan.benchmark.methods import Frontalized, Method, OtherTool, Probe
from ftgan.benchmark.ordinary import DESCRIPTION as ORDINARY
from ftgan.benchmark.protocols import DESCRIPTIONS, Trial, plan_trial
from ftgan.benchmark.scores import TRAINED_MARK, Result, Score, score
from ftgan.benchmark.tables import text_tables
from ftgan.data.labels import read_splits
from ftgan.data.layouts import Photo
from ftgan.embedding_cache import Arrays, EmbeddingCache
from ftgan.errors import FtganError, UncalibratedError, UnreadableImageError
from ftgan.files import sole_writer
from ftgan.devices import choose_device
from ftgan.locator import Locator
from ftgan.matching.matcher import Matcher
from ftgan.pipeline import Frontalizer
from ftgan.recognizers import dlib_installed, load_recognizer
from ftgan.terminal import progress, say

METHODS = ("original", "align", "warp", "gan", "matcher")
COLUMNS = [column.name for column in fields(Score)]


@dataclass(frozen=True)
class Plan:
    data: Path
    recognizers: Sequence[str] = ()
    methods: Sequence[str] = ()
    models: Sequence[Path] = ()
    outputs: Sequence[Path] = ()
    protocol: str = "unseen"
    split: str = "test"
    people: Path | None = None
    ordinary: bool = False


@dataclass(frozen=True)
class Outcome:
    description: str
    scores: list[Score]
    unread: int
    out: Path

    def __str__(self) -> str:
        files = f"Results: {self.out / 'results.csv'}\nReport: {self.out / 'report.html'}"
        return f"{self.description}\n\n{text_tables(self.scores)}\n\n{files}"


def run_benchmark(plan: Plan, out: Path, device: str | None = None) -> Outcome:
    if plan.ordinary and plan.outputs:
        raise FtganError(
            "--ordinary changes the probes, so pictures made from the unchanged ones (--outputs) don't apply."
        )
    spreadsheets.check_replaceable(out / "results.csv", COLUMNS)
    report.check_replaceable(out / "report.html")
    locator = Locator(choose_device(device))
    methods = _methods(plan, locator)
    contestants = _contestants(plan, methods, locator)
    trial = _trial(plan, frozenset().union(*(contestant.people for contestant in contestants)))
    for method in methods:
        if isinstance(method, OtherTool):
            method.pair_with(trial.probes)

    def label(entrant: Method | Contestant) -> str:
        return entrant.name + TRAINED_MARK * any(photo.is_among(entrant.people) for photo in trial.probes)

    with sole_writer(out), closing(EmbeddingCache(out / "embeddings.sqlite")) as cache:
        unread: set[str] = set()
        gallery = _embed(contestants, trial.gallery, True, locator, cache, unread)
        probes = _embed(contestants, trial.probes, False, locator, cache, unread, plan.ordinary)
        results = [
            Result(contestant.recognizer.name, label(contestant), contestant.compare(*sides))
            for contestant, *sides in zip(contestants, probes, gallery, strict=True)
        ]
        scores = [row for result in results for row in score(trial, result)]
        with spreadsheets.writing_table(out / "results.csv", COLUMNS) as write:
            for row in scores:
                write(
                    {name: f"{value:.6g}" if isinstance(value, float) else value for name, value in asdict(row).items()}
                )
        description = (
            f"{len(trial.probes)} probes of {len({photo.person for photo in trial.probes})} people, against one front "
            f"of each of {len(trial.gallery)}. Protocol {plan.protocol}: {DESCRIPTIONS[plan.protocol]}"
        ) + f" {ORDINARY}" * plan.ordinary
        page = report.Report(trial, results, {label(method): method for method in methods}, locator, plan.ordinary)
        page.write(out / "report.html", scores, description)
    return Outcome(description, scores, len(unread), out)


def _methods(plan: Plan, locator: Locator) -> list[Method]:
    methods: list[Method] = []
    for name in dict.fromkeys(plan.methods or METHODS):
        if name not in METHODS:
            raise FtganError(f"There is no method '{name}'. Choose from: {', '.join(METHODS)}.")
        if name != "matcher":
            methods.append(
                Method() if name == "original" else Frontalized(name, Frontalizer(name, device=locator.device))
            )

    def unused(name: str) -> str:
        taken = {*METHODS, *(method.name for method in methods)}
        return next(one for one in (name, *(f"{name}-{i}" for i in range(2, len(taken) + 2))) if one not in taken)

    for model in plan.models:
        name = model.resolve().parent.name if model.stem == "model" else model.stem
        methods.append(Frontalized(unused(name), Frontalizer(model=model, device=locator.device)))
    for folder in plan.outputs:
        methods.append(OtherTool(unused(folder.resolve().name), folder))
    return methods


def _contestants(plan: Plan, methods: Sequence[Method], locator: Locator) -> list[Contestant]:
    contestants: list[Contestant] = []
    for name in dict.fromkeys(plan.recognizers or (["facenet", "dlib"] if dlib_installed() else ["facenet"])):
        recognizer = load_recognizer(name, locator.device)
        if any(contestant.recognizer.name == recognizer.name for contestant in contestants):
            raise FtganError(f"Two recognisers are both named '{recognizer.name}'.")
        contestants += [Contestant(recognizer, method) for method in methods]
        if "matcher" in (plan.methods or METHODS):
            try:
                contestants.append(MatcherContestant(Matcher(recognizer, device=locator.device)))
            except UncalibratedError as error:
                if plan.methods:
                    raise
                say(f"The matcher is left out. {error}")
    return contestants


def _trial(plan: Plan, trained_on: frozenset[str]) -> Trial:
    if plan.split not in ("test", "val"):
        raise FtganError(f"The split must be test or val, not '{plan.split}'.")
    splits = read_splits([plan.data], plan.people)
    photos = [photo for split in splits.values() for photo in split]
    allowed = set(splits[plan.split] if splits["test"] or splits["val"] else photos)
    return plan_trial(plan.protocol, photos, lambda photo: photo in allowed and not photo.is_among(trained_on))


def _embed(
    contestants: Sequence[Contestant],
    photos: Sequence[Photo],
    in_gallery: bool,
    locator: Locator,
    cache: EmbeddingCache,
    unread: set[str],
    ordinary: bool = False,
) -> list[list[Arrays]]:
    """For each contestant, what it makes of each photo. Unreadable files are named, added to `unread`, and fail."""
    embedded: list[list[Arrays]] = [[] for _ in contestants]
    for photo in progress(photos, "Gallery" if in_gallery else "Probes", len(photos)):
        probe = Probe(photo.path, locator, ordinary)
        for contestant, found in zip(contestants, embedded, strict=True):
            try:
                found.append(contestant.embed(probe, cache, in_gallery))
            except UnreadableImageError as error:
                found.append({})
                if str(error) not in unread:
                    say(f"Counted as a failure: {error}")
                    unread.add(str(error))
    return embedded
