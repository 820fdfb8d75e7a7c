"""The report's charts, as SVG."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ftgan.benchmark.recognition.scores import TITLES, Result, Score, own_columns
from ftgan.benchmark.recognition.tables import pivot
from ftgan.data.protocols import Trial
from recognition.metrics import roc

T = TypeVar("T")
Points = Sequence[tuple[float, float]]
_MARKERS = "osD^vP*X"


def _chart(results: Sequence[Result], draw: Callable[[Axes, Result, int], None]) -> bytes:
    return _panels([(result.recognizer, result.method, result) for result in results], draw)


def _panels(curves: Sequence[tuple[str, str, T]], draw: Callable[[Axes, T, int], None]) -> bytes:
    """Each curve has a panel's title and a name. `draw` adds its line; a name keeps its number across panels."""
    titles, names = (list(dict.fromkeys(curve[part] for curve in curves)) for part in (0, 1))
    # Methods are named by users: a $ is not mathematics, and the browser has the fonts that matplotlib lacks.
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(4.2 * len(titles) + 2, 3.2), layout="constrained")
        panels = figure.subplots(1, len(titles), sharey=True, squeeze=False)[0]
        lines = {}
        for title, name, curve in curves:
            panel = panels[titles.index(title)]
            draw(panel, curve, names.index(name))
            lines[name] = panel.lines[-1]
            panel.set_title(title)
            panel.grid(alpha=0.3)
            panel.label_outer()
        figure.legend(lines.values(), lines.keys(), loc="outside right upper", frameon=False)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg")
    return svg.getvalue()


def line_chart(panels: Mapping[str, Mapping[str, Points]], x_label: str, y_label: str) -> bytes:
    """Named lines, under each panel's title."""

    def draw(panel: Axes, points: Points, number: int) -> None:
        marker = _MARKERS[number % len(_MARKERS)] if len(points) < 20 else ""
        panel.plot(*np.reshape(points, (-1, 2)).T, color=f"C{number}", marker=marker, fillstyle="none")
        panel.update_datalim([(0, 0)])
        panel.set(xlabel=x_label, ylabel=y_label)

    return _panels([(title, *line) for title, lines in panels.items() for line in lines.items()], draw)


def yaw_chart(results: Sequence[Result], scores: Sequence[Score], metric: str) -> bytes:
    rows = pivot(scores, metric)

    def draw(panel: Axes, result: Result, number: int) -> None:
        cells = np.array([(s.yaw, s.value, s.low, s.high) for s in rows[result.recognizer, result.method]])
        yaws, (values, lows, highs) = cells[:, 0], 100 * cells[:, 1:].T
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
