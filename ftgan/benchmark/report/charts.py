"""The report's charts, as SVG."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

T = TypeVar("T")
Points = Sequence[tuple[float, float]]
_MARKERS = "osD^vP*X"


def line_style(number: int, markers: bool = True) -> dict[str, Any]:
    return {"color": f"C{number}", "marker": _MARKERS[number % len(_MARKERS)] if markers else "", "fillstyle": "none"}


def panel_chart(curves: Sequence[tuple[str, str, T]], draw: Callable[[Axes, T, int], None]) -> bytes:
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
        panel.plot(*np.reshape(points, (-1, 2)).T, **line_style(number, markers=len(points) < 20))
        panel.update_datalim([(0, 0)])
        panel.set(xlabel=x_label, ylabel=y_label)

    return panel_chart([(title, *line) for title, lines in panels.items() for line in lines.items()], draw)
