"""The report's charts, as SVG."""

import io
import warnings
from collections.abc import Callable, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ftgan.benchmark.protocols import Trial
from ftgan.benchmark.scores import TITLES, Result, Score, own_columns
from ftgan.benchmark.tables import pivot
from recognition.metrics import roc

_MARKERS = "osD^vP*X"


def _chart(results: Sequence[Result], draw: Callable[[Axes, Result, int], None]) -> bytes:
    """A panel for each recogniser. `draw` adds one result's line; a method keeps its number across panels."""
    recognizers = list(dict.fromkeys(result.recognizer for result in results))
    methods = list(dict.fromkeys(result.method for result in results))
    # Methods are named by users: a $ is not mathematics, and the browser has the fonts that matplotlib lacks.
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(4.2 * len(recognizers) + 2, 3.2), layout="constrained")
        panels = figure.subplots(1, len(recognizers), sharey=True, squeeze=False)[0]
        lines = {}
        for result in results:
            panel = panels[recognizers.index(result.recognizer)]
            draw(panel, result, methods.index(result.method))
            lines[result.method] = panel.lines[-1]
            panel.set_title(result.recognizer)
            panel.grid(alpha=0.3)
            panel.label_outer()
        figure.legend(lines.values(), lines.keys(), loc="outside right upper", frameon=False)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg")
    return svg.getvalue()


def yaw_chart(results: Sequence[Result], scores: Sequence[Score], metric: str) -> bytes:
    rows = pivot(scores, metric)

    def draw(panel: Axes, result: Result, number: int) -> None:
        yaws, values, lows, highs = np.array(
            [(s.yaw, 100 * s.value, 100 * s.low, 100 * s.high) for s in rows[result.recognizer, result.method]]
        ).T
        panel.fill_between(yaws, lows, highs, color=f"C{number}", alpha=0.08, linewidth=0)
        panel.plot(yaws, values, color=f"C{number}", marker=_MARKERS[number % len(_MARKERS)], fillstyle="none")
        panel.set(xticks=yaws, xlabel="yaw, degrees", ylabel=f"{TITLES[metric]}, %")
        if metric != "false_accepts":
            panel.set_ylim(-3, 103)

    return _chart(results, draw)


def roc_chart(trial: Trial, results: Sequence[Result], rows: np.ndarray) -> bytes:
    """Over the probes in `rows`."""
    same = own_columns(trial)[rows, None] == np.arange(len(trial.gallery))

    def draw(panel: Axes, result: Result, number: int) -> None:
        apart = result.comparisons.apart[rows]
        false, true = roc(apart[same], apart[~same])
        rates = np.geomspace(1e-3, 1, 300)
        panel.step(100 * rates, 100 * true[np.searchsorted(false, rates, "right") - 1], f"C{number}", where="post")
        panel.set(xscale="log", ylim=(-3, 103), xlabel="false accepts, %", ylabel="true accepts, %")
        panel.set_xticks([0.1, 1, 10, 100], ["0.1", "1", "10", "100"])

    return _chart(results, draw)
