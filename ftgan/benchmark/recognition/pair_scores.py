"""The figures that papers print for pairs: accuracy over folds, EER, AUC, and true accepts at fixed false accepts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ftgan.benchmark.recognition.scores import Score
from ftgan.benchmark.report.charts import line_chart
from ftgan.benchmark.report.output import Section
from ftgan.data.pairs.pair import Pair
from recognition import metrics

TITLES = {
    "accuracy": "accuracy",
    "eer": "EER",
    "auc": "AUC",
    "true_accepts_at_10pct": "TAR at FAR 10%",
    "true_accepts_at_1pct": "TAR at FAR 1%",
    "true_accepts_at_0.1pct": "TAR at FAR 0.1%",
    "miss_rate": "pairs with a missed face",
}
_FALSE_ACCEPTS = {"true_accepts_at_10pct": 0.1, "true_accepts_at_1pct": 0.01, "true_accepts_at_0.1pct": 0.001}


@dataclass(frozen=True)
class PairResult:
    recognizer: str
    method: str
    pairs: Sequence[Pair]
    distances: np.ndarray
    """Infinite where a face was missed."""

    @cached_property
    def same(self) -> np.ndarray:
        return np.array([pair.same for pair in self.pairs])

    @cached_property
    def folds(self) -> np.ndarray:
        return np.unique([pair.fold for pair in self.pairs], return_inverse=True)[1]

    @cached_property
    def people(self) -> np.ndarray:
        """A pair is resampled with its first person."""
        return np.unique([pair.first.person for pair in self.pairs], return_inverse=True)[1]

    @cached_property
    def right(self) -> np.ndarray:
        return metrics.judged_rightly(self.distances, self.same, self.folds)

    @cached_property
    def curve(self) -> metrics.PairDistances | None:
        """It takes pairs of both kinds."""
        return metrics.PairDistances(self.distances, self.same) if self.same.any() and not self.same.all() else None

    @cached_property
    def scores(self) -> list[Score]:
        # Every fold counts the same in the accuracy, whatever its size.
        fold_weights = 1 / np.bincount(self.folds)[self.folds]
        statistics: dict[str, Callable[[np.ndarray], float]] = {
            "accuracy": lambda weights: metrics.share(self.right, weights * fold_weights)
        }
        if curve := self.curve:
            statistics |= {"eer": curve.equal_error_rate, "auc": curve.area}
            for name, rate in _FALSE_ACCEPTS.items():
                # A rate can only be measured on enough pairs of strangers to let one through.
                if rate * (~self.same).sum() >= 1:
                    statistics[name] = partial(curve.true_accepts_at, false_accepts=rate)
        statistics["miss_rate"] = partial(metrics.share, np.isinf(self.distances))
        return [self._score(name, statistic) for name, statistic in statistics.items()]

    def standard_error(self) -> float:
        """Of the accuracy over folds, as LFW's and CFP's papers give it."""
        each = np.bincount(self.folds, self.right) / np.bincount(self.folds)
        return float(each.std(ddof=1) / len(each) ** 0.5)

    def _score(self, name: str, statistic: Callable[[np.ndarray], float]) -> Score:
        low, high = metrics.interval(lambda counts: statistic(counts[self.people]), int(self.people.max()) + 1)
        return Score(
            self.recognizer, self.method, None, name, statistic(np.ones(len(self.pairs))), low, high, len(self.pairs)
        )


def pair_sections(results: Sequence[PairResult]) -> list[Section]:
    titles = [TITLES[score.metric] for score in results[0].scores]
    plain, with_intervals = [["%", titles[0], "standard error", *titles[1:]]], [["%", *titles]]
    curves: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for result in results:
        name, (accuracy, *others) = f"{result.recognizer} {result.method}", (score.value for score in result.scores)
        plain.append([name, *(f"{100 * share:.2f}" for share in (accuracy, result.standard_error(), *others))])
        bounded = (100 * np.array([score.value, score.low, score.high]) for score in result.scores)
        with_intervals.append([name, *(f"{value:.1f} [{low:.1f}–{high:.1f}]" for value, low, high in bounded)])
        if result.curve:
            false, true = result.curve.roc(np.ones(len(result.pairs)))
            curves.setdefault(result.recognizer, {})[result.method] = list(zip(100 * false, 100 * true, strict=True))
    chart = line_chart(curves, "false accepts, %", "true accepts, %") if curves else b""
    return [Section("Verification of pairs", chart=chart, table=plain), Section("With intervals", table=with_intervals)]


def best_inputs(results: Sequence[PairResult]) -> list[str]:
    """A sentence for each recogniser that had a choice."""
    sentences = []
    for recognizer in dict.fromkeys(result.recognizer for result in results):
        own = (result for result in results if result.recognizer == recognizer)
        best, *others = sorted(own, key=lambda result: -result.scores[0].value)
        said = f"For {recognizer}, the best input is {best.method}, with an accuracy of {best.scores[0].value:.1%}."
        gains = {other.method: best.right.astype(float) - other.right for other in others}
        if as_good := [name for name, own in gains.items() if metrics.mean_interval(own, best.people)[0] <= 0]:
            said += f" It is not clearly better than {', '.join(as_good)}."
        if others:
            sentences.append(said)
    return sentences
