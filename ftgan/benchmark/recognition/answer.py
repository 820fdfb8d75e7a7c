"""The benchmark's answer, in sentences: does each method help, and does the user's model beat the bundled one?"""

from collections.abc import Iterator, Sequence

import numpy as np

from ftgan.benchmark.recognition.choices import TRAINED_MARK
from ftgan.benchmark.recognition.method_names import METHODS, ORIGINAL
from ftgan.benchmark.recognition.scores import Result, own_columns
from ftgan.data.protocols import Trial, group_title
from ftgan.pipeline.options import Method
from ftgan.runtime.terminal import counted_people
from recognition.metrics import mean_interval, rank_one
from recognition.thresholds import FEWEST_PEOPLE

HOW_TO_READ = (
    "Each figure is the change in rank-1, in points, on the same probes. In brackets is its 95% bootstrap "
    "interval over people."
)
# Where each range of yaw ends, in degrees.
_RANGES = np.array([10, 37, 67])


def answer(trial: Trial, results: Sequence[Result]) -> list[str]:
    """Which input is best for each recogniser, and then a paragraph for each recogniser and range of yaw."""
    own = own_columns(trial)
    same = own[:, None] == np.arange(len(trial.gallery))
    verdicts, paragraphs = [], []
    for recognizer in dict.fromkeys(result.recognizer for result in results):
        hits = {
            one.method: rank_one(one.comparisons.distances, same) for one in results if one.recognizer == recognizer
        }
        if len(hits) > 1:
            verdicts.append(_best_input(recognizer, hits, own))
        for title, rows in _ranges(trial).items():
            if sentences := list(_sentences({name: flags[rows] for name, flags in hits.items()}, own[rows])):
                paragraphs.append(
                    f"{recognizer}, {title} ({counted_people(len(set(own[rows])))}): {' '.join(sentences)}"
                )
    return [*verdicts, *paragraphs] or [f"To learn whether a method helps, measure it beside --method {ORIGINAL}."]


def _best_input(recognizer: str, hits: dict[str, np.ndarray], person: np.ndarray) -> str:
    best, *others = sorted(hits, key=lambda name: -hits[name].mean())
    said = f"For {recognizer}, the best input is {best}, with a rank-1 of {hits[best].mean():.0%} over all probes."
    if len(set(person)) < FEWEST_PEOPLE:
        return f"{said} With so few people, that may be chance."
    as_good = [name for name in others if mean_interval(hits[best].astype(float) - hits[name], person)[0] <= 0]
    return f"{said} It is not clearly better than {', '.join(as_good)}." if as_good else said


def _ranges(trial: Trial) -> dict[str, np.ndarray]:
    by_yaw, groups = trial.by_yaw(), dict[object, list]()
    for yaw in by_yaw:
        groups.setdefault(yaw if isinstance(yaw, str) else int(_RANGES.searchsorted(yaw)), []).append(yaw)
    return {
        " to ".join(dict.fromkeys(map(group_title, (yaws[0], yaws[-1])))): np.concatenate([by_yaw[yaw] for yaw in yaws])
        for yaws in groups.values()
    }


def _sentences(hits: dict[str, np.ndarray], person: np.ndarray) -> Iterator[str]:
    names = {name.removesuffix(TRAINED_MARK): name for name in hits}

    def compared(name: str, baseline: str, better: str, worse: str, unclear: str) -> str:
        gains = hits[name].astype(float) - hits[baseline]
        low, high = mean_interval(gains, person)
        verdict = better if low > 0 else worse if high < 0 else unclear
        figures = f"{round(100 * gains.mean()):+} [{round(100 * low):+}, {round(100 * high):+}]"
        return f"{name} {unclear if len(set(person)) < FEWEST_PEOPLE else verdict}, {figures}."

    against_photo = [name for plain, name in names.items() if plain != ORIGINAL and ORIGINAL in names]
    against_bundled = [name for plain, name in names.items() if plain not in METHODS and Method.gan in names]
    if (against_photo or against_bundled) and len(set(person)) < FEWEST_PEOPLE:
        yield f"These are too few people to tell; that takes {FEWEST_PEOPLE}."
    if against_photo:
        yield f"The photo itself is recognised {hits[names[ORIGINAL]].mean():.0%} of the time."
    for name in against_photo:
        yield compared(name, names[ORIGINAL], "helps", "hurts", "makes no clear difference")
    for name in against_bundled:
        outcomes = (f"{verb} the bundled model" for verb in ("beats", "loses to", "can't be told from"))
        yield compared(name, names[Method.gan], *outcomes)
