"""Scores as tables: a row for each recogniser and method, and a column for each yaw."""

from collections import defaultdict
from collections.abc import Sequence

from ftgan.benchmark.recognition.scores import TITLES, Score


def pivot(scores: Sequence[Score], metric: str) -> dict[tuple[str, str], list[Score]]:
    rows = defaultdict(list)
    for score in scores:
        if score.metric == metric:
            rows[score.recognizer, score.method].append(score)
    return dict(rows)


def percent(value: float, metric: str) -> str:
    return f"{100 * value:.1f}" if metric == "false_accepts" else f"{100 * value:.0f}"


def markdown(header: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    """A table that reads as well in a terminal as in a document. All but the first column are figures."""
    widths = [max(4, *map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [header, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])], *body]
    padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def text_tables(scores: Sequence[Score]) -> str:
    tables = []
    for metric, title in TITLES.items():
        rows = pivot(scores, metric)
        header = [f"{title}, %", *(f"{score.yaw:g}°" for score in next(iter(rows.values())))]
        body = [[" ".join(names), *(percent(score.value, metric) for score in row)] for names, row in rows.items()]
        tables.append(markdown(header, body))
    return "\n\n".join(tables)
