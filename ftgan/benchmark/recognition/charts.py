"""The recognition benchmark's charts: a panel for each recogniser, and a line for each method."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ftgan.benchmark.recognition.method_names import ORIGINAL
from ftgan.benchmark.recognition.scores import TITLES, Result, Score, own_columns
from ftgan.benchmark.recognition.tables import pivot
from ftgan.benchmark.report.charts import line_style, panel_chart
from ftgan.data.protocols import Trial
from recognition.metrics import ranks, roc

_MOST_RANKS = 20


def _emphasis(method: str) -> dict[str, Any]:
    """The photo itself is a broad band, which still shows where other lines lie on it."""
    return (
        {"color": "0.7", "linewidth": 7, "marker": "o", "fillstyle": "full", "zorder": 1} if method == ORIGINAL else {}
    )


def yaw_chart(scores: Sequence[Score], metric: str) -> bytes:
    """Empty unless there are yaws to draw it over. A group without one, such as CFP's profiles, is left out."""

    def draw(panel: Axes, row: list[Score], number: int) -> None:
        cells = np.array([(score.yaw, score.value, score.low, score.high) for score in row])
        yaws, (values, lows, highs) = cells[:, 0], 100 * cells[:, 1:].T
        panel.fill_between(yaws, lows, highs, color=f"C{number}", alpha=0.08, linewidth=0)
        panel.plot(yaws, values, **line_style(number) | _emphasis(row[0].method))
        panel.set(xticks=yaws, xlabel="yaw, degrees", ylabel=f"{TITLES[metric]}, %")
        if metric != "false_accepts":
            panel.set_ylim(-3, 103)

    rows = pivot([score for score in scores if isinstance(score.yaw, float)], metric)
    return panel_chart([(*names, row) for names, row in rows.items()], draw) if rows else b""


def cmc_chart(trial: Trial, results: Sequence[Result]) -> bytes:
    """The cumulative match curve of all probes."""
    same = own_columns(trial)[:, None] == np.arange(len(trial.gallery))
    places = np.arange(1, min(len(trial.gallery), _MOST_RANKS) + 1)

    def draw(panel: Axes, result: Result, number: int) -> None:
        within = ranks(result.comparisons.distances, same)[:, None] <= places
        rates = np.average(within, axis=0, weights=trial.weights)
        panel.plot(places, 100 * rates, **line_style(number, False) | _emphasis(result.method))
        panel.set(
            xticks=places[(places == 1) | (places % 5 == 0)], ylim=(-3, 103), xlabel="rank", ylabel="identified, %"
        )

    return panel_chart([(result.recognizer, result.method, result) for result in results], draw)


def roc_chart(trial: Trial, results: Sequence[Result], rows: np.ndarray) -> bytes:
    """Over the probes in `rows`."""
    same = own_columns(trial)[rows, None] == np.arange(len(trial.gallery))

    def draw(panel: Axes, result: Result, number: int) -> None:
        distances = result.comparisons.distances[rows]
        false, true = roc(distances[same], distances[~same])
        rates = np.geomspace(1e-3, 1, 300)
        accepts = true[np.searchsorted(false, rates, "right") - 1]
        panel.step(100 * rates, 100 * accepts, where="post", **line_style(number, False) | _emphasis(result.method))
        panel.set(xscale="log", ylim=(-3, 103), xlabel="false accepts, %", ylabel="true accepts, %")
        panel.set_xticks([0.1, 1, 10, 100], ["0.1", "1", "10", "100"])

    return panel_chart([(result.recognizer, result.method, result) for result in results], draw)
